import _thread
import subprocess
import sys
import threading
from unittest.mock import Mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from facade.runtime import allocator, inline
from facade.runtime.memory import Needs

CPU = jax.local_devices(backend="cpu")[0]


@pytest.fixture
def glibc(monkeypatch):
    with allocator._sweeper._lock, monkeypatch.context() as patch:  # An earlier test may have started the real one.
        patch.setattr(allocator, "_kept", 0)
        patch.setattr(allocator._Sweeper, "_wake", Mock())
        patch.setattr(allocator, "_sweeper", allocator._Sweeper())
        patch.setattr(allocator, "_SWEEPS_UNTIL_IDLE", 2)
        patch.setattr(allocator, "_glibc", Mock())
        yield allocator._glibc()


def fitted(megabytes, results=0, launch=tuple):
    return allocator.fitted(launch, Needs(megabytes << 20, results << 20), CPU)


def thresholds(glibc):
    return [
        size >> 20
        for option, size in (call.args for call in glibc.mallopt.call_args_list)
        if option != allocator._TOP_PAD
    ]


def test_thresholds_rise_only_for_a_program_that_needs_more(glibc):
    for megabytes in (0, 100, 50):
        fitted(megabytes)
    assert thresholds(glibc) == [101, 664]


def test_large_arrays_on_numpy_raise_the_thresholds_once_and_never_lower_them(glibc):
    allocator.keep_for_numpy(1000)
    assert thresholds(glibc) == []
    allocator.keep_for_numpy(1 << 18)
    fitted(100)
    allocator.keep_for_numpy(1 << 18)
    assert thresholds(glibc) == [32, 128, 101, 664]


@pytest.mark.parametrize("scratch, results, waits", [(50, 10, False), (64, 0, True), (0, 20, True), (1000, 0, True)])
def test_only_a_program_that_is_too_large_for_a_threads_heap_runs_inline(glibc, monkeypatch, scratch, results, waits):
    monkeypatch.setattr(inline, "run", Mock())
    fitted(scratch, results)()
    assert inline.run.called == waits


def sweeps(glibc, count):
    """Whether each of so many sweeps gave memory back."""
    found = []
    for _ in range(count):
        glibc.malloc_trim.reset_mock()
        allocator._sweeper.sweep()
        found.append(glibc.malloc_trim.called)
    return found


def test_memory_is_given_back_while_a_large_program_runs_and_when_all_is_idle(glibc, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(inline, "run", lambda launch, target: launch())
        assert fitted(1000, launch=lambda: sweeps(glibc, 3))() == [False, True, True]
    assert sweeps(glibc, 3) == [False, False, True]
    assert thresholds(glibc) == [1001, 2047, 32, 128]
    monkeypatch.setattr(allocator.totals, "launches", allocator.totals.launches + 1)
    assert sweeps(glibc, 2) == [False, True]


def test_a_forked_child_gets_the_modest_thresholds_back(glibc):
    allocator._sweeper.run(Mock(), 1000 << 20)
    allocator._sweeper.start_afresh()
    assert thresholds(glibc)[-2:] == [32, 128]


@pytest.fixture(scope="module")
def product():
    """Takes some milliseconds, and gives a 64-bit result."""
    with jax.enable_x64(True):
        shape = jax.ShapeDtypeStruct((500, 500), np.float64, sharding=jax.sharding.make_single_device_sharding(CPU))
        return jax.jit(lambda x: x @ x).lower(shape).compile()


def test_an_inline_program_has_ended_when_its_launch_returns(product):
    def launch(x):
        result = product(x)
        return result, result.is_ready(), threading.current_thread()

    result = np.ones((500, 500)).T  # JAX copies this in the background.
    for power in (1, 3):
        result, has_ended, thread = inline.run(launch, CPU, result)
        assert has_ended and thread is threading.current_thread()
        assert result.dtype == np.float64 and np.asarray(result)[0, 0] == 500**power


def test_an_inline_launch_that_follows_unfinished_work_keeps_to_its_thread(product, capfd):
    x = inline.run(product, CPU, np.ones((500, 500)))
    for _ in range(5):
        with jax.enable_x64(True):
            product(product(x))
        found = inline.run(lambda x: (product(x).is_ready(), threading.current_thread()), CPU, x)
        assert found == (True, threading.current_thread()) and not capfd.readouterr().err


def test_an_inline_launch_runs_even_if_no_callback_comes(product, monkeypatch):
    monkeypatch.setattr(inline, "_calling_back", Mock())
    assert np.asarray(inline.run(product, CPU, np.ones((500, 500))))[0, 0] == 500


def test_an_inline_launch_raises_its_own_error(product, capfd):
    with pytest.raises(TypeError, match="float32"):
        inline.run(product, CPU, jnp.ones(3))
    assert not capfd.readouterr().err and not inline._jobs


def test_ctrl_c_during_an_inline_launch_comes_out_as_itself():
    with pytest.raises(KeyboardInterrupt):
        inline.run(_thread.interrupt_main, CPU)


@pytest.mark.skipif(allocator._glibc() is None, reason="glibc is not tuned here")
@pytest.mark.sweep
def test_scratch_memory_is_kept_in_a_process_that_has_other_threads():
    script = """
import resource, threading
for _ in range(6):  # As in a notebook. Each takes a heap.
    threading.Thread(target=lambda: (bytearray(5000), threading.Event().wait()), daemon=True).start()
import facade
x, weight = facade.ones(10, 8, device="cpu"), facade.ones(2_000_000, 8, device="cpu")
for _ in range(50):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert ((x @ weight.T) @ weight)[0, 0].item() == 16_000_000
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    faults = subprocess.check_output([sys.executable, "-c", script]).split()
    # The scratch block has 20,000 pages. Until the heap settles, a dozen launches or so may each take a new one.
    assert np.median([*map(int, faults)]) < 2000


@pytest.mark.parametrize("name, value", [("MALLOC_ARENA_MAX", "4"), ("GLIBC_TUNABLES", "glibc.malloc.top_pad=1")])
def test_a_users_own_settings_are_left_alone(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert allocator._glibc.__wrapped__() is None
