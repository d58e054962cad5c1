"""Estimates what a graph's calls cost to run one at a time and to compile, and which graphs gain little by it."""

from __future__ import annotations

from operator import attrgetter, countOf

from facade.runtime.calls import Call
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.values import Spec

# A graph that makes each of its calls this many times, on average, comes from a Python loop over small things.
LOOP_REPEATS = 16
_FEW_SAMPLES = 4
# Compiling a call costs as much as running it this many times by itself, and half as many if it makes so many elements.
RUNS_PER_COMPILATION, _ELEMENTS_PER_RUN = 1024, 8192
# Fusing a call spares at most the time of so many additions of one element, for each such run that it costs.
_ADDITIONS_PER_RUN = 1 << 16
FEWEST_RUNS = 8
_JOINED_CALLS_PER_RUN = 4


def has_cost_a_compilation(calls: list[Call], runs: int, joined: bool = False) -> bool:
    """Whether, over so many runs, a loop would have been better off with a program."""
    return runs >= FEWEST_RUNS and runs >= runs_per_compilation(calls, joined)


def runs_per_compilation(calls: list[Call], joined: bool = False) -> float:
    return RUNS_PER_COMPILATION * len(calls) / cost_of(calls, joined)


def cost_of(calls: list[Call], joined: bool = False) -> float:
    """What running them on NumPy takes, in small calls that run by themselves."""
    overhead = len(calls) / (_JOINED_CALLS_PER_RUN if joined else 1)
    return overhead + sum(map(attrgetter("elements_made"), calls)) / _ELEMENTS_PER_RUN


def mostly_joins(schedule: Schedule, many: int) -> bool:
    """Whether it has over so many arrays, for the most part because a few calls join or split them."""
    return schedule.size > many and schedule.size > LOOP_REPEATS * sum(map(attrgetter("operations"), schedule.calls))


def mostly_sorts(calls: list[Call]) -> bool:
    """Whether a program would lose more on its sorts than it could gain on the rest."""
    lead = sum(map(attrgetter("lead_of_host"), calls))
    return lead > 0 and lead > _ADDITIONS_PER_RUN * cost_of(calls)


def stacks_samples(graph: Graph, calls: list[Call], distinct: set[Call]) -> bool:
    """Whether a few small calls are made again and again, and their results joined. Work on the whole may be large.

    A model's layers or heads would each have weights.
    """
    inputs = countOf(map(type, graph.instructions), Spec)
    if min(len(calls) / max(len(distinct), inputs), max(len(call.operands) for call in distinct)) <= _FEW_SAMPLES:
        return False
    return all(call.suits_host or (call.on_host and countOf(calls, call) == 1) for call in distinct)
