"""Times work whose shapes or structure keep changing, from a cold cache, as a multiple of PyTorch's time."""

from __future__ import annotations

import gc
import os
import random
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import facade
from benchmarks import models
from benchmarks.workloads import WORKLOADS as STEPS

Timings = Iterator[tuple[str, float]]


def timed(action: Callable[[], Any]) -> float:
    gc.collect()  # So that no run pays for an earlier one's garbage.
    start = time.perf_counter()
    action()
    facade.sync()  # A loss can be read before its step has ended.
    return time.perf_counter() - start


def generation(lib: Any) -> Timings:
    model = models.gpt(lib, layers=3, width=64, heads=4, context=128, vocabulary=65)

    @lib.no_grad()
    def generate() -> None:
        tokens = [0]
        for _ in range(90):
            tokens.append(model(lib.tensor([tokens]))[-1].argmax().item())

    yield "greedy generation of 90 tokens, at first", timed(generate)
    yield "the same, repeated", timed(generate)


def texts(lib: Any) -> Timings:
    model = models.gpt(lib, layers=6, width=384, heads=6, context=64, vocabulary=8000)

    @lib.no_grad()
    def generate() -> None:
        tokens = lib.zeros(1, 1, dtype=lib.long)
        for _ in range(200):
            chances = model(tokens[:, -64:])[-1:].softmax(-1)
            tokens = lib.cat([tokens, lib.multinomial(chances, 1)], 1)
        tokens.tolist()

    name = "sampling 200 unread tokens through a window of 64, with 6 layers of width 384, at first"
    yield name, timed(generate)
    yield "the same, repeated", timed(generate)


def decoding(lib: Any) -> Timings:
    nn, width = lib.nn, 768
    embed = nn.Embedding(50_257, width)
    layers = [(nn.Linear(width, 3 * width), models.mlp(lib, [width, 4 * width, width])) for _ in range(12)]

    @lib.no_grad()
    def generate() -> None:
        token, caches = 0, [lib.zeros(2, 12, 0, 64) for _ in layers]
        for _ in range(100):
            x = embed(lib.tensor([token]))
            for number, (project, transform) in enumerate(layers):
                heads = project(nn.functional.layer_norm(x, [width])).view(3, 12, 1, 64)
                caches[number] = lib.cat([caches[number], heads[1:]], 2)
                x = x + nn.functional.scaled_dot_product_attention(heads[0], *caches[number]).view(1, width)
                x = x + transform(nn.functional.layer_norm(x, [width]))
            token = (x @ embed.weight.T).argmax().item()

    yield "decoding 100 tokens with cached keys and values, with 12 layers of width 768, at first", timed(generate)
    yield "the same, repeated", timed(generate)


def caches(lib: Any) -> Timings:
    nn, width = lib.nn, 512
    layers = [(nn.Linear(width, 3 * width), models.mlp(lib, [width, 4 * width, width])) for _ in range(6)]
    cache = lib.zeros(6, 2, 8, 4096, 64)

    @lib.no_grad()
    def generate() -> None:
        x = lib.ones(1, width)
        for place in range(200):
            for number, (project, transform) in enumerate(layers):
                heads = project(nn.functional.layer_norm(x, [width])).view(3, 8, 1, 64)
                cache[number, :, :, place : place + 1] = heads[1:]
                keys, values = cache[number, :, :, : place + 1]
                x = x + nn.functional.scaled_dot_product_attention(heads[0], keys, values).view(1, width)
                x = x + transform(nn.functional.layer_norm(x, [width]))
            x.argmax().item()

    yield "decoding 200 tokens into a cache made for 4,096, with 6 layers of width 512, at first", timed(generate)
    yield "the same, repeated", timed(generate)


