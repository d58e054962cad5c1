"""Counts of what the runtime has done."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass
class Stats:
    """Totals since the process started."""

    compiles: int = 0
    """XLA compilations, of fused programs and of single operators."""
    launches: int = 0
    """Runs of a fused program or of a single operator, whether on XLA or on NumPy."""
    cuts: int = 0
    """Times that pending work was run."""
    loads: int = 0
    """How many of the compilations were found in the cache on disk."""


totals = Stats()


def stats() -> Stats:
    """Take a snapshot of the counts of compiles, launches and cuts. It runs no pending work."""
    return replace(totals)
