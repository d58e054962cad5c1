"""Stops glibc from handing a CPU program's scratch memory back to the system after every launch.

XLA allocates the scratch block anew each time. glibc maps a block that large afresh, and touching its pages again can
take a third of a training step. These settings hold for the whole process, so none is made if the user has their own.
"""

from __future__ import annotations

import ctypes
import os
import platform
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from facade.runtime import inline
from facade.runtime.counters import totals
from facade.runtime.memory import Needs

# Above this, the gaps that build up between freed blocks would add too much to the peak, so they are swept up.
MAX_KEPT_BYTES = 256 << 20

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_LARGEST_DEFAULT, _LARGEST_SETTING = 32 << 20, 2**31 - 1
# Threads other than the main one allocate from heaps of this size, and glibc maps a larger block afresh.
_THREAD_HEAP_BYTES = 64 << 20
# What is free in one heap cannot serve another, so large results come from the one that keeps the scratch blocks.
_MAX_RESULTS_IN_A_THREAD_HEAP = 16 << 20
_SLACK = 1 << 20
# Eigen's convolutions take working memory of their own, which XLA does not count.
_LIBRARIES_BYTES = 64 << 20
# A freed block is often a few bytes too short for an aligned request of the same size. So the heap cycles through
# several, and must not be trimmed when all are free.
_BLOCKS = 6
_SWEEP_SECONDS, _IDLE_SECONDS = 0.02, 2
_SWEEPS_UNTIL_IDLE = 100
_FIRST_TRIM_THRESHOLD, _LEAST_KEPT = 128 << 10, 1 << 20
_kept = 0


@cache
def _glibc() -> Any:
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    return None if tuned or platform.libc_ver()[0] != "glibc" else ctypes.CDLL(None)


def give_back() -> None:
    """Return the free pages to the system, as is worth doing after a large compilation."""
    if _glibc() is not None:
        _glibc().malloc_trim(0)


def fitted(executable: Any, needs: Needs, target: Any) -> Callable[..., Any]:
    """Suit the allocator to a program that was just compiled for a CPU device. Gives the function that launches it."""
    global _kept
    launch: Callable[..., Any] = executable
    if _glibc() is None:
        return launch
    scratch, results = needs
    needed = scratch + results
    if needed > MAX_KEPT_BYTES:
        return partial(inline.run, partial(_sweeper.run, executable, needed), target)
    if needed > max(_kept, _LEAST_KEPT):
        _kept = needed
        _keep(needed)
    needs_the_main_heap = scratch + _SLACK > _THREAD_HEAP_BYTES or results > _MAX_RESULTS_IN_A_THREAD_HEAP
    return partial(inline.run, launch, target) if needs_the_main_heap else launch


def keep_for_numpy(size: int) -> None:
    """Note that NumPy is to make arrays of this many bytes. Left alone, glibc trims and refills its heap for them."""
    global _kept
    if size >= _FIRST_TRIM_THRESHOLD and not _kept and _glibc() is not None:
        _kept = _LEAST_KEPT
        _keep(_kept)


def keep_for_batches(size: int) -> None:
    """Note that an array of this many bytes goes to an accelerator. Copying the next into new pages would be slow."""
    global _kept
    if _kept < size <= MAX_KEPT_BYTES and _glibc() is not None:
        _kept = size
        _keep(size)


def _keep(size: int) -> None:
    block = max(size + _SLACK, _LARGEST_DEFAULT)
    _glibc().mallopt(_MMAP_THRESHOLD, min(block, _LARGEST_SETTING))
    _glibc().mallopt(_TRIM_THRESHOLD, min(max(2 * block, _BLOCKS * size) + _LIBRARIES_BYTES, _LARGEST_SETTING))
    _glibc().mallopt(_TOP_PAD, _THREAD_HEAP_BYTES)  # With less, a thread's second heap is unmapped when it empties.


class _Sweeper:
    """Gives free memory back while a large program runs, and while none of any size does.

    Whatever is free during a launch is a gap. The scratch block is in use, so its pages stay for the next launch.
    """

    def __init__(self) -> None:
        self._lock, self._woken = threading.RLock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._running = self._has_begun = False
        self._sweeps_left = 0
        self._launches = 0

    def run(self, executable: Callable[..., Any], needed: int, *buffers: Any) -> Any:
        """Run a program that returns only when it has ended."""
        with self._lock:
            _keep(needed)
            if not self._sweeps_left:
                self._wake()
            self._sweeps_left = _SWEEPS_UNTIL_IDLE
            self._running, self._has_begun = True, False
        try:
            return executable(*buffers)
        finally:
            self._running = False

    def _wake(self) -> None:
        self._woken.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, name="facade-sweeper", daemon=True)
            self._thread.start()

    def _watch(self) -> None:
        while True:
            self._woken.wait(_SWEEP_SECONDS if self._sweeps_left else _IDLE_SECONDS)
            with self._lock:
                self._woken.clear()
                self.sweep()

    def sweep(self) -> None:
        if self._running:
            if self._has_begun:  # At the first look, it may not have taken its scratch block yet.
                _glibc().malloc_trim(0)
            self._has_begun = True
        elif self._sweeps_left:
            self._sweeps_left -= 1
            if not self._sweeps_left:
                _keep(_kept)
        elif self._launches == totals.launches:  # The results lie in the heap too, and may be dropped at any time.
            _glibc().malloc_trim(0)
        self._launches = totals.launches

    def start_afresh(self) -> None:
        """For a forked child, which has no such thread."""
        if self._sweeps_left:
            _keep(_kept)
        _Sweeper.__init__(self)


_sweeper = _Sweeper()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_sweeper.start_afresh)
