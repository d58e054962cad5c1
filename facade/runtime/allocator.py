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
from functools import cache
from typing import Any

# Above this, the gaps that build up between freed blocks would add too much to the peak, so they are given back.
MAX_KEPT_BYTES = 256 << 20
# With more cores than this, threads would queue for one shared heap.
MAX_CORES_FOR_ONE_HEAP = 8

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LARGEST_DEFAULT = 32 << 20
# Eigen's convolutions take working memory of their own, which XLA does not count.
_LIBRARIES_BYTES = 64 << 20
_LETTING_GO_SECONDS = 0.3
_kept = 1 << 20


@cache
def _glibc() -> Any:
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    return None if tuned or platform.libc_ver()[0] != "glibc" else ctypes.CDLL(None)


def share_one_heap() -> None:
    """Call before XLA starts its threads. A thread's own heap cannot keep a block of more than 64 MB."""
    if _glibc() is not None and (os.cpu_count() or 1) <= MAX_CORES_FOR_ONE_HEAP:
        _glibc().mallopt(_ARENA_MAX, 1)


def fitted(executable: Any) -> Callable[..., Any]:
    """Suit the allocator to a CPU program that was just compiled. Gives the function that launches it."""
    global _kept
    usage, glibc = executable.memory_analysis(), _glibc()
    needed = usage.temp_size_in_bytes + usage.output_size_in_bytes - usage.alias_size_in_bytes

    def trim_then_launch(*buffers: Any) -> Any:
        glibc.malloc_trim(0)
        # XLA lets go of the last launch's arrays a moment after its results are ready, and so perhaps after that trim.
        threading.Timer(_LETTING_GO_SECONDS, glibc.malloc_trim, [0]).start()
        return executable(*buffers)

    if glibc is not None and _kept < needed <= MAX_KEPT_BYTES:
        _kept = needed
        block = max(needed + (1 << 20), _LARGEST_DEFAULT)
        glibc.mallopt(_MMAP_THRESHOLD, block)
        glibc.mallopt(_TRIM_THRESHOLD, 2 * block + _LIBRARIES_BYTES)
    return trim_then_launch if glibc is not None and needed > MAX_KEPT_BYTES else executable
