"""A loop that writes parts of a large table must not copy it at every cut, nor change what others can still see."""

import _thread
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import facade
from facade.runtime import cuts, forecasts, pending, recording, stepwise, tables, tiers
from tests.counting import compiles, cuts_of
from tests.oracle import assert_same, sample

SIDE = 300


@pytest.fixture
def table():
    with tiers.forced("host"):
        table = facade.tensor(np.zeros((SIDE, SIDE), np.float32))
        table[0, 0] += 1
        facade.sync()
        yield table


def address(tensor):
    facade.sync()
    buffer = tensor._value().buffer
    return buffer.ctypes.data if isinstance(buffer, np.ndarray) else buffer.unsafe_buffer_pointer()


def test_it_stays_in_place_through_reads_and_caps(table, monkeypatch):
    monkeypatch.setattr(recording, "MAX_PENDING", 50)
    start = address(table)
    for row in range(1, 6):
        for column in range(40):
            table[row, column] += 2
        assert table[row, 3].item() == 2
        assert address(table) == start
    assert table.sum().item() == 1 + 5 * 40 * 2


@pytest.mark.parametrize(
    "statement", ["x[i] = row", "x[i, 3] = 2", "x[:, i] = 2", "x.T[3, i] += 2", "x.view(-1)[7 * i] = 2"]
)
def test_it_stays_in_place_through_writes_in_a_row(table, statement):
    def write(lib, x):
        exec(f"for i in range(1, 9): {statement}", {"x": x, "row": lib.ones(SIDE)})
        return x

    theirs = write(torch, torch.tensor(table.tolist()))
    write(facade, table)
    facade.sync()
    tracemalloc.start()
    try:
        write(facade, table)
        facade.sync()
        assert tracemalloc.get_traced_memory()[1] < table.nbytes
    finally:
        tracemalloc.stop()
    assert_same(table, write(torch, theirs))


@pytest.mark.parametrize(
    "keep", [facade.clone, lambda x: x.clone().view(-1), lambda x: x.clone().T, lambda x: x.clone().numpy()]
)
@pytest.mark.parametrize("computed", [False, True])
def test_what_was_taken_from_it_keeps_its_contents(table, keep, computed):
    kept = keep(table)
    if computed:
        facade.sync()
    table[1, 1] += 5
    assert (table.sum().item(), kept.sum().item()) == (6, 1)


def test_a_write_that_fails_leaves_the_earlier_ones(table):
    table[1, 1] += 5
    table[2, 2] = table[0].gather(0, facade.tensor([SIDE]))[0]
    with pytest.raises((IndexError, RuntimeError), match="gather"):
        facade.sync()
    assert table.sum().item() == 6


def interfere(monkeypatch, action):
    run = stepwise.run

    def run_then_interfere(*arguments):
        results = run(*arguments)
        action()
        return results

    monkeypatch.setattr(stepwise, "run", run_then_interfere)


def test_ctrl_c_neither_loses_nor_repeats_a_write(table, monkeypatch):
    table[1, 1] += 5
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interfere(patch, _thread.interrupt_main)
        facade.sync()
    assert table.sum().item() == 6


def test_an_error_that_stops_the_cut_does_not_repeat_a_write(table, monkeypatch):
    def fail():
        raise MemoryError

    table[1, 1] += 5
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        interfere(patch, fail)
        facade.sync()
    with pytest.raises(RuntimeError, match="were lost"):
        table.sum().item()


SCATTERS = {
    "rows": lambda x, i: x.__setitem__(i, 2.0),
    "points": lambda x, i: x.__setitem__((i, i), 2.0),
    "a column's": lambda x, i: x.__setitem__((i, 3), 2.0),
    "accumulate": lambda x, i: x.index_put_((i, i), x.new_ones(len(i)), accumulate=True),
    "index_add": lambda x, i: x.index_add_(0, i, x.new_ones(len(i), x.shape[1])),
    "index_copy": lambda x, i: x.index_copy_(1, i, x.new_ones(x.shape[0], len(i))),
    "index_fill": lambda x, i: x.index_fill_(1, i, 2.0),
    "scatter": lambda x, i: x.scatter_(0, i[:, None], 2.0),
    "scatter_add": lambda x, i: x.scatter_add_(1, i[None], x.new_ones(1, len(i))),
}
THROUGH_VIEWS = {
    "flat": lambda x, i: x.view(-1).__setitem__(i * x.shape[1], 2.0),
    "a row": lambda x, i: x.__setitem__(4, x[5].gather(0, i).sum() + 1),
    "an expanded one": lambda x, i: x[None].__setitem__((0, i), 2.0),
}
LARGE = 600, 600


@pytest.mark.parametrize("name", SCATTERS)
def test_scatters_of_any_length_stay_in_place_and_compile_nothing(name):
    ours, theirs = facade.tensor(np.zeros(LARGE, np.float32)), torch.zeros(LARGE)
    SCATTERS[name](ours, facade.tensor([0]))
    SCATTERS[name](theirs, torch.tensor([0]))
    start = address(ours)

    def loop():
        for length in range(2, 12):
            SCATTERS[name](ours, facade.arange(length) * length)
            SCATTERS[name](theirs, torch.arange(length) * length)
            assert address(ours) == start

    assert compiles(loop) == 0
    assert_same(ours, theirs)


