"""The structure of a batch of pending work, apart from its data."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.devices import device
from facade.runtime.sites import Site
from facade.runtime.values import Spec

Step = tuple[Call, Sequence[int], Sequence[int], int, int]
"""A call, the slots of its operands and of its results, and where its numbers are: an entry, and a position in it."""
NumberPlaces = dict[np.dtype[Any], list[tuple[int, int]]]
"""For each dtype, the entry and the position of each Python number that is passed in it."""
NumbersOf = Callable[[int], Sequence[Any]]
"""Gives the Python numbers that a call's slot has this time."""


def places_of_numbers(steps: Iterable[Step]) -> NumberPlaces:
    places: NumberPlaces = {}
    for call, _, _, entry, start in steps:
        for position, dtype in enumerate(call.numbers, start):
            places.setdefault(dtype, []).append((entry, position))
    return places


def origins_of(writes: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Given (new, old) writes in the order that they happen, the array that each one's chain began with."""
    origins: dict[int, int] = {}
    for new, old in writes:
        origins[new] = origins.get(old, old)
    return origins


@dataclass(eq=False)
class Schedule:
    """The calls that must run, in order. Routines are spelt out, with further slots for their inner values."""

    steps: list[Step]
    replaced: dict[int, int]
    """For each slot that was written in place, the slot whose place it took."""
    last_uses: list[list[int]]
    """For each step, the slots that are not needed after it."""
    size: int
    runs: int = 0
    """How often it has been run on NumPy, for as long as it is remembered."""

    def __post_init__(self) -> None:
        self.calls: list[Call] = [step[0] for step in self.steps]

    def elements(self) -> int:
        """How many there are in all its calls' results."""
        return sum(spec.numel for call, *_ in self.steps for spec in call.results)

    def suits_host(self) -> bool:
        """Whether NumPy can run all its calls quickly."""
        return all(call.suits_host for call in set(self.calls))

    def origins(self) -> dict[int, int]:
        """For each slot that was written in place, in order, the slot that its chain of writes began with."""
        written = (new for _, _, results, _, _ in self.steps for new in results if new in self.replaced)
        return origins_of((new, self.replaced[new]) for new in written)


class Graph(NamedTuple):
    """Everything that decides which program runs, and so the key of the program cache.

    Each value has a numbered slot. Its instruction is a `Spec` for an input, `(call or routine, *operand slots)`
    for a first result, and None for each further result.
    """

    instructions: tuple[Any, ...]
    wanted: bytes
    """For each slot, whether it is a result that something still refers to."""
    writes: tuple[tuple[int, int], ...]
    """The (new, old) slots of each in-place write, other than those inside routines."""
    donated: tuple[int, ...]
    """The overwritten slots that nothing else can reach."""
    device: device | None

    def outputs(self) -> list[int]:
        return list(itertools.compress(itertools.count(), self.wanted))

    def spare_inputs(self) -> set[int]:
        """The inputs whose buffers a program may use up."""
        return {slot for slot in self.donated if type(self.instructions[slot]) is Spec}

    def schedule(self) -> Schedule:
        """Drop the calls whose results nobody wants. One that can fail always runs."""
        if len(self.instructions) > _SHORT:
            return self._schedule()
        return _schedules.get(self) or _remember(self, self._schedule())

    def _schedule(self) -> Schedule:
        steps, replaced, size = self.spelt_out()
        needed = bytearray(self.wanted.ljust(size, b"\0"))
        kept, last_uses = [], []
        for step in reversed(steps):
            call, sources, results, _, _ = step
            if not (needed[results[0]] or call.checks or any(map(needed.__getitem__, results))):
                continue
            for result in results:
                if result in replaced:  # The old value stands in if the write fails.
                    sources = (*sources, replaced[result])
            last = []
            for source in sources:
                if not needed[source]:
                    needed[source] = True
                    last.append(source)
            kept.append(step)
            last_uses.append(last)
        return Schedule(kept[::-1], replaced, last_uses[::-1], size)

    def spelt_out(self) -> tuple[list[Step], dict[int, int], int]:
        """Every call, the writes, and the number of slots."""
        steps: list[Step] = []
        replaced = dict(self.writes)
        spare = itertools.count(len(self.instructions))
        for slot, instruction in enumerate(self.instructions):
            if type(instruction) is not tuple:
                continue
            subject = instruction[0]
            if type(subject) is Call:
                steps.append((subject, instruction[1:], [*range(slot, slot + len(subject.results))], slot, 0))
                continue
            places = subject.places(instruction[1:], slot, spare)
            made, position = len(instruction) - 1, 0
            for call, operands in subject.piece.steps:
                results = places[made : (made := made + len(call.results))]
                steps.append((call, [*map(places.__getitem__, operands)], results, slot, position))
                position += len(call.numbers)
            replaced.update((places[new], places[old]) for new, old in subject.piece.writes)
        return steps, replaced, next(spare)


# Short graphs often repeat without being compiled, as a small model's do at each length of its input.
_SHORT = 4000
_MAX_REMEMBERED_SLOTS = 32_000
_schedules: dict[Graph, Schedule] = {}
_remembered_slots = 0
_seen_once: deque[int] = deque(maxlen=256)


def _remember(graph: Graph, schedule: Schedule) -> Schedule:
    """One with a routine must come twice. Keeping every step of a tree model would burden the garbage collector."""
    global _remembered_slots
    if schedule.size > len(graph.instructions) and (key := hash(graph)) not in _seen_once:
        _seen_once.append(key)
        return schedule
    _schedules[graph] = schedule
    _remembered_slots += schedule.size
    while _remembered_slots > _MAX_REMEMBERED_SLOTS and _schedules:
        _remembered_slots -= _schedules.pop(next(iter(_schedules))).size
    return schedule


def failed_check(call: Call, flags: Any, slot: int, sites: Mapping[int, Site]) -> Failure | None:
    """The first of a call's checks that does not hold, given their flat (holds, detail) pairs."""
    for number in range(call.checks):
        if not flags[2 * number]:
            check = call.conditions[number]
            message = check.message.replace("{}", str(int(flags[2 * number + 1])))
            return Failure(check.error, f"{call.name}: {message} (called at {sites[slot]})")
    return None
