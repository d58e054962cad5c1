"""Trains the GPT of gpt.py on several devices. Only the line that places the model differs between the ways.

JAX_NUM_CPU_DEVICES=4 python -m facade examples/parallel_gpt.py fully-sharded

With GPUs or TPUs, leave out JAX_NUM_CPU_DEVICES. Every way prints the same losses.
"""

import argparse
from pydoc_data.topics import topics

import torch
from gpt import GPT, evaluate, loss_on
from torch import nn

from facade import sharding

# A layer that widens is split by its outputs, and the one that narrows again by its inputs.
LAYERS = {
    "*.qkv.*": ("model",),
    "*.mix.weight": (None, "model"),
    "*.mlp.1.*": ("model",),
    "*.mlp.3.weight": (None, "model"),
}


def tensor_parallel(model):
    return sharding.tensor_parallel(model, sharding.Mesh(model=-1), LAYERS)


def both(model):
    mesh = sharding.Mesh(data=-1, model=2)
    return sharding.fully_shard(sharding.tensor_parallel(model, mesh, LAYERS), mesh)


WAYS = {
    "one": lambda model: model,
    "data": sharding.data_parallel,
    "DataParallel": nn.DataParallel,
    "fully-sharded": sharding.fully_shard,
    "tensor": tensor_parallel,
    "both": both,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    torch.manual_seed(0)

    text = torch.tensor(list(" ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")))
    train, held_out = text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :]

    model = WAYS[options.way](GPT(vocabulary=128))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    before = evaluate(model, held_out)
    for step in range(1, options.steps + 1):
        loss = loss_on(model, train)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.3f}")

    state = [*model.parameters(), *(tensor for entries in optimizer.state.values() for tensor in entries.values())]
    for device, size in sharding.bytes_per_device(state).items():
        print(f"{device} holds {size / 1000:.0f} kB of parameters and optimizer state")
    print(f"held-out loss: {before:.3f} -> {evaluate(model, held_out):.3f}")


if __name__ == "__main__":
    main()
