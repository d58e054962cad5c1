"""An accelerator's memory, as XLA's allocator reports it. Each reading first finishes this thread's pending work."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from facade.accelerator._selection import is_available, jax_device
from facade.runtime.devices import DeviceLike
from facade.runtime.recording import sync

__all__ = [
    "empty_cache",
    "get_memory_info",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_peak_memory_stats",
]

# PyTorch's name for each figure, and XLA's.
_FIGURES = {"allocated_bytes": "bytes_in_use", "reserved_bytes": "pool_bytes"}


@dataclass
class _Reset:
    """XLA's peak cannot be reset. Until it is passed again, the best estimate is the highest reading."""

    old_peak: int
    highest_reading: int


_resets: dict[tuple[Any, str], _Reset] = {}


def _readings(target: Any) -> dict[str, tuple[int, int]]:
    """Each figure's present value and its peak since the process started."""
    sync()
    stats = target.memory_stats() or {}
    # An allocator without a pool holds just what is in use.
    names = {figure: name if name in stats else "bytes_in_use" for figure, name in _FIGURES.items()}
    return {figure: (stats.get(name, 0), stats.get(f"peak_{name}", 0)) for figure, name in names.items()}


def memory_stats(device: DeviceLike | None = None) -> dict[str, int]:
    """The current and peak bytes allocated and reserved, under PyTorch's keys. Empty without an accelerator."""
    if not is_available():
        return {}
    target = jax_device(device)
    stats: dict[str, int] = {}
    for figure, (now, peak) in _readings(target).items():
        reset = _resets.get((target, figure))
        if reset is not None and peak <= reset.old_peak:
            peak = reset.highest_reading = max(reset.highest_reading, now)
        stats |= {f"{figure}.all.current": now, f"{figure}.all.peak": peak}
    return stats


def memory_allocated(device: DeviceLike | None = None) -> int:
    """The bytes that arrays take up."""
    return memory_stats(device).get("allocated_bytes.all.current", 0)


def max_memory_allocated(device: DeviceLike | None = None) -> int:
    """The most bytes that arrays and running programs have taken up."""
    return memory_stats(device).get("allocated_bytes.all.peak", 0)


def memory_reserved(device: DeviceLike | None = None) -> int:
    """The bytes in XLA's pool."""
    return memory_stats(device).get("reserved_bytes.all.current", 0)


def max_memory_reserved(device: DeviceLike | None = None) -> int:
    """The most bytes that XLA's pool has held."""
    return memory_stats(device).get("reserved_bytes.all.peak", 0)


def reset_peak_memory_stats(device: DeviceLike | None = None) -> None:
    """Start the peaks again. A new peak is exact once it passes the old one, and is a lower bound until then."""
    if is_available():
        target = jax_device(device)
        for figure, (now, peak) in _readings(target).items():
            _resets[target, figure] = _Reset(peak, now)


def get_memory_info(device: DeviceLike | None = None) -> tuple[int, int]:
    """The free and total bytes of the share of the device that XLA may use."""
    limit = (jax_device(device).memory_stats() or {}).get("bytes_limit", 0)
    return max(limit - memory_allocated(device), 0), limit


def empty_cache() -> None:
    """Only a hint: XLA keeps its pool, and reuses freed memory by itself."""
