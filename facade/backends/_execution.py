"""Threads and determinism. XLA fixes both when it starts, so these report them and cannot change them."""

from __future__ import annotations

import os
import re
import warnings

from facade.runtime import devices

NOT_DETERMINISTIC = (
    "results on a GPU may differ between runs; "
    "for the same bits each time, start Python with XLA_FLAGS=--xla_gpu_deterministic_ops=true"
)
_determinism_requested = False


def runs_repeat_exactly() -> bool:
    flag = re.search(r"--xla_gpu_deterministic_ops(=true|=1)?(\s|$)", os.environ.get("XLA_FLAGS", ""), re.IGNORECASE)
    return flag is not None or not devices.jax_devices("cuda")


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Insist that a seeded run repeats bit for bit, as it always does on the CPU. Raises or warns if it may not."""
    global _determinism_requested
    if mode and not runs_repeat_exactly():
        if not warn_only:
            raise RuntimeError(NOT_DETERMINISTIC)
        warnings.warn(NOT_DETERMINISTIC, UserWarning, stacklevel=2)
    _determinism_requested = bool(mode)


def are_deterministic_algorithms_enabled() -> bool:
    """The mode that was last given to `use_deterministic_algorithms`."""
    return _determinism_requested


def get_num_threads() -> int:
    """The number of cores that this process may run on. XLA starts a thread for each."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def set_num_threads(count: int, /) -> None:
    """Only a speed hint, which XLA does not take. To use fewer cores, start Python under `taskset`."""
    if count < 1:
        raise RuntimeError(f"set_num_threads needs a positive number, not {count}")