def evaluation(lib: Any) -> Timings:
    model, batches = STEPS["cnn"].build(lib).eval(), STEPS["cnn"].batches(5) * 20

    @lib.no_grad()
    def evaluate() -> None:
        sum((model(lib.from_numpy(x)).argmax(1) == lib.from_numpy(y)).sum() for x, y in batches).item()

    yield "evaluating `cnn` on 100 batches with one read, at first", timed(evaluate)
    yield "the same, repeated", timed(evaluate)


def simulation(lib: Any) -> Timings:
    heat = lib.tensor(np.random.default_rng(0).random((400, 400), np.float32))

    def spread() -> None:
        for _ in range(1000):
            around = heat[2:, 1:-1] + heat[:-2, 1:-1] + heat[1:-1, 2:] + heat[1:-1, :-2]
            heat[1:-1, 1:-1] += 0.1 * (around - 4 * heat[1:-1, 1:-1])
        heat.numpy()

    yield "1,000 unread steps of the heat equation on a 400 × 400 grid, at first", timed(spread)
    yield "the same, repeated", timed(spread)


def counting(lib: Any) -> Timings:
    pairs = np.random.default_rng(0).integers(27, size=(40_000, 2)).tolist()

    def count() -> None:
        counts = lib.zeros(27, 27, dtype=lib.int32)
        for i, j in pairs:
            counts[i, j] += 1
        counts.sum().item()

    yield "`counts[i, j] += 1` for 40,000 pairs", timed(count)


def preprocessing(lib: Any) -> Timings:
    data = lib.tensor(np.random.default_rng(0).standard_normal((12_800, 64), np.float32))
    mean, std = data[0].clone(), data[1].abs() + 1

    def normalize() -> None:
        for start in range(0, len(data), 64):
            lib.stack([(data[i] - mean) / std for i in range(start, start + 64)]).sum().item()

    yield "`(data[i] - mean) / std` for each sample", timed(normalize)


def elements(lib: Any) -> Timings:
    draw = np.random.default_rng(0)
    scores, labels = lib.tensor(draw.random((20_000, 10), np.float32)), lib.tensor(draw.integers(10, size=20_000))

    def confuse() -> None:
        counts = lib.zeros(10, 10)
        for label, guess in zip(labels, scores.argmax(1), strict=True):
            counts[label, guess] += 1
        counts.sum().item()

    def windows() -> None:
        for _ in range(300):
            lib.stack([labels[i + 1 : i + 9] for i in lib.randint(len(labels) - 9, (64,))]).sum().item()

    def fill() -> None:
        table, row = lib.zeros(20_000, 784), lib.ones(784)
        for i in range(len(table)):
            table[i] = row
        table[-1, -1].item()

    yield "a confusion matrix, counted from 20,000 pairs of elements", timed(confuse)
    yield "reading 20,000 elements with `item()`", timed(lambda: [labels[i].item() for i in range(len(labels))])
    yield "`text[i + 1 : i + 9]` for each `i` in a random tensor, stacked into batches", timed(windows)
    yield "filling a 60 MB table row by row", timed(fill)


def trees(lib: Any) -> Timings:
    words, join, chance = lib.nn.Embedding(50, 32), lib.nn.Linear(64, 32), random.Random(0)
    optimizer = lib.optim.SGD([*words.parameters(), *join.parameters()], lr=0.01)

    def encode(leaves: int) -> Any:
        if leaves == 1:
            return words(lib.tensor([chance.randrange(50)]))
        left = chance.randrange(1, leaves)
        return join(lib.cat([encode(left), encode(leaves - left)], 1)).tanh()

    def train() -> None:
        for _ in range(50):
            optimizer.zero_grad()
            loss = encode(chance.randrange(10, 30)).square().mean()
            loss.backward()
            optimizer.step()
            loss.item()

    train()
    yield "a tree RNN with a new tree at each step, after 50 steps", timed(train)


def _after_a_while(name: str, step: Callable[[], Any]) -> Timings:
    yield f"{name}, first 100 steps", timed(lambda: [step() for _ in range(100)])
    yield "the next 100", timed(lambda: [step() for _ in range(100)])