@pytest.mark.parametrize("name", SCATTERS | THROUGH_VIEWS)
@pytest.mark.sampled(every=5)
def test_a_scatter_with_one_bad_index_writes_nothing(name, tier):
    write = (SCATTERS | THROUGH_VIEWS)[name]
    ours, theirs = facade.tensor(np.zeros(LARGE, np.float32)), torch.zeros(LARGE)
    write(ours, facade.tensor([1, 2]))
    write(theirs, torch.tensor([1, 2]))
    assert_same(ours, theirs)
    write(ours, facade.tensor([7, LARGE[0]]))
    with pytest.raises((IndexError, RuntimeError), match="out of"):
        facade.sync()
    assert_same(ours, theirs)


def test_a_step_with_a_bad_label_leaves_its_memory_bank():
    bank, weight = facade.zeros(LARGE), facade.ones(4, LARGE[1], requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0.1)

    def step(rows, labels):
        optimizer.zero_grad()
        facade.nn.functional.cross_entropy(weight + bank[rows], facade.tensor(labels)).backward()
        with facade.no_grad():
            bank[rows] = weight.grad
            bank[20:24] += weight.grad
        optimizer.step()

    for first in range(3):
        step(facade.arange(4) + first, [0, 1, 2, 3])
    before = bank.numpy().copy()
    assert before.any()
    with pytest.raises(IndexError, match="out of"):
        step(facade.arange(4) + 9, [0, 1, 2, LARGE[1]])
        facade.sync()
    np.testing.assert_array_equal(bank.numpy(), before)


@pytest.fixture(params=["float32", "bfloat16", "int64"])
def on_xla(request, monkeypatch):
    """A table that a program has made, and that has gone back and forth often enough to be lent."""
    monkeypatch.setattr(tables, "_ELEMENTS_PER_COMPILATION", 0)
    with tiers.forced("fused"):
        table = facade.zeros(LARGE, dtype=getattr(facade, request.param))
        facade.sync()
    return table


def test_programs_and_numpy_take_turns_on_one_array(on_xla):
    start = address(on_xla)
    for turn, tier in enumerate(["host", "fused"] * 3):
        with tiers.forced(tier):
            on_xla[turn] += 1
            assert address(on_xla) == start
    assert on_xla.float().sum().item() == 6 * LARGE[1]


@pytest.mark.parametrize(
    "keep",
    [facade.clone, lambda x: x[1:].clone(), jnp.asarray, lambda x: np.from_dlpack(x.clone())],
)
@pytest.mark.parametrize("on_xla", ["float32"], indirect=True)
def test_a_loan_leaves_what_was_taken_from_the_table(on_xla, keep):
    with tiers.forced("host"):
        kept = []
        for _ in range(3):
            kept.append(keep(on_xla))
            facade.sync()
            on_xla[1, 1] += 1
            facade.sync()
    assert [float(each.sum()) for each in kept] == [0, 1, 2]


def test_a_loan_waits_for_a_program_that_is_still_reading(on_xla):
    totals = []
    for _ in range(4):
        with tiers.forced("fused"):
            slow = on_xla.float()
            for _ in range(4):
                slow = slow @ facade.eye(LARGE[1])
            totals.append((slow + on_xla).sum())
            del slow
            cuts.cut(pending.current.recorder, tiers.Cause.STEP)
        with tiers.forced("host"):
            on_xla[-1] += 1
            cuts.cut(pending.current.recorder, tiers.Cause.READ)
    assert [total.item() for total in totals] == [2 * turn * LARGE[1] for turn in range(4)]


class Replay:
    """Pushes an episode of any length into a buffer, which is still pending when the next training step is recorded."""

    def __init__(self, lib):
        tiers.forget()
        self.lib, self.buffer = lib, lib.tensor(np.zeros(LARGE, np.float32))
        self.weight = sample(lib, 3, 3, requires_grad=True)
        self.optimizer = lib.optim.SGD([self.weight], lr=0.1)
        for _ in range(forecasts.RECENT_CUTS + 4):
            self.step()

    def push(self, rows):
        for row in rows:
            self.buffer[self.lib.tensor([row])] += 1

    def step(self):
        self.optimizer.zero_grad()
        (self.weight @ self.weight).tanh().sum().backward()
        self.optimizer.step()

    def state(self):
        return self.buffer, self.weight


def replayed(lib, *episodes):
    replay = Replay(lib)
    for rows in episodes:
        replay.push(rows)
        replay.step()
    return replay


def test_writes_before_a_step_are_made_once_and_in_place():
    replay = replayed(facade, [1])
    start = address(replay.buffer)
    replay.push([1, 2, 3])
    assert [cut.cause for cut in cuts_of(replay.step)] == [tiers.Cause.PRELUDE.value, tiers.Cause.STEP.value]
    assert address(replay.buffer) == start
    assert_same(replay.state(), replayed(torch, [1], [1, 2, 3]).state())


def test_a_bad_write_before_a_step_leaves_the_others_and_the_step():
    replay = replayed(facade, [1])
    replay.push([2, LARGE[0], 3])
    with pytest.raises(IndexError, match="out of"):
        replay.step()
        facade.sync()
    assert_same(replay.state(), replayed(torch, [1], [2, 3]).state())


def test_ctrl_c_between_the_writes_and_the_step_repeats_neither(monkeypatch):
    replay = replayed(facade, [1])
    replay.push([1, 2, 3])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interfere(patch, _thread.interrupt_main)
        replay.step()
    assert_same(replay.state(), replayed(torch, [1], [1, 2, 3]).state())
