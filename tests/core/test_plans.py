"""Plans for shapes that never repeat are let go of, and those that a program needs are not."""

import gc
from collections import deque

import pytest

import facade
from facade.core import dispatch, shortcut, stencils
from facade.core.operators import all_operators
from facade.runtime import tiers
from tests.counting import compiles


def kept_plans():
    return sum(len(operator.plans) for operator in all_operators)


@pytest.fixture
def room_for_few(monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_PLANS", 20)
    monkeypatch.setattr(dispatch, "_planned", deque())


def work_at_new_sizes():
    for size in range(301, 331):
        with tiers.forced("host"):
            (facade.ones(size) * 2).sum().item()


def forget_all_else():
    stencils.forget()
    shortcut._passes.clear()
    gc.collect()


def test_the_operators_share_one_limit(room_for_few):
    before = kept_plans()
    work_at_new_sizes()
    assert kept_plans() <= before + 20


def toggle_the_precision():
    facade.set_float32_matmul_precision("high")
    facade.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("disturb", [work_at_new_sizes, toggle_the_precision])
@pytest.mark.parametrize("training", [False, True])
def test_a_program_outlasts_the_plans_of_its_calls(training, disturb, room_for_few):
    model, x = facade.nn.Linear(19 + training, 23), facade.ones(29, 19 + training)
    optimizer = facade.optim.SGD(model.parameters(), lr=0.01)
    facade.sync()

    def steps():
        for _ in range(4):
            with facade.set_grad_enabled(training):
                x.cos()  # Never run, but part of the graph.
                loss = model(x).tanh().sum()
            if training:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            loss.item()

    steps()
    disturb()
    forget_all_else()
    assert compiles(steps) == 0
