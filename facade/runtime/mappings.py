"""Keeps compiled CPU programs within Linux's limit on a process's memory mappings.

XLA makes three for each of a program's loops, so a small transformer's step has a thousand. At the limit it crashes.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import jax

_MAPPINGS, _LIMIT = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
# The rest is for the next program, and for everything else that the process maps.
_SHARE = 3 / 4

releasers: list[Callable[[], None]] = []
"""Each lets go of the oldest part of a cache of programs."""


def make_room() -> None:
    """Call before a CPU program is compiled or loaded."""
    if not are_scarce():
        return
    for release in releasers:
        release()
    if are_scarce():  # JAX 0.12 itself keeps the latest 2,048 programs that were lowered with `keep_unused`.
        jax.clear_caches()


def are_scarce() -> bool:
    try:
        return _MAPPINGS.read_bytes().count(b"\n") > _SHARE * int(_LIMIT.read_bytes())
    except OSError:  # This is not Linux.
        return False
