"""Layers that skip steps keep their own counts, and a step's program depends only on how many of them ran."""

import copy
import random

import pytest

import facade
from facade.runtime import tiers
from tests.counting import compiles
from tests.oracle import agree, sample


class Stack:
    def __init__(self, lib, optimizer="Adam", grouped=False):
        self.lib, self.first = lib, sample(lib, 3, 4, requires_grad=True)
        self.layers = [[sample(lib, *s, seed=n, requires_grad=True) for s in ((4, 4), (4,))] for n in range(1, 7)]
        groups = [*zip(*self.layers, strict=True)] if grouped else [[each for layer in self.layers for each in layer]]
        groups = [{"params": [self.first, *groups[0]]}, *({"params": [*group]} for group in groups[1:])]
        self.optimizer = getattr(lib.optim, optimizer)(groups, lr=0.01)

    def step(self, *skipped):
        x = self.first
        for number, (weight, bias) in enumerate(self.layers):
            x = x if number in skipped else x + (x @ weight + bias).tanh()
        self.optimizer.zero_grad()
        x.sin().mean().backward()
        self.optimizer.step()


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("beginning", [[()], [(2, 4)], [(), (1, 2)]])
def test_one_program_serves_whichever_layer_is_skipped(beginning, grouped, programs_on_disk):
    tiers.forget()
    stack = Stack(facade, grouped=grouped)
    with tiers.forced("host"):
        for skipped in beginning:
            stack.step(*skipped)
    with tiers.forced("fused"):
        assert compiles(lambda: [stack.step(number) for number in (3, 0, 5, 1, 2, 4, 3)]) == 1


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("optimizer", ["Adam", "NAdam", "ASGD", "RAdam", "Adagrad", "SGD"])
def test_weights_and_counts_are_pytorchs(optimizer, grouped):
    def run(lib):
        stack, numbers = Stack(lib, optimizer, grouped), random.Random(0)
        for step in range(12):
            stack.step(*numbers.sample(range(6), numbers.randrange(3)))
            if step == 6:
                stack.optimizer.load_state_dict(copy.deepcopy(stack.optimizer.state_dict()))
        counts = {number: float(state["step"]) for number, state in stack.optimizer.state_dict()["state"].items()}
        return stack.layers, sorted(counts.items())

    with tiers.forced("host"):
        agree(run, rtol=1e-4, atol=1e-5)


def test_a_count_that_the_user_holds_goes_on_counting():
    stack = Stack(facade)
    with tiers.forced("host"):
        stack.step()
        counts = [stack.optimizer.state[weight]["step"] for weight, _ in stack.layers]
        stack.step(1)
        stack.step(1, 4)
    assert [count.item() for count in counts] == [3, 1, 3, 3, 2, 3]
