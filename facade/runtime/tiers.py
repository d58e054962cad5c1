"""Decides whether a graph is worth compiling whole, and caches the programs.

Decisions depend on the sequence of graphs alone, never on a clock.
"""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Literal

from facade.runtime import devices
from facade.runtime.counters import totals
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph

MAX_PROGRAMS = 256
MAX_SIGHTINGS = 4096
MAX_CREDIT = 4.0
RECENT_CUTS = 8
LONG_GRAPH = 500


class Cause(Enum):
    """Why pending work is being run."""

    READ = "a value was read"
    SYNC = "sync() was called"
    STEP = "a training step ended"
    LOSS = "a loss was read"
    CHECKPOINT = "a checkpointed function was about to run again"
    CAP = "too much work was pending"
    EAGER = "eager mode is on"


Tier = Literal["fused", "xla", "host"]

_programs: dict[Graph, Program] = {}
# Graphs seen but not compiled, by hash: a collision can only bring a compilation forward.
_sightings: OrderedDict[int, tuple[int, int]] = OrderedDict()
# Training steps are compiled at first sight while there is credit. Reuse earns it back,
# so a model whose graph never repeats soon stops paying for compilations.
_credit = MAX_CREDIT
_forced: Tier | None = None


def program_for(graph: Graph, cause: Cause, has_backward: bool) -> Program | None:
    """The fused program to run, or None to run the graph's calls one at a time."""
    global _credit
    if _forced in ("xla", "host") or cause is Cause.EAGER or not devices.xla_is_usable():
        return None
    program = _programs.get(graph)
    if program is not None:
        program.last_used = totals.cuts
        _credit = min(_credit + 0.5, MAX_CREDIT)
        return program
    if not _worth_compiling(graph, cause, has_backward):
        return None
    try:
        program = _programs[graph] = Program(graph)
    except Exception as error:  # The per-operator tier confines the fault to the operator that has it.
        warnings.warn(f"facade could not fuse pending work and runs it piece by piece: {error}", stacklevel=1)
        return None
    if len(_programs) > MAX_PROGRAMS:
        del _programs[min(_programs.items(), key=lambda item: item[1].last_used)[0]]
    return program


def _worth_compiling(graph: Graph, cause: Cause, has_backward: bool) -> bool:
    global _credit
    calls = [call for _, call, _ in graph.schedule()]
    operations = sum(call.operations for call in calls)
    if _forced == "fused" or operations < 2:
        return _forced == "fused" and bool(calls)

    key = hash(graph)
    count, last_cut = _sightings.pop(key, (0, 0))
    _sightings[key] = (count + 1, totals.cuts)
    if len(_sightings) > MAX_SIGHTINGS:
        _sightings.popitem(last=False)

    training = cause is Cause.STEP or (cause is Cause.LOSS and operations >= 4)
    if count == 0:
        if training and _credit >= 1:
            _credit -= 1
            return True
        return False
    if training or (has_backward and cause is not Cause.CAP):
        return True
    on_host = all(call.suits_host for call in calls)
    if len(calls) > LONG_GRAPH:
        # Compiling takes about as long as 300 runs on NumPy, and at this length that would be a noticeable stall.
        return count >= (256 if on_host else 8)
    return not on_host or count >= 4 or totals.cuts - last_cut <= RECENT_CUTS


def host_allowed() -> bool:
    return _forced in (None, "host")


@contextmanager
def forced(tier: Tier) -> Iterator[None]:
    """Run everything in one tier, so that tests can cover each: fused, per-operator XLA, or NumPy where it can."""
    global _forced
    previous, _forced = _forced, tier
    try:
        yield
    finally:
        _forced = previous


def forget() -> None:
    """Empty the caches, as in a new process."""
    global _credit
    _programs.clear()
    _sightings.clear()
    _credit = MAX_CREDIT
