"""Compiles the parts that a loop's changing training steps have in common.

A loss may work on the objects in its images, or on the elements that a mask picks. Then no step has the graph of the
one before, although nearly all of its work is the same: the model's forward pass before the loss, and its backward pass
and update after. Each such stretch gets a program, and only the calls between them run one at a time.
"""

from __future__ import annotations

import re
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from facade.runtime import forecasts, mappings, turns
from facade.runtime.calls import Call
from facade.runtime.fitting import Fit
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, Schedule, Step, places_of_numbers
from facade.runtime.routines import Piece
from facade.runtime.sites import Site, user_site
from facade.runtime.values import Spec

MAX_PARTS, MAX_FORMS = 128, 8
# A launch is not worth it for less, by `forecasts.cost_of`.
LEAST_COST = 64
# If a graph's calls make fewer, on average, looking for its parts would add noticeably to running them.
LEAST_ELEMENTS = 1024
_COMPARED, _ABOUT = 16, 0.8

_Tally = frozenset[tuple[Call, int]]
"""How often a graph makes each of its calls."""


class _Line:
    """The work that one line has run without a program."""

    def __init__(self) -> None:
        self.tallies: deque[_Tally] = deque(maxlen=_COMPARED)
        self.passes = forecasts.passes
        self.is_in_steps = False
        """Whether it runs at every training step or so, as a line that reads a mask in a forward pass does."""
        self.stake = 0
        """How many calls it has compiled before they had run for as long as that takes."""


class _Part:
    """A sequence of calls. Each way to wire them, and to keep their results, is a *form* with a program of its own."""

    def __init__(self, calls: tuple[Call, ...]) -> None:
        self.calls = list(calls)
        # Plans that had been let go of and made again would give other calls.
        self._makers = {call.maker() for call in calls}
        self.contexts = 0
        """How often a new graph and an earlier one have had just this stretch in common."""
        self.runs = 0
        """How often it has run without a program, since it last got one."""
        self.programs: dict[Hashable, Any] = {}
        """None for a form that failed to compile."""


class Stretch(NamedTuple):
    """Where a part lies among a schedule's steps."""

    start: int
    stop: int
    part: _Part


class Parted(NamedTuple):
    """How to run a graph. A part at its end is launched as a step is, so that it can overwrite the weights."""

    rest: Fit | Schedule
    turns: dict[int, turns.Turn]
    """The other parts."""

    @property
    def programs(self) -> int:
        return len(self.turns) + isinstance(self.rest, Fit)


_parts: OrderedDict[tuple[Call, ...], _Part] = OrderedDict()


@lru_cache(maxsize=256)
def _line(site: Site) -> _Line:
    return _Line()


def find(schedule: Schedule, training: bool) -> list[Stretch]:
    """Note that a graph has no program, and give its parts that have come in several others."""
    line, calls = _line(user_site()), schedule.calls
    if line.passes != forecasts.passes:
        line.is_in_steps, line.passes = forecasts.passes - line.passes <= forecasts.RECENT_CUTS, forecasts.passes
    if not (training or line.is_in_steps):
        return []
    sizes = {(call, count): count * call.results[0].numel for call, count in Counter(calls).items()}
    if sum(sizes.values()) < LEAST_ELEMENTS * len(calls) or forecasts.mostly_joins(schedule, forecasts.LONG_GRAPH):
        return []
    tally = frozenset(sizes)
    is_new, steady = tally not in line.tallies, _steady_calls(sizes, line.tallies)
    if is_new:
        line.tallies.appendleft(tally)

    # Keeping to the parts that have programs means that a size which repeats by chance does not move their ends.
    found = [*_known_in(calls)]
    unclaimed = bytearray(map(steady.__contains__, calls))
    for start, stop, _ in found:
        unclaimed[start:stop] = bytes(stop - start)
    for start, stop in map(re.Match.span, re.finditer(b"\1{2,}", unclaimed)):
        if forecasts.cost_of(calls[start:stop]) >= LEAST_COST:
            key = tuple(calls[start:stop])
            part = _parts.get(key) or _parts.setdefault(key, _Part(key))
            part.contexts += is_new
            found.append(Stretch(start, stop, part))
    for _, _, part in found:
        _parts.move_to_end(tuple(part.calls))
    while len(_parts) > MAX_PARTS:
        _parts.popitem(last=False)
    return sorted(stretch for stretch in found if stretch.part.contexts >= 2)


def _steady_calls(sizes: dict[tuple[Call, int], int], earlier: Sequence[_Tally]) -> set[Call]:
    """Those that come equally often in the latest other graph that is about as like this one as any."""
    tally = frozenset(sizes)
    shared = [tally & other for other in earlier if other != tally]
    likeness = [sum(map(sizes.__getitem__, pairs)) for pairs in shared]
    enough = _ABOUT * max(likeness, default=0)
    latest = next((pairs for pairs, size in zip(shared, likeness, strict=True) if size >= enough), ())
    return {call for call, _ in latest}


