"""Stops glibc from handing a CPU program's scratch memory back to the system after every launch.

XLA allocates the scratch block anew each time. glibc maps a block that large afresh, and touching its pages again can
take a third of a training step. These settings hold for the whole process, so none is made if the user has their own.
"""

from __future__ import annotations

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

# Above this, the gaps that build up between freed blocks would add too much to the peak, so they are swept up.
MAX_KEPT_BYTES = 256 << 20
# With more cores than this, threads would queue for one shared heap.
MAX_CORES_FOR_ONE_HEAP = 8

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LARGEST_DEFAULT, _LARGEST_SETTING = 32 << 20, 2**31 - 1
# Eigen's convolutions take working memory of their own, which XLA does not count.
_LIBRARIES_BYTES = 64 << 20
_SWEEP_SECONDS, _IDLE_SWEEPS, _LETTING_GO_SECONDS = 0.02, 100, 0.002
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


def _keep(size: int) -> None:
    block = max(size + (1 << 20), _LARGEST_DEFAULT)
    _glibc().mallopt(_MMAP_THRESHOLD, min(block, _LARGEST_SETTING))
    _glibc().mallopt(_TRIM_THRESHOLD, min(2 * block + _LIBRARIES_BYTES, _LARGEST_SETTING))


class _Sweeper:
    """Gives free memory back only while a large program runs.

    Whatever is free then is a gap. The scratch block is in use, so its pages stay for the next launch.
    When launches stop, the block goes too.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: list[ref[Any]] = []
        self._sweeps_left = 0

    def launch(self, executable: Callable[..., Any], needed: int, *buffers: Any) -> Any:
        # A queued program starts before XLA has let go of the last one's block, and so would need a second.
        if (unfinished := self._unfinished()) is not None:
            with suppress(RuntimeError):  # Its failure is reported to whoever reads it.
                unfinished.block_until_ready()
            time.sleep(_LETTING_GO_SECONDS)
        with self._lock:
            _keep(needed)
            if not self._sweeps_left:
                threading.Thread(target=self._sweep, name="facade-sweeper").start()
            self._sweeps_left = _IDLE_SWEEPS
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

    def _sweep(self) -> None:
        while threading.main_thread().is_alive():
            time.sleep(_SWEEP_SECONDS)
            with self._lock:
                running = self._unfinished() is not None
                self._sweeps_left = _IDLE_SWEEPS if running else self._sweeps_left - 1
                if running or not self._sweeps_left:
                    _glibc().malloc_trim(0)
                if not self._sweeps_left:
                    return _keep(_kept)


_sweeper = _Sweeper()
