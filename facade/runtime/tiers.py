"""Chooses how a graph is run, and caches the programs."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from operator import attrgetter
from typing import Literal

from facade.runtime import accumulation, devices, forecasts, mappings, parts, turns
from facade.runtime.counters import totals
from facade.runtime.dividing import Parted, divide
from facade.runtime.fitting import Fit, fit
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, NumbersOf, Schedule
from facade.runtime.pending import Recorder

MAX_PROGRAMS = 256


class Cause(Enum):
    """Why pending work is being run."""

    READ = "a value was read"
    SYNC = "sync() was called"
    STEP = "a training step ended"
    LOSS = "a loss was read"
    DATA = "a forward pass began, after work that keeps changing"
    MODEL = "a model that is called again and again without gradients began or ended"
    CHECKPOINT = "a checkpointed function was about to run again"
    PRELUDE = "a step that has a program came after other work"
    CAP = "too much work was pending"
    EAGER = "eager mode is on"


Tier = Literal["fused", "xla", "host"]

_programs: dict[Graph, Program] = {}
_forced: Tier | None = None


def compiled(graph: Graph) -> Program | None:
    """The program that the graph already has, which counts as used."""
    program = _programs.get(graph)
    if program is not None:
        program.last_used = totals.cuts
        program.reuses += 1
        forecasts.usual_steps += program.has_backward
        if program in forecasts.unproven:
            forecasts.note_reuse(program)
    return program


def program_for(graph: Graph, recorder: Recorder, cause: Cause) -> Program | Fit | Parted | Schedule:
    """The fused program to run, or another graph's that will do, or some for its parts, or else its calls."""
    if cause is Cause.EAGER or not may_fuse():
        return graph.schedule()
    if (program := compiled(graph)) is not None:
        return program
    schedule = graph.schedule()
    calls, numbers_of, has_backward = schedule.calls, recorder.numbers_of, recorder.ends_a_pass
    operations = sum(map(attrgetter("operations"), calls))
    training = cause is Cause.STEP or (cause is Cause.LOSS and operations >= 4 and not forecasts.is_evaluating(graph))
    fitted, stretches = None, []
    if _forced == "fused" or isinstance(graph.device, devices.Mesh):  # XLA needs the whole graph to split it well.
        wanted = bool(calls)
    else:
        fitted = _fit_for(graph) if (training or has_backward) and forecasts.has_settled() else None
        if fitted and forecasts.is_rare(graph, calls, len(fitted.schedule.steps)):
            return fitted
        if has_backward and not fitted:
            forecasts.unsettle()  # If such steps go on, looking for a fit to each would be in vain.
        ends_a_pass = has_backward and cause is not Cause.CAP
        wanted = operations >= 2 and forecasts.will_repay(graph, schedule, training, ends_a_pass, recorder)
        stretches = parts.find(schedule, training or ends_a_pass)
        if wanted and stretches:
            wanted = not forecasts.parts_will_do(graph, calls, training, parts.share_of(calls, stretches))
    if not wanted:
        return fitted or _parted(graph, schedule, stretches, numbers_of) or schedule
    try:
        program = _programs[graph] = Program(graph, schedule, numbers_of)
    except Exception as error:  # The per-operator tier confines the fault to the operator that has it.
        warn_unfused(error)
        return schedule
    forecasts.await_reuse(program, graph, calls, training)
    if program.has_backward:
        forecasts.unsettle()
    if len(_programs) > MAX_PROGRAMS:
        _evict(1)
    return program


def _parted(graph: Graph, schedule: Schedule, stretches: list[parts.Stretch], numbers_of: NumbersOf) -> Parted | None:
    try:
        return divide(graph, schedule, stretches, numbers_of) if stretches else None
    except Exception as error:
        warn_unfused(error)
        return None


def turns_in(graph: Graph, schedule: Schedule) -> dict[int, turns.Turn]:
    """For a graph that has no program, the turns of a loop in it that have one."""
    try:
        return turns.find(graph, schedule) if may_fuse() else {}
    except Exception as error:
        warn_unfused(error)
        return {}


def _fit_for(graph: Graph) -> Fit | None:
    """A fit to the longest training step that has one."""
    steps = [(usual, program) for usual, program in _programs.items() if program.has_backward]
    for usual, program in sorted(steps, key=lambda item: -len(item[0].instructions)):
        if found := fit(graph, usual, program):
            program.last_used = totals.cuts
            forecasts.usual_steps += 1
            return found
    return None


def _evict(count: int) -> None:
    for graph, program in sorted(_programs.items(), key=lambda item: item[1].last_used)[:count]:
        _programs.pop(graph, None)
        forecasts.note_eviction(program, graph)


mappings.releasers.append(lambda: _evict(1 + len(_programs) // 8))


def warn_unfused(error: Exception) -> None:
    warnings.warn(f"facade could not fuse pending work and runs it piece by piece: {error}", stacklevel=1)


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
    accumulation.forget()
    forecasts.forget()
    parts.forget()
    turns.forget()