def _known_in(calls: list[Call]) -> Iterator[Stretch]:
    """The stretches whose parts have programs. Where two overlap, the longer wins."""
    present, taken = set(calls), bytearray(len(calls))
    known = [part for part in _parts.values() if part.programs and present.issuperset(part.calls)]
    for part in sorted(known, key=lambda part: -len(part.calls)):
        for start in [place for place, call in enumerate(calls) if call is part.calls[0]]:
            stop = start + len(part.calls)
            if calls[start:stop] == part.calls and not any(taken[start:stop]):
                taken[start:stop] = b"\1" * len(part.calls)
                yield Stretch(start, stop, part)


def share_of(calls: list[Call], stretches: list[Stretch]) -> float:
    """How much of the calls' time the stretches would take, if each call ran by itself."""
    inside = chain.from_iterable(part.calls for _, _, part in stretches)
    return sum(call.duration for call in inside) / sum(call.duration for call in calls)


def divide(
    graph: Graph, schedule: Schedule, stretches: list[Stretch], numbers_of: Callable[[int], Sequence[Any]]
) -> Parted | None:
    """None if no stretch is worth a program."""
    rest: Fit | Schedule = schedule
    found = {}
    for stretch in stretches:
        if stretch.stop == len(schedule.steps):
            rest = _ending(graph, schedule, stretch, numbers_of) or schedule
        elif turn := _turn(graph, schedule, stretch):
            found[stretch.start] = turn
    return Parted(rest, found) if found or rest is not schedule else None


def _turn(graph: Graph, schedule: Schedule, stretch: Stretch) -> turns.Turn | None:
    start, stop, part = stretch
    steps, spent = schedule.steps[start:stop], [*chain.from_iterable(schedule.last_uses[start:stop])]
    needed = {*graph.outputs(), *chain.from_iterable(schedule.last_uses[stop:])}
    results = [slot for step in steps for slot in step[2] if slot in needed]
    piece, operands = turns.cut_out(steps, results, {})
    call = _program(part, piece, len(schedule.steps), lambda: turns.as_one_call(piece, "a part of a step"))
    return call and turns.Turn(call, len(steps), operands, results, places_of_numbers(steps), spent)


def _ending(
    graph: Graph, schedule: Schedule, stretch: Stretch, numbers_of: Callable[[int], Sequence[Any]]
) -> Fit | None:
    steps, wanted = schedule.steps[stretch.start :], set(graph.outputs())
    made = [slot for step in steps for slot in step[2]]
    piece, operands = turns.cut_out(steps, [*filter(wanted.__contains__, made)], schedule.replaced)
    spare = {slot for slot in graph.donated if type(graph.instructions[slot]) is Spec}
    donated = tuple(number for number, slot in enumerate(operands) if slot in spare)

    def compile_() -> Program:
        own = _graph_of(piece, donated, graph)
        calls = own.schedule()
        return Program(own, calls, _numbers_by_entry(calls.steps, steps, numbers_of).__getitem__)

    if not (program := _program(stretch.part, (piece, donated, graph.device), len(schedule.steps), compile_)):
        return None
    # The inputs get slots of their own, since a routine's first result shares its slot with the routine's numbers.
    inputs = dict(enumerate(operands, schedule.size))
    before = slice(stretch.start)
    prelude = Schedule(schedule.steps[before], schedule.replaced, schedule.last_uses[before], schedule.size)
    return Fit(program.renumbered([*inputs, *made], steps), prelude, [*wanted.difference(made)], inputs, set())


def _graph_of(piece: Piece, donated: tuple[int, ...], whole: Graph) -> Graph:
    instructions: list[Any] = [*piece.inputs]
    for call, operands in piece.steps:
        instructions += [(call, *operands), *[None] * (len(call.results) - 1)]
    wanted = bytes(map(set(piece.outputs).__contains__, range(len(instructions))))
    return Graph(tuple(instructions), wanted, piece.writes, donated, whole.device)


def _numbers_by_entry(
    steps: list[Step], twins: list[Step], numbers_of: Callable[[int], Sequence[Any]]
) -> dict[int, Sequence[Any]]:
    return {step[3]: numbers_of(entry)[start:] for step, (*_, entry, start) in zip(steps, twins, strict=True)}


def _program(part: _Part, form: Hashable, whole: int, compile_: Callable[[], Any]) -> Any:
    """A line may compile at once as much as its steps' credit would have, given that they have `whole` calls."""
    with suppress(KeyError):
        return part.programs[form]
    part.runs += 1
    line = _line(user_site())
    at_once = line.stake + len(part.calls) <= forecasts.MAX_CREDIT * whole
    if len(part.programs) >= MAX_FORMS or not forecasts.part_will_repay(part.calls, part.runs, at_once):
        return None
    line.stake += len(part.calls)
    try:
        part.programs[form] = compile_()
    except Exception:
        part.programs[form] = None
        raise
    part.runs = 0
    return part.programs[form]


def _release_programs() -> None:
    for key in [*_parts][: 1 + len(_parts) // 8]:
        _parts.pop(key, None)


mappings.releasers.append(_release_programs)


def forget() -> None:
    """Forget every part, as in a new process."""
    _parts.clear()
    _line.cache_clear()
