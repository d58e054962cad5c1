"""Runs two chains of steps on two cores, where XLA would run both on one.

XLA's executor passes work to another thread only when more than eight steps are ready at once, and then it passes the
later half of them. It also makes a step wait for any other whose scratch memory it reuses. So the two lanes start from
the ends of a row of trivial steps, and nothing that they store is let go until both have finished.
Neither changes a number: if a release of XLA schedules differently, the lanes only take turns.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from jax import Array, lax

from facade.runtime.cpu.layouts import noting_memory

_ROW = 10


def are_available() -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (cores or 1) > 1


def side_by_side(count: Array, lanes: Sequence[Callable[[Array], Any]], also: Any) -> tuple[list[Any], Any]:
    """The results of two functions of a loop's count, and `also`, which cannot be overwritten before they are done.

    All that a lane computes must depend on the count that it is given.
    """
    copies = lax.optimization_barrier(lax.broadcast(count, [_ROW]))
    row = [lax.index_in_dim(copies, place, keepdims=False) for place in range(_ROW)]
    first, *_, last = lax.optimization_barrier(row)
    with noting_memory() as held:
        results = [lane(own) for lane, own in zip(lanes, (first, last), strict=True)]
    results, also, _ = lax.optimization_barrier((results, also, [copies, *row, *held]))
    return results, also
