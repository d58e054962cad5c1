"""Finds the turns of a Python loop in a graph that has no program, and compiles one turn to serve them all.

A simulation or a sampler may record thousands of turns before anything is read. The whole would take minutes to
compile, and one call at a time it writes out every intermediate array.
"""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple
from weakref import WeakSet

from jax import Array

from facade.runtime import devices, dtypes, estimates
from facade.runtime.calls import Call
from facade.runtime.graphs import Graph, NumberPlaces, Schedule, Step, places_of_numbers
from facade.runtime.routines import Piece
from facade.runtime.values import spec_of

FEWEST_TURNS = 4
FEWEST_CALLS = 32
MAX_BODIES = 64
# If the calls make fewer, on average, looking for the turns would take about as long as running them.
LEAST_ELEMENTS = 8192
# NumPy gets through a turn that makes fewer in the time that a launch and the wait for it take.
LEAST_ELEMENTS_IN_A_TURN = 1 << 19


class Turn(NamedTuple):
    """Neighbouring steps of a schedule, as one call."""

    call: Call
    length: int
    operands: list[int]
    results: list[int]
    numbers: NumberPlaces
    spent: list[int]


@dataclass(eq=False)
class _Body:
    piece: Piece
    turns: int = 0
    call: Call | None = None


_bodies: OrderedDict[Piece, _Body] = OrderedDict()
# The calls that turns have begun with. Keeping to them finds the same turns wherever a cut has fallen.
_openers: WeakSet[Call] = WeakSet()


def find(graph: Graph, schedule: Schedule) -> dict[int, Turn]:
    """The turns that are worth a program, by the place of their first step."""
    if len(schedule.steps) < FEWEST_CALLS or not (starts := _starts(schedule.calls)):
        return {}
    needed = {*graph.outputs(), *chain.from_iterable(schedule.last_uses)}
    found = {}
    for start, stop in pairwise(starts):
        steps, spent = schedule.steps[start:stop], [*chain.from_iterable(schedule.last_uses[start:stop])]
        needed.difference_update(spent)
        results = [slot for step in steps for slot in step[2] if slot in needed]
        piece, operands = cut_out(steps, results, {})
        body = _bodies[piece] = _bodies.pop(piece, _Body(piece))
        body.turns += 1
        found[start] = body, steps, operands, results, spent
    while len(_bodies) > MAX_BODIES:
        _bodies.popitem(last=False)

    for body in dict.fromkeys(body for body, *_ in found.values()):
        if body.call is None and _repays(body.piece, body.turns):
            body.call = as_one_call(body.piece, "a turn of a loop")
    return {
        start: Turn(body.call, len(steps), operands, results, places_of_numbers(steps), spent)
        for start, (body, steps, operands, results, spent) in found.items()
        if body.call is not None
    }


def _starts(calls: list[Call]) -> list[int]:
    """The places of a call that comes once in each turn: the first of the rarest that recur through half the work."""
    counts, least = Counter(calls), LEAST_ELEMENTS * len(calls)
    if sum(call.results[0].numel * count for call, count in counts.items()) < least:
        return []
    if sum(call.elements_made * count for call, count in counts.items() if count >= FEWEST_TURNS) <= least:
        return []
    last = {call: place for place, call in enumerate(calls)}
    first = {call: place for place, call in reversed([*enumerate(calls)])}
    recurring = [c for c in counts if counts[c] >= FEWEST_TURNS and 2 * (last[c] - first[c]) >= len(calls)]
    fewest = min(map(counts.__getitem__, recurring), default=0)
    made = sum(call.elements_made * counts[call] for call in recurring)
    if made <= max(least, LEAST_ELEMENTS_IN_A_TURN * fewest):
        return []
    rarest = [call for call in recurring if counts[call] <= fewest + 1]  # The first or last turn may be incomplete.
    opener = next(filter(_openers.__contains__, rarest), rarest[0])
    _openers.add(opener)
    return [place for place, call in enumerate(calls) if call is opener]


def cut_out(steps: list[Step], results: list[int], replaced: Mapping[int, int]) -> tuple[Piece, list[int]]:
    """The steps as a piece, with the writes that are among `replaced`, and the slots of its inputs."""
    made = {slot: spec for call, _, slots, _, _ in steps for slot, spec in zip(slots, call.results, strict=True)}
    writes = [(new, replaced[new]) for new in made if new in replaced]
    used = (pair for call, operands, *_ in steps for pair in zip(operands, call.operands, strict=True))
    inputs = {slot: spec for slot, spec in chain(used, ((old, made[new]) for new, old in writes)) if slot not in made}
    number_of = {slot: number for number, slot in enumerate(chain(inputs, made))}.__getitem__
    wiring = tuple((call, tuple(map(number_of, operands))) for call, operands, *_ in steps)
    numbered = tuple((number_of(new), number_of(old)) for new, old in writes)
    return Piece(tuple(inputs.values()), wiring, tuple(map(number_of, results)), numbered), [*inputs]


def _repays(piece: Piece, turns: int) -> bool:
    calls = [call for call, _ in piece.steps]
    if len(calls) < 2 or not estimates.has_cost_a_compilation(calls, turns):
        return False
    specs = piece.specs()
    # A turn is given nothing to overwrite, so it would copy a large array of which NumPy replaces only a row.
    copies_much = sum(specs[number].numel for number in piece.outputs) > sum(call.elements_made for call in calls)
    return not (copies_much or any(call.may_raise for call in calls))


def as_one_call(piece: Piece, name: str) -> Call:
    """It takes the piece's inputs, and then its numbers as one vector for each dtype."""
    types, count = piece.number_types(), len(piece.inputs)
    lengths = Counter(types)

    def turn(*arrays: Array) -> list[Array]:
        vectors = dict(zip(lengths, map(iter, arrays[count:]), strict=True))
        return piece(*arrays[:count], *(next(vectors[dtype]) for dtype in types))

    specs = [spec_of((length,), dtypes.from_numpy(dtype)) for dtype, length in lengths.items()]
    device = devices.widest(call.device for call, _ in piece.steps)
    call = Call(name, turn, [*piece.inputs, *specs], (), device)
    _ = call.on_xla  # So that a failure to compile comes once, and not at each turn.
    return call


def forget() -> None:
    """Forget every loop, as in a new process."""
    _bodies.clear()
    _openers.clear()
