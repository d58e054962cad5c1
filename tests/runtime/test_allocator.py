import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import jax.numpy as jnp
import pytest

from facade.runtime import allocator


@pytest.fixture
def glibc(monkeypatch):
    wait_for_the_sweeper()
    monkeypatch.setattr(allocator, "_kept", 1 << 20)
    monkeypatch.setattr(allocator, "_sweeper", allocator._Sweeper())
    monkeypatch.setattr(allocator, "_IDLE_SWEEPS", 2)
    monkeypatch.setattr(allocator, "_glibc", Mock())
    yield allocator._glibc()
    wait_for_the_sweeper()


def program(megabytes):
    usage = SimpleNamespace(temp_size_in_bytes=megabytes << 20, output_size_in_bytes=8, alias_size_in_bytes=8)
    return Mock(memory_analysis=lambda: usage)


def test_thresholds_rise_only_for_a_program_that_needs_more(glibc):
    for megabytes in (0, 100, 50):
        allocator.fitted(program(megabytes))
    assert [call.args[1] >> 20 for call in glibc.mallopt.call_args_list] == [101, 266]


def wait_for_the_sweeper():
    for thread in threading.enumerate():
        if thread.name == "facade-sweeper":
            thread.join()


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


def test_a_large_program_is_swept_around_while_it_runs_and_once_after(glibc):
    large, result = program(1000), Result(looks=3)
    large.return_value = [result]
    assert allocator.fitted(large)(1, 2) == [result]
    wait_for_the_sweeper()
    assert glibc.malloc_trim.call_count == 3 + 1
    assert [call.args[1] >> 20 for call in glibc.mallopt.call_args_list] == [1001, 2047, 32, 128]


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
