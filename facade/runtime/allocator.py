"""Stops glibc from handing a CPU program's scratch memory back to the system after every launch.

XLA allocates the scratch block anew each time. glibc maps a block that large afresh, and touching its pages again can
take a third of a training step. These settings hold for the whole process, so none is made if the user has their own.
"""

from __future__ import annotations

import atexit
import ctypes
import os
import platform
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any
from weakref import ref

import jax

from facade.runtime.counters import totals

# Above this, the gaps that build up between freed blocks would add too much to the peak, so they are swept up.
MAX_KEPT_BYTES = 256 << 20
# With more cores than this, threads would queue for one shared heap.
MAX_CORES_FOR_ONE_HEAP = 8

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LARGEST_DEFAULT, _LARGEST_SETTING = 32 << 20, 2**31 - 1
# Eigen's convolutions take working memory of their own, which XLA does not count.
_LIBRARIES_BYTES = 64 << 20
# A launch takes its block before the last has let go of its own, and a freed block is often a few bytes too short for
# an aligned request of the same size. So the heap cycles through several, and must not be trimmed when all are free.
_BLOCKS = 6
_LETTING_GO_SECONDS, _SWEEP_SECONDS, _IDLE_SECONDS = 0.002, 0.02, 2
_SWEEPS_UNTIL_IDLE = 100
_kept = 1 << 20


@cache
def _glibc() -> Any:
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if tuned or platform.libc_ver()[0] != "glibc":
        return None
    glibc = ctypes.CDLL(None)
    glibc.malloc.restype = glibc.open_memstream.restype = ctypes.c_void_p
    glibc.free.argtypes = glibc.fclose.argtypes = [ctypes.c_void_p]
    glibc.malloc_info.argtypes = [ctypes.c_int, ctypes.c_void_p]
    return glibc


def with_one_heap() -> Any:
    """glibc, if its threads are to share one heap."""
    return _glibc() if (os.cpu_count() or 1) <= MAX_CORES_FOR_ONE_HEAP else None


def share_one_heap() -> None:
    """Call before XLA starts its threads. A thread's own heap cannot keep a block of more than 64 MB."""
    if with_one_heap() is not None:
        _glibc().mallopt(_ARENA_MAX, 1)


def fitted(executable: Any) -> Callable[..., Any]:
    """Suit the allocator to a CPU program that was just compiled. Gives the function that launches it."""
    global _kept
    usage = executable.memory_analysis()
    needed = usage.temp_size_in_bytes + usage.output_size_in_bytes - usage.alias_size_in_bytes
    if _glibc() is not None and needed > MAX_KEPT_BYTES:
        return partial(_sweeper.launch, executable, needed)
    if _glibc() is not None and needed > _kept:
        _kept = needed
        _keep(needed)
    launch: Callable[..., Any] = executable
    return launch


def hand_over(array: Any) -> None:
    """Call before the user gets an array. If they delete it, JAX 0.10 crashes when asked whether it is ready."""
    _sweeper.overlook(array)


def _keep(size: int) -> None:
    block = max(size + (1 << 20), _LARGEST_DEFAULT)
    _glibc().mallopt(_MMAP_THRESHOLD, min(block, _LARGEST_SETTING))
    _glibc().mallopt(_TRIM_THRESHOLD, min(max(2 * block, _BLOCKS * size) + _LIBRARIES_BYTES, _LARGEST_SETTING))


class _Sweeper:
    """Gives free memory back while a large program runs, and while none of any size does.

    Whatever is free during a launch is a gap. The scratch block is in use, so its pages stay for the next launch.
    """

    def __init__(self) -> None:
        self._lock, self._woken = threading.RLock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._latest: list[ref[Any]] = []
        self._sweeps_left = 0
        self._launches = 0

    def launch(self, executable: Callable[..., Any], needed: int, *buffers: Any) -> Any:
        # A queued program starts before XLA has let go of the last one's block, and so would need a second.
        with self._lock:
            unfinished = self._unfinished()
        if unfinished is not None:
            with suppress(RuntimeError):  # Its failure is reported to whoever reads it.
                unfinished.block_until_ready()
            time.sleep(_LETTING_GO_SECONDS)
        with self._lock:
            _keep(needed)
            if not self._sweeps_left:
                self._wake()
            self._sweeps_left = _SWEEPS_UNTIL_IDLE
        results = executable(*buffers)
        self._latest = [*map(ref, jax.tree.leaves(results))]
        return results

    def _unfinished(self) -> Any:
        """A result of the latest launch, if that is still running."""
        for reference in reversed(self._latest):
            if (result := reference()) is not None and not result.is_deleted():
                with suppress(RuntimeError):  # A later launch has just used it up.
                    return None if result.is_ready() else result
        return None

    def overlook(self, array: Any) -> None:
        if self._latest:
            with self._lock:
                self._latest = [reference for reference in self._latest if reference() is not array]

    def _wake(self) -> None:
        self._woken.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="facade-sweeper", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        while True:
            self._woken.wait(_SWEEP_SECONDS if self._sweeps_left else _IDLE_SECONDS)
            with self._lock:
                self._woken.clear()
                self.sweep()

    def sweep(self) -> None:
        if self._unfinished() is not None:
            self._sweeps_left = _SWEEPS_UNTIL_IDLE
            _glibc().malloc_trim(0)
        elif self._sweeps_left:
            self._sweeps_left -= 1
            if not self._sweeps_left:
                _keep(_kept)
        elif self._launches == totals.launches:  # The results lie in the heap too, and may be dropped at any time.
            _glibc().malloc_trim(0)
        self._launches = totals.launches

    def halt(self) -> None:
        """The thread must not be inside JAX when the interpreter shuts down."""
        self._lock.acquire()

    def start_afresh(self) -> None:
        """For a forked child, which has no such thread."""
        if self._sweeps_left:
            _keep(_kept)
        _Sweeper.__init__(self)


_sweeper = _Sweeper()
atexit.register(_sweeper.halt)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_sweeper.start_afresh)