def experts(lib: Any) -> Timings:
    layers = lib.nn.ModuleList(models.mlp(lib, [64, 128, 64]) for _ in range(4))
    optimizer, draw = lib.optim.Adam(layers.parameters()), np.random.default_rng(0)

    def step() -> None:
        x, routes = lib.tensor(draw.random((256, 64), np.float32)), lib.tensor(draw.integers(4, size=256))
        optimizer.zero_grad()
        sum(layer(x[routes == number]).square().sum() for number, layer in enumerate(layers)).backward()
        optimizer.step()

    yield from _after_a_while("four experts whose rows are chosen by masks", step)


def banks(lib: Any) -> Timings:
    encode, bank = models.mlp(lib, [64, 256, 128]), lib.zeros(200_000, 128)
    optimizer, draw = lib.optim.Adam(encode.parameters()), np.random.default_rng(0)

    def step() -> None:
        rows = lib.tensor(draw.choice(len(bank), 64, replace=False))
        codes = encode(lib.tensor(draw.random((64, 64), np.float32)))
        optimizer.zero_grad()
        (codes - bank[rows]).square().mean().backward()
        optimizer.step()
        bank[rows] = (bank[rows] + codes.detach()) / 2

    yield from _after_a_while("training that reads and writes 64 rows of a 100 MB memory bank", step)


def episodes(lib: Any) -> Timings:
    policy = models.mlp(lib, [4, 128, 2])
    optimizer, draw = lib.optim.Adam(policy.parameters()), np.random.default_rng(0)

    def step() -> None:
        scores = []
        for state in draw.random((draw.integers(10, 60), 1, 4), np.float32):
            actions = lib.distributions.Categorical(logits=policy(lib.from_numpy(state)))
            scores.append(actions.log_prob(action := actions.sample()))
            action.item()
        optimizer.zero_grad()
        (lib.cat(scores) * lib.tensor(draw.standard_normal(len(scores), np.float32))).sum().backward()
        optimizer.step()

    yield from _after_a_while("REINFORCE on episodes of 10 to 59 actions", step)


def graphs(lib: Any) -> Timings:
    layers = lib.nn.ModuleList(lib.nn.Linear(32, 32) for _ in range(3))
    optimizer, draw = lib.optim.Adam(layers.parameters()), np.random.default_rng(0)

    def step() -> None:
        x = lib.tensor(draw.random((draw.integers(500, 700), 32), np.float32))
        sources, targets = lib.tensor(draw.integers(len(x), size=(2, draw.integers(2000, 3000))))
        for layer in layers:
            x = layer(x.index_add(0, targets, x[sources])).relu()
        optimizer.zero_grad()
        x.mean().backward()
        optimizer.step()

    yield from _after_a_while("a graph network with new numbers of nodes and edges", step)


def sentences(lib: Any) -> Timings:
    layer = lib.nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu", batch_first=True)
    model, draw = lib.nn.TransformerEncoder(layer, 6).eval(), np.random.default_rng(0)

    @lib.no_grad()
    def step() -> None:
        model(lib.tensor(draw.random((8, draw.integers(10, 130), 384), np.float32))).mean(1).numpy()

    yield from _after_a_while("a 6-layer encoder of width 384 reading 10 to 129 tokens", step)


def clips(lib: Any) -> Timings:
    nn, draw = lib.nn, np.random.default_rng(0)
    model = nn.Sequential(nn.Conv1d(40, 128, 5), nn.ReLU(), nn.Dropout(0.1), nn.Conv1d(128, 128, 3))
    optimizer = lib.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model(lib.tensor(draw.random((8, 40, draw.integers(200, 1000)), np.float32))).square().mean().backward()
        optimizer.step()

    yield from _after_a_while("training convolutions on clips of 200 to 999 frames", step)


