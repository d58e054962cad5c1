"""Divides a graph into programs for the stretches that `parts` has found, and the calls between them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from facade.runtime import turns
from facade.runtime.fitting import Fit
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, NumbersOf, Schedule, Step, places_of_numbers
from facade.runtime.parts import Stretch
from facade.runtime.routines import Piece


class Parted(NamedTuple):
    """How to run a graph. A part at its end is launched as a step is, so that it can overwrite the weights."""

    rest: Fit | Schedule
    turns: dict[int, turns.Turn]
    """The other parts."""

    @property
    def programs(self) -> int:
        return len(self.turns) + isinstance(self.rest, Fit)


def divide(graph: Graph, schedule: Schedule, stretches: list[Stretch], numbers_of: NumbersOf) -> Parted | None:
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
    start, stop, *_ = stretch
    steps, spent = schedule.steps[start:stop], [*chain.from_iterable(schedule.last_uses[start:stop])]
    needed = {*graph.outputs(), *chain.from_iterable(schedule.last_uses[stop:])}
    results = [slot for step in steps for slot in step[2] if slot in needed]
    piece, operands = turns.cut_out(steps, results, {})
    call = stretch.program(piece, lambda: turns.as_one_call(piece, "a part of a step"))
    return call and turns.Turn(call, len(steps), operands, results, places_of_numbers(steps), spent)


def _ending(graph: Graph, schedule: Schedule, stretch: Stretch, numbers_of: NumbersOf) -> Fit | None:
    steps, wanted = schedule.steps[stretch.start :], set(graph.outputs())
    made = [slot for step in steps for slot in step[2]]
    piece, operands = turns.cut_out(steps, [*filter(wanted.__contains__, made)], schedule.replaced)
    spare = graph.spare_inputs()
    donated = tuple(number for number, slot in enumerate(operands) if slot in spare)

    def compile_() -> Program:
        own = _graph_of(piece, donated, graph)
        calls = own.schedule()
        return Program(own, calls, _numbers_by_entry(calls.steps, steps, numbers_of).__getitem__)

    if not (program := stretch.program((piece, donated, graph.device), compile_)):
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


def _numbers_by_entry(steps: list[Step], twins: list[Step], numbers_of: NumbersOf) -> dict[int, Sequence[Any]]:
    return {step[3]: numbers_of(entry)[start:] for step, (*_, entry, start) in zip(steps, twins, strict=True)}
