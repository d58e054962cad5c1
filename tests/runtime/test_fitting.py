"""Work that comes now and then must not make a training loop compile its step again, nor change its numbers."""

import random

import numpy as np
import pytest
import torch

import facade
from facade.runtime import estimates, forecasts, fused, tiers

PERIOD = forecasts.RECENT_CUTS + 2


@pytest.fixture
def steps_compiled(monkeypatch):
    tiers.forget()
    programs, build = [], fused.Program.__init__

    def counted(self, *arguments):
        build(self, *arguments)
        programs.append(self)

    monkeypatch.setattr(fused.Program, "__init__", counted)
    return lambda: sum(program.has_backward for program in programs)


class Loop:
    def __init__(self, lib, early=False):
        self.lib, self.early, self.kept = lib, early, []
        nn = lib.nn
        self.model = nn.Sequential(nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 3))
        numbers = np.random.default_rng(0)
        self.model.load_state_dict(
            {name: lib.tensor(numbers.uniform(0.2, 1, tuple(x.shape))) for name, x in self.model.state_dict().items()}
        )
        self.x, self.y = lib.tensor(numbers.standard_normal((8, 4), np.float32)), lib.tensor([0, 1, 2, 0, 1, 2, 0, 1])
        self.weight = self.model[0].weight
        self.optimizer = lib.optim.SGD(self.model.parameters(), lr=0.05, momentum=0.9)

    def step(self, midway=None):
        x = self.x * 2
        if midway:
            self.kept.append(midway(self))
        self.optimizer.zero_grad()
        self.logits = self.model(x)
        self.loss = self.lib.nn.functional.cross_entropy(self.logits, self.y)
        if self.early:
            self.loss.item()
        self.loss.backward()
        self.optimizer.step()

    def steps(self, count=PERIOD):
        for _ in range(count):
            self.step()
        return self

    def assert_like(self, other):
        results = [[*loop.kept, *loop.model.state_dict().values()] for loop in (self, other)]
        for found, expected in zip(*results, strict=True):
            np.testing.assert_allclose(found.tolist(), expected.tolist(), rtol=1e-3, atol=1e-4)


def clones(loop):
    return loop.weight.detach().clone()


def measures_accuracy(loop):
    return (loop.logits.argmax(1) == loop.y).float().mean()


def takes_a_norm(loop):
    return loop.weight.grad.norm()


def validates(loop):
    with loop.lib.no_grad():
        return loop.lib.nn.functional.cross_entropy(loop.model(loop.x * 2), loop.y)


def keeps_a_tape(loop):
    """Nothing is pending, but the tape holds the weights, so they cannot be donated."""
    total = loop.weight.square().sum()
    total.tolist()
    return total


def logs_a_penalty(loop):
    loop.penalty = loop.weight.abs().exp().mean().sqrt()
    return loop.lib.tensor(loop.penalty.item())


def clamps(loop):
    with loop.lib.no_grad():
        return loop.weight.clamp_(0.3, 0.9).sum()


def shuffles(loop):
    loop.x, loop.y = loop.x.roll(1, 0), loop.y.roll(2)
    return loop.x


def sorts(loop):
    loop.x, order = loop.x.sort(0)
    return order


EVENTS = [clones, measures_accuracy, takes_a_norm, validates, keeps_a_tape, logs_a_penalty, clamps, shuffles, sorts]


@pytest.mark.parametrize("early", [False, True])
def test_rare_work_compiles_no_step_and_changes_no_number(early, steps_compiled):
    loops = Loop(facade, early), Loop(torch)
    choices = random.Random(0)
    mixtures = [[event] for event in EVENTS] + [choices.sample(EVENTS, 3) for _ in range(8)]
    for loop in loops:
        for events in mixtures:
            loop.steps()
            loop.kept += [event(loop) for event in events]
        for event in (clones, validates, clamps):
            loop.steps().step(midway=event)
    loops[0].assert_like(loops[1])
    assert steps_compiled() == 1