def targets(lib: Any) -> Timings:
    nn, draw = lib.nn, np.random.default_rng(0)
    stages = (3, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1)
    blocks = [nn.Sequential(nn.Conv2d(a, b, 3, stride, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b, stride in stages]
    model = nn.Sequential(*blocks, nn.Conv2d(64, 10, 1))
    optimizer, images = lib.optim.Adam(model.parameters()), draw.random((8, 3, 128, 128), np.float32)

    def step() -> None:
        objects = draw.integers([8, 16, 16, 10], size=(draw.integers(10, 120), 4))
        image, row, column, label = lib.from_numpy(objects).unbind(1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(lib.from_numpy(images))[image, :, row, column], label).backward()
        optimizer.step()

    yield from _after_a_while("a detector whose batches have 10 to 119 objects", step)


def masks(lib: Any) -> Timings:
    nn, draw = lib.nn, np.random.default_rng(0)
    layer = nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True)
    model = nn.ModuleList([nn.Embedding(3000, 128), nn.TransformerEncoder(layer, 4), nn.Linear(128, 3000)])
    (embed, encode, predict), optimizer = model, lib.optim.Adam(model.parameters())

    def step() -> None:
        tokens, hidden = lib.tensor(draw.integers(3000, size=(16, 128))), lib.tensor(draw.random((16, 128))) < 0.15
        optimizer.zero_grad()
        scores = predict(encode(embed(tokens.masked_fill(hidden, 0)))[hidden])
        nn.functional.cross_entropy(scores, tokens[hidden]).backward()
        optimizer.step()

    yield from _after_a_while("a 4-layer encoder whose loss picks tokens by a mask", step)


def skips(lib: Any) -> Timings:
    nn, draw = lib.nn, np.random.default_rng(0)
    layers = nn.ModuleList(nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, batch_first=True) for _ in range(6))
    head = nn.Linear(128, 10)
    optimizer = lib.optim.Adam([*layers.parameters(), *head.parameters()])

    def step() -> None:
        x = lib.tensor(draw.random((8, 32, 128), np.float32))
        for layer in layers:
            x = x if lib.rand([]) < 0.1 else layer(x)
        optimizer.zero_grad()
        head(x).square().mean().backward()
        optimizer.step()

    lib.manual_seed(0)
    yield from _after_a_while("a 6-layer encoder that skips a tenth of its layers by `rand`", step)


def lengths(lib: Any) -> Timings:
    model = models.gpt(lib, layers=2, width=64, heads=4, context=64, vocabulary=65)
    optimizer, draw = lib.optim.Adam(model.parameters()), np.random.default_rng(0)
    batches = [draw.integers(65, size=(2, 16, length)) for length in draw.permutation(range(20, 60))]

    def epoch() -> None:
        for x, y in batches:
            optimizer.zero_grad()
            loss = lib.nn.functional.cross_entropy(model(lib.from_numpy(x)), lib.from_numpy(y.ravel()))
            loss.backward()
            optimizer.step()
            loss.item()

    yield "a 2-layer transformer on batches of 40 lengths, first epoch", timed(epoch)
    yield "the same, second epoch", timed(epoch)


WORKLOADS = {
    each.__name__: each
    for each in (
        *(generation, texts, decoding, caches, evaluation, simulation, counting, preprocessing, elements, trees),
        *(experts, banks, episodes, graphs, sentences, clips, targets, masks, skips, lengths),
    )
}


def main() -> None:
    os.environ["FACADE_CACHE_DIR"] = ""
    warnings.simplefilter("ignore", facade.RecompileWarning)
    print("| workload | facade (s) | PyTorch (s) | ratio |\n|---|---|---|---|")
    for workload in map(WORKLOADS.__getitem__, sys.argv[1:] or WORKLOADS):
        for (name, ours), (_, theirs) in zip(workload(facade), workload(torch), strict=True):
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
