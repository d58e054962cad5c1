"""Gradients that accumulate over batches of many shapes need one program for each shape, and add up as PyTorch's do."""

import random

import numpy as np
import pytest
import torch

import facade
from facade.runtime import accumulation, tiers
from tests.counting import compiles, counted, cuts_of

LENGTHS = [*range(3, 11)]


@pytest.fixture(autouse=True)
def afresh(monkeypatch, programs_on_disk):
    monkeypatch.setattr(accumulation, "LEAST_COST", 0)
    tiers.forget()


class Trainer:
    def __init__(self, lib, passes=4, set_to_none=True, sliced=True):
        draw = np.random.default_rng(0)
        self.lib, self.passes, self.set_to_none, self.sliced = lib, passes, set_to_none, sliced
        self.weights = [lib.nn.Parameter(lib.tensor(draw.normal(size=shape))) for shape in ((5, 4), (4,))]
        self.optimizer = lib.optim.SGD(self.weights, lr=0.1, momentum=0.5)
        self.data, self.losses = lib.tensor(draw.normal(size=(40, 5))), []

    def loss(self, length, label=1):
        x = self.data[:length] * 2 if self.sliced else self.lib.tensor(np.ones((length, 5)))
        y = self.lib.tensor([label] * length)
        return self.lib.nn.functional.cross_entropy(x @ self.weights[0] + self.weights[1], y)

    def train(self, lengths):
        for number, length in enumerate(lengths, 1):
            loss = self.loss(length)
            loss.backward()
            self.losses.append(loss.detach())
            if number % self.passes == 0:
                self.optimizer.step()
                self.optimizer.zero_grad(self.set_to_none)

    def results(self):
        return np.concatenate([each.detach().cpu().numpy().ravel() for each in (*self.weights, *self.losses)])


def shuffled(epochs):
    return [length for seed in range(epochs) for length in random.Random(seed).sample(LENGTHS, len(LENGTHS))]


def steps_of(action):
    return [cut for cut in cuts_of(action) if cut.cause == tiers.Cause.STEP.value]


@pytest.mark.parametrize("passes", [2, 4])
@pytest.mark.sampled(every=2)
def test_each_length_compiles_once_wherever_it_falls_in_a_step(passes):
    trainer = Trainer(facade, passes)
    steps = steps_of(lambda: trainer.train(shuffled(8)))
    assert sum(cut.compiles for cut in steps) <= len(LENGTHS) + 2 * accumulation.FEW_KINDS + 4
    assert all(cut.fused for cut in steps[len(steps) // 2 :])


def test_batches_in_a_fixed_order_compile_nothing_in_the_second_epoch():
    trainer = Trainer(facade, sliced=False)
    trainer.train(LENGTHS)
    assert compiles(lambda: trainer.train(LENGTHS)) == 0


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.sampled(every=3)
def test_the_numbers_are_pytorchs(set_to_none, hooked):
    def halve(leaf):
        leaf.grad.mul_(0.5)

    found = []
    for lib in (facade, torch):
        trainer = Trainer(lib, 3, set_to_none)
        if hooked:
            trainer.weights[0].register_hook(lambda grad: grad.clamp(-0.1, 0.1))
            trainer.weights[1].register_post_accumulate_grad_hook(halve)
        trainer.train(shuffled(3))
        found.append(trainer.results())
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.parametrize(("lengths", "passes"), [([8, 8, 8, 3], 2), (LENGTHS, 1)], ids=["two shapes", "no sums"])
@pytest.mark.sampled(every=2)
def test_other_loops_keep_to_one_launch_a_pass(lengths, passes):
    trainer = Trainer(facade, passes, set_to_none=False, sliced=False)
    trainer.train(lengths * 3)
    assert counted(lambda: trainer.train(lengths)) == (0, len(lengths))


def test_gradients_that_are_too_large_to_hold_twice_stay_in_their_pass(monkeypatch):
    monkeypatch.setattr(accumulation, "MAX_BYTES", 100)
    trainer = Trainer(facade, sliced=False)
    trainer.train(LENGTHS * 3)
    assert counted(lambda: trainer.train(LENGTHS)) == (0, len(LENGTHS))


def test_a_bad_label_is_reported_and_leaves_the_sums_alone():
    trainer = Trainer(facade)
    trainer.train([*shuffled(2), 5, 6])
    before = trainer.weights[0].grad.clone().tolist()
    with pytest.raises(IndexError, match="cross_entropy"):
        trainer.loss(7, label=9).backward()
        facade.sync()
    assert trainer.weights[0].grad.tolist() == before