def test_a_weight_that_a_tape_holds_is_not_overwritten(steps_compiled):
    loop = Loop(facade).steps()
    before, total = loop.weight.tolist(), keeps_a_tape(loop)
    loop.step()
    assert steps_compiled() == 1 and loop.weight.tolist() != before
    np.testing.assert_allclose(facade.autograd.grad(total, loop.weight)[0].tolist(), 2 * np.array(before))


def test_a_step_that_keeps_fewer_results_needs_no_program_but_one_that_keeps_more_does(steps_compiled):
    loop = Loop(facade).steps()
    with loop.optimizer.register_step_post_hook(lambda *_: loop.optimizer.zero_grad()):
        loop.step()
    assert steps_compiled() == 1
    with loop.model[2].register_forward_hook(lambda _, __, output: loop.kept.append(output)):
        loop.step()
    assert steps_compiled() == 2 and loop.kept[0].abs().max().item() < 1


def test_work_that_depends_on_the_step_is_compiled_with_it(steps_compiled):
    loops = Loop(facade).steps(), Loop(torch).steps()
    for loop in loops:
        with loop.optimizer.register_step_pre_hook(lambda *_, loop=loop: loop.kept.append(takes_a_norm(loop))):
            loop.step()
    loops[0].assert_like(loops[1])
    assert steps_compiled() == 2


@pytest.mark.parametrize("period", [1, 3])
def test_work_that_becomes_frequent_joins_the_step(period, steps_compiled):
    loop = Loop(facade).steps()
    for compiled in (1, 2, 2):
        loop.kept.append(clones(loop))
        with facade.explain() as report:
            loop.steps(period)
        assert steps_compiled() == compiled
        assert [cut.fused for cut in report.cuts] == [False] * (compiled == 1) + [True] * period


def test_rare_work_joins_the_step_once_it_has_cost_as_much_as_that(steps_compiled, monkeypatch):
    monkeypatch.setattr(estimates, "RUNS_PER_COMPILATION", 4)
    loop = Loop(facade)
    for _ in range(20):
        loop.kept.append(validates(loop.steps()))
    assert steps_compiled() == 2


@pytest.mark.parametrize("culprit", ["prelude", "step"])
def test_a_failed_check_is_reported_as_in_any_step(culprit, steps_compiled):
    def outcome():
        loop = Loop(facade).steps()
        good, bad = loop.y, facade.tensor([7] * 8)
        loop.y = bad if culprit == "prelude" else good
        loop.kept = [clones(loop), validates(loop)]
        loop.y = bad if culprit == "step" else good
        with pytest.raises(IndexError, match="Target 7") as caught:
            loop.step()
            facade.sync()
        del loop.kept[1]
        return loop, str(caught.value)

    with tiers.forced("host"):
        expected, message = outcome()
    found, same = outcome()
    found.assert_like(expected)
    assert same == message and steps_compiled() == 1


def test_a_prelude_is_spoiled_by_a_step_that_turns_out_to_have_failed():
    loops = Loop(facade).steps(), Loop(torch).steps()
    loop, good = loops[0], loops[0].y
    loop.y = facade.tensor([7] * 8)
    loop.step()
    loop.y, spoiled = good, loop.loss.detach() * 2
    for action in (lambda: (loop.step(), facade.sync()), spoiled.item):
        with pytest.raises(IndexError, match="Target 7"):
            action()
    loops[1].step()
    np.testing.assert_allclose(loop.weight.tolist(), loops[1].weight.tolist(), rtol=1e-4)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_nothing_is_lost_if_the_launch_after_a_prelude_fails(error, steps_compiled, monkeypatch):
    def failing(*_):
        raise error

    loops = Loop(facade).steps(), Loop(torch).steps()
    for loop in loops:
        loop.kept += [clamps(loop), shuffles(loop)]
    loops[1].step()
    outcome = pytest.raises(error) if error is KeyboardInterrupt else pytest.warns(match="could not fuse")
    with monkeypatch.context() as patch, outcome:
        patch.setattr(fused.Program, "launch", failing)
        loops[0].step()
    loops[0].assert_like(loops[1])
