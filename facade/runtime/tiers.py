"""Decides whether a graph is worth compiling whole, and caches the programs.

Decisions depend on the sequence of graphs alone, never on a clock.
"""

from __future__ import annotations

import warnings
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from operator import attrgetter, countOf
from typing import Literal

from facade.runtime import devices
from facade.runtime.calls import Call
from facade.runtime.counters import totals
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.sites import Site, user_site
from facade.runtime.values import Spec

MAX_PROGRAMS = 256
MAX_SIGHTINGS = 4096
MAX_CREDIT = 4
MAX_BATCH_SHAPES = 64
RECENT_CUTS = 8
LONG_GRAPH = 500
# A graph that makes each of its calls this many times, on average, comes from a Python loop over small things.
LOOP_REPEATS = 16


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
Loop = tuple[Site, int]
"""A training loop: its line, and a hash of the shapes that it updates."""

_programs: dict[Graph, Program] = {}
# Graphs seen but not compiled, by hash: a collision can only bring a compilation forward.
_sightings: OrderedDict[int, tuple[int, int]] = OrderedDict()
# Training steps are compiled at first sight while their loop has credit, which a program's first reuse gives back.
# So a model whose graph never repeats soon stops paying for compilations, and spoils nothing for the next model.
_debts: Counter[Loop] = Counter()
# The sets of input shapes that training steps have had, by hash, and their programs that await reuse.
_batch_shapes: set[int] = set()
_unproven: dict[Program, Loop] = {}
_forced: Tier | None = None


def program_for(graph: Graph, cause: Cause, has_backward: bool) -> Program | Schedule:
    """The fused program to run, or else the calls to run one at a time."""
    if cause is Cause.EAGER or not may_fuse():
        return graph.schedule()
    program = _programs.get(graph)
    if program is not None:
        program.last_used = totals.cuts
        if program in _unproven:
            loop = _unproven.pop(program)
            _debts.subtract([loop])
            if _debts[loop] <= 0:
                del _debts[loop]
        return program
    schedule = graph.schedule()
    if not _worth_compiling(graph, [step[0] for step in schedule.steps], cause, has_backward):
        return schedule
    try:
        program = _programs[graph] = Program(graph, schedule)
    except Exception as error:  # The per-operator tier confines the fault to the operator that has it.
        warn_unfused(error)
        return schedule
    if cause in (Cause.STEP, Cause.LOSS):
        _unproven[program] = _loop_of(graph)
    if len(_programs) > MAX_PROGRAMS:
        _unproven.pop(_programs.pop(min(_programs.items(), key=lambda item: item[1].last_used)[0]), None)
    return program


def warn_unfused(error: Exception) -> None:
    warnings.warn(f"facade could not fuse pending work and runs it piece by piece: {error}", stacklevel=1)


def _worth_compiling(graph: Graph, calls: list[Call], cause: Cause, has_backward: bool) -> bool:
    operations = sum(map(attrgetter("operations"), calls))
    if isinstance(graph.device, devices.Mesh):  # XLA needs the whole graph to split it well.
        return bool(calls)
    if _forced == "fused" or operations < 2:
        return _forced == "fused" and bool(calls)

    key = hash(graph)
    count, last_cut = _sightings.pop(key, (0, 0))
    _sightings[key] = (count + 1, totals.cuts)
    if len(_sightings) > MAX_SIGHTINGS:
        _sightings.popitem(last=False)

    training = cause is Cause.STEP or (cause is Cause.LOSS and operations >= 4)
    if count == 0:
        return training and _expect_to_repeat(graph)
    if training or (has_backward and cause is not Cause.CAP):
        return True
    distinct = set(calls)
    if not all(call.suits_host for call in distinct):
        return len(calls) <= LONG_GRAPH or count >= 8
    # A compilation takes as long as several hundred runs on NumPy, so one that is not clearly a model's waits as long.
    if len(calls) > min(LONG_GRAPH, LOOP_REPEATS * len(distinct)):
        return count >= 1024
    return totals.cuts - last_cut <= RECENT_CUTS or count >= 64


def _expect_to_repeat(graph: Graph) -> bool:
    """Whether to compile a training step that has not been seen.

    A step on a batch of a new shape, such as a new length of sequence, is expected to come again. A step that differs
    although its shapes do not is a sign of a model whose structure changes, and costs credit.
    """
    loop = _loop_of(graph)
    if _debts[loop] >= MAX_CREDIT:
        return False
    shapes = hash(frozenset(instruction for instruction in graph.instructions if type(instruction) is Spec))
    if shapes in _batch_shapes or countOf(_unproven.values(), loop) >= MAX_BATCH_SHAPES:
        _debts[loop] += 1
    else:
        _batch_shapes.add(shapes)
    return True


def _loop_of(graph: Graph) -> Loop:
    updated = map(graph.instructions.__getitem__, graph.donated)
    return user_site(), hash(frozenset((spec.shape, spec.dtype) for spec in updated if type(spec) is Spec))


def may_fuse() -> bool:
    return _forced not in ("xla", "host") and devices.xla_is_usable()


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
    _programs.clear()
    _sightings.clear()
    _batch_shapes.clear()
    _unproven.clear()
    _debts.clear()
