import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import jax.numpy as jnp
import pytest

from facade.runtime import allocator, cuts


@pytest.fixture
def glibc(monkeypatch):
    with allocator._sweeper._lock, monkeypatch.context() as patch:  # An earlier test may have started the real one.
        patch.setattr(allocator, "_kept", 1 << 20)
        patch.setattr(allocator._Sweeper, "_wake", Mock())
        patch.setattr(allocator, "_sweeper", allocator._Sweeper())
        patch.setattr(allocator, "_SWEEPS_UNTIL_IDLE", 2)
        patch.setattr(allocator, "_glibc", Mock())
        yield allocator._glibc()


def program(megabytes):
    usage = SimpleNamespace(temp_size_in_bytes=megabytes << 20, output_size_in_bytes=8, alias_size_in_bytes=8)
    return Mock(memory_analysis=lambda: usage)


def test_thresholds_rise_only_for_a_program_that_needs_more(glibc):
    for megabytes in (0, 100, 50):
        allocator.fitted(program(megabytes))
    assert [call.args[1] >> 20 for call in glibc.mallopt.call_args_list] == [101, 664]


class Result:
    """Is ready after it has been asked a number of times, or waited for."""

    def __init__(self, looks):
        self.looks = looks

    def is_deleted(self):
        return False

    def is_ready(self):
        self.looks -= 1
        return self.looks < 0

    def block_until_ready(self):
        self.looks = 0


def sweeps(glibc, count):
    """Whether each of so many sweeps gave memory back."""
    found = []
    for _ in range(count):
        glibc.malloc_trim.reset_mock()
        allocator._sweeper.sweep()
        found.append(glibc.malloc_trim.called)
    return found


def test_memory_is_given_back_while_a_large_program_runs_and_when_all_is_idle(glibc, monkeypatch):
    large, result = program(1000), Result(looks=2)
    large.return_value = [result]
    assert allocator.fitted(large)(1, 2) == [result]
    assert sweeps(glibc, 5) == [True, True, False, False, True]
    assert [call.args[1] >> 20 for call in glibc.mallopt.call_args_list] == [1001, 2047, 32, 128]
    monkeypatch.setattr(allocator.totals, "launches", allocator.totals.launches + 1)
    assert sweeps(glibc, 2) == [False, True]


def test_a_forked_child_gets_the_modest_thresholds_back(glibc):
    allocator.fitted(program(1000))()
    allocator._sweeper.start_afresh()
    assert [call.args[1] >> 20 for call in glibc.mallopt.call_args_list[-2:]] == [32, 128]


def test_large_programs_take_turns(glibc):
    large, first = program(1000), Result(looks=10**9)
    large.side_effect = [[first], []]
    launch = allocator.fitted(large)
    launch(), launch()
    assert first.is_ready()


def test_results_that_are_dropped_or_used_up_do_not_stop_the_next_launch(glibc):
    used_up = jnp.ones(3)
    used_up.delete()
    large = program(1000)
    large.side_effect = lambda: [used_up, jnp.ones(3)]
    launch = allocator.fitted(large)
    launch()
    assert launch()[1].tolist() == [1, 1, 1]


def test_a_result_that_the_user_could_delete_is_no_longer_looked_at(glibc):
    large, result = program(1000), Result(looks=5)
    large.return_value = [result]
    allocator.fitted(large)()
    cuts.share(result)
    sweeps(glibc, 2)
    assert result.looks == 5


@pytest.mark.skipif(allocator.with_one_heap() is None, reason="glibc is not tuned here")
def test_holes_are_plugged_and_then_reopened():
    script = """
from facade.runtime import allocator, holes
glibc = allocator.with_one_heap()
with holes.reopened():
    blocks = [glibc.malloc(2000 + 16 * (n % 500)) for n in range(6000)]
    for block in blocks[::2]:
        glibc.free(block)
plugged = len(holes._sizes(glibc))
with holes.reopened():
    glibc.free(glibc.malloc(1 << 16))  # This sorts the freed blocks into their classes.
    print(plugged, len(holes._sizes(glibc)))
"""
    plugged, reopened = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert plugged < 300 and reopened > 2000


@pytest.mark.parametrize("name, value", [("MALLOC_ARENA_MAX", "4"), ("GLIBC_TUNABLES", "glibc.malloc.top_pad=1")])
def test_a_users_own_settings_are_left_alone(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert allocator._glibc.__wrapped__() is None
