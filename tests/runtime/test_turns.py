"""A long Python loop that reads nothing runs one program for each turn."""

from unittest.mock import Mock

import numpy as np
import pytest

import facade
from facade.runtime import estimates, forecasts, recording, tiers, turns, xla
from tests.counting import compiles, cuts_of
from tests.oracle import agree, sample


@pytest.fixture(autouse=True)
def afresh():
    facade.sync()
    tiers.forget()


@pytest.fixture
def small_loops_count(monkeypatch):
    monkeypatch.setattr(turns, "LEAST_ELEMENTS", 0)
    monkeypatch.setattr(turns, "LEAST_ELEMENTS_IN_A_TURN", 0)
    monkeypatch.setattr(estimates, "RUNS_PER_COMPILATION", 1)


def turns_in(action):
    return sum(cut.turns for cut in cuts_of(action))


def heat(lib, size=9, steps=20):
    u = sample(lib, size, size)
    for step in range(steps):
        u[1:-1] += (u[2:] + u[:-2] - 2 * u[1:-1]) * (0.1 + step / 1000)
    return u


def history(lib):
    x, kept = sample(lib, 5, 3), []
    for step in range(30):
        values, indices = (x.sin() + x[step % 5]).max(1, keepdim=True)
        x = x - values / 2
        kept += [x.clone(), x.clone(), indices] if step % 3 else []
    return x, kept


def descent(lib):
    x, weight = sample(lib, 6, 4), sample(lib, 4, 3, seed=1)
    for _ in range(15):
        (slope,) = lib.autograd.grad((x.requires_grad_() @ weight).tanh().square().sum(), x)
        x = (x - slope / 50).detach()
    return x


def unrolled(lib):
    weight = sample(lib, 4, 4, requires_grad=True)
    h = sample(lib, 2, 4, seed=1)
    for _ in range(20):
        h = (h @ weight / 4).tanh() + h / 2
    h.tolist()
    h.sum().backward()
    return h, weight.grad


@pytest.mark.parametrize("program", [heat, history, descent, unrolled])
def test_turns_give_pytorchs_numbers(program, small_loops_count):
    assert turns_in(lambda: agree(program, rtol=1e-4, atol=1e-4)) >= 10


def test_large_arrays_repay_a_program_within_one_graph_and_small_ones_do_not():
    assert turns_in(lambda: heat(facade, 9, 200).numpy()) == 0
    with facade.explain() as report:
        heat(facade, 400, 200).numpy()
    assert (report.cuts[-1].turns, report.cuts[-1].compiles) == (199, 1)
    assert "for each of 199 turns of a loop, after 1 compilation" in repr(report)


def test_one_program_serves_wherever_the_cap_falls(small_loops_count, monkeypatch):
    monkeypatch.setattr(recording, "MAX_PENDING", 211)
    monkeypatch.setattr(forecasts, "will_repay", lambda *arguments: False)
    assert compiles(lambda: agree(lambda lib: heat(lib, steps=150), atol=1e-4)) == 1


def test_random_draws_are_the_same_with_and_without_turns(small_loops_count):
    def walk():
        facade.manual_seed(0)
        x = facade.zeros(7)
        for _ in range(30):
            x = x + facade.randn(7)
        found.append(x.numpy())

    found = []
    assert turns_in(walk) >= 28
    with tiers.forced("host"):
        walk()
    np.testing.assert_allclose(*found, atol=1e-5)


def test_a_failed_check_spoils_only_what_depends_on_it(small_loops_count):
    table, total, apart, picked = facade.arange(5.0), facade.zeros(1), facade.zeros(1), []
    rows = [facade.tensor([9 if step == 12 else 1]) for step in range(20)]
    for row in rows:
        picked.append(table.index_select(0, row))
        total += picked[-1]
        apart = apart + 2
    with facade.explain() as report, pytest.raises(IndexError, match=r"index_select.*test_turns\.py"):
        facade.sync()
    assert report.cuts[-1].turns >= 18
    assert (total.item(), apart.item(), picked[11].item(), picked[13].item()) == (19, 40, 1, 1)
    with pytest.raises(IndexError):
        picked[12].item()


def test_a_turn_that_cannot_be_compiled_is_tried_once_and_runs_call_by_call(small_loops_count, monkeypatch):
    monkeypatch.setattr(xla, "compile_for", refusal := Mock(side_effect=RuntimeError("no room")))
    with pytest.warns(UserWarning, match="could not fuse.*no room"):
        agree(heat, atol=1e-4)
    assert refusal.call_count == 1


def test_rows_of_a_large_array_are_still_written_in_place(small_loops_count):
    def fill():
        canvas, row = facade.tensor(np.zeros((4000, 16), np.float32)), facade.tensor(np.ones(16, np.float32))
        for place in range(50):
            canvas[place] = row = row.cos()
        assert canvas.numpy()[:50].all()

    assert turns_in(fill) == 0
