"""A loop that writes parts of a large table must not copy it at every cut, nor change what others can still see."""

import _thread

import numpy as np
import pytest

import facade
from facade.runtime import recording, stepwise, tiers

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
    return tensor._value().buffer.ctypes.data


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
