"""Running out of memory."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from facade.runtime.checks import Failure

# The CPU has no hard limit, because of swap. Nothing that is this many times larger than main memory can finish.
_SWAP_ALLOWANCE = 4


class OutOfMemoryError(RuntimeError):
    """A device has too little memory for some work. The message says which."""

    __module__ = "facade"


def _free_bytes(target: Any) -> float:
    stats = target.memory_stats() or {}
    if stats.get("bytes_limit"):
        return float(stats["bytes_limit"] - stats["bytes_in_use"])
    if target.platform == "cpu" and hasattr(os, "sysconf"):
        return _SWAP_ALLOWANCE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return float("inf")


class Needs(NamedTuple):
    """The bytes that a launch takes, besides those of its inputs."""

    scratch: int
    results: int


def needs_of(executable: Any) -> Needs:
    sizes = executable.memory_analysis()
    if sizes is None:
        return Needs(0, 0)
    return Needs(sizes.temp_size_in_bytes, sizes.output_size_in_bytes - sizes.alias_size_in_bytes)


def require_room(needs: Needs, target: Any) -> None:
    """Refuse a program that cannot fit on the JAX device `target`, before a launch can use up its donated inputs."""
    if sum(needs) > _free_bytes(target):
        raise OutOfMemoryError(f"it needs {sum(needs) / 2**30:.2f} GiB, which is more than {target} has free")


def failure_of(work: object, error: Exception) -> Failure:
    """What stands in for the results of `work`, which raised `error`."""
    if isinstance(error, (OutOfMemoryError, MemoryError)) or "RESOURCE_EXHAUSTED" in str(error):
        return Failure(OutOfMemoryError, f"out of memory while running {work}: {error}")
    return Failure(RuntimeError, f"{work} could not run: {error}")
