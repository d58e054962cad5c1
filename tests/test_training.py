import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import facade
from benchmarks import models
from facade.runtime import tiers

ROOT = Path(__file__).parent.parent


def small_cnn(lib):
    nn = lib.nn
    features = (nn.Conv2d(1, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(64, 10))


def images(random, *shape):
    return random.standard_normal(shape, np.float32), random.integers(10, size=shape[0])


CASES = {
    "mlp": (
        lambda lib: models.mlp(lib, [16, 32, 10]),
        lambda lib, params: lib.optim.Adam(params, lr=1e-2),
        lambda random: images(random, 8, 16),
    ),
    "cnn": (
        small_cnn,
        lambda lib, params: lib.optim.SGD(params, lr=0.05, momentum=0.9),
        lambda random: images(random, 8, 1, 8, 8),
    ),
    "transformer": (
        lambda lib: models.gpt(lib, layers=2, width=16, heads=2, context=8, vocabulary=11),
        lambda lib, params: lib.optim.AdamW(params, lr=3e-3),
        lambda random: (random.integers(11, size=(4, 8)), random.integers(11, size=32)),
    ),
}


class Run:
    def __init__(self, lib, case):
        build, make_optimizer, self.make_batch = CASES[case]
        torch.manual_seed(0)
        self.lib, self.model, self.random = lib, build(lib), np.random.default_rng(0)
        torch.manual_seed(0)
        self.model.load_state_dict({key: lib.tensor(value.numpy()) for key, value in build(torch).state_dict().items()})
        self.optimizer = make_optimizer(lib, self.model.parameters())

    def step(self, read="after"):
        x, y = map(self.lib.from_numpy, self.make_batch(self.random))
        self.optimizer.zero_grad()
        loss = self.lib.nn.functional.cross_entropy(self.model(x), y)
        if read == "before":
            loss.item()
        loss.backward()
        self.lib.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        return loss if read == "never" else loss.item()


@pytest.mark.parametrize("case", CASES)
def test_losses_follow_pytorch_for_twenty_steps(case):
    ours, theirs = Run(facade, case), Run(torch, case)
    np.testing.assert_allclose([ours.step() for _ in range(20)], [theirs.step() for _ in range(20)], rtol=1e-4)


@pytest.mark.parametrize(
    ("case", "read", "launches"),
    [("mlp", "after", 1), ("mlp", "never", 1), ("mlp", "before", 2), ("cnn", "after", 1), ("transformer", "after", 1)],
)
def test_a_warm_step_is_one_launch_whatever_the_batch_and_rate(case, read, launches):
    run = Run(facade, case)
    for _ in range(3):
        run.step(read)
    before = facade.stats()
    rates = [0, 1e-3, 0.9, np.float64(2e-3), 1, 0.0]
    for rate in rates:
        run.optimizer.param_groups[0]["lr"] = rate
        run.step(read)
    after = facade.stats()
    assert (after.compiles - before.compiles, after.launches - before.launches) == (0, launches * len(rates))


def test_the_first_step_compiles_the_only_program():
    tiers.forget()
    run = Run(facade, "mlp")
    before = facade.stats().compiles
    for _ in range(4):
        run.step()
    assert facade.stats().compiles == before + 1


def test_logging_every_tenth_step_adds_a_bounded_number_of_programs():
    run = Run(facade, "mlp")
    compiles = []
    for step in range(120):
        loss = run.step("never")
        if step % 10 == 0:
            assert np.isfinite((loss * step + sum(p.abs().mean() for p in run.model.parameters())).item())
        compiles.append(facade.stats().compiles)
    assert compiles[-1] == compiles[60] <= compiles[0] + 3


def test_gradient_accumulation_reuses_its_programs():
    run = Run(facade, "mlp")

    def step(parts):
        run.optimizer.zero_grad()
        for _ in range(parts):
            x, y = map(facade.from_numpy, run.make_batch(run.random))
            facade.nn.functional.cross_entropy(run.model(x), y).backward()
        run.optimizer.step()

    for _ in range(3):
        step(3)
    before = facade.stats()
    step(7)
    assert (facade.stats().compiles, facade.stats().launches) == (before.compiles, before.launches + 7)


def test_the_demo_reaches_97_percent():
    demo = subprocess.run([sys.executable, "-m", "examples.digits"], cwd=ROOT, capture_output=True, text=True)
    assert demo.returncode == 0 and "Warning" not in demo.stderr, demo.stderr
    assert float(re.search(r"accuracy: ([\d.]+)%", demo.stdout)[1]) >= 97
