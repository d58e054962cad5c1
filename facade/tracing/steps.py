"""Replays a whole training step. It is recorded as one routine, or if it is short, launched directly."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from facade.runtime.recording import duplicate, record_routine
from facade.runtime.resident import Resident, ResidentProgram, can_be_resident
from facade.runtime.routines import routine_of
from facade.runtime.values import Value
from facade.tracing.lifting import Lift

_resident_program = lru_cache(maxsize=64)(ResidentProgram)


class Step:
    """A lift that needs no gradient, as a routine. Each replay gives values for the `placeholders`."""

    def __init__(self, lift: Lift, placeholders: Sequence[Value]) -> None:
        given = set(placeholders)
        self._constants = [source for source in lift.sources if source not in given]
        places = {value: place for place, value in enumerate((*placeholders, *self._constants))}
        self._operands = [places[source] for source in lift.sources]

        # An output may be an input, unchanged, and that is no result of the routine.
        piece, inputs = lift.piece, range(len(lift.sources))
        # The trace that creates an optimizer's state lists it in another order than the next, which must not recompile.
        made = tuple(sorted(number for number in piece.outputs if number not in inputs))
        self._routine = routine_of(piece._replace(outputs=made))
        self._overwritten_constants = [n for n in self._routine.overwritten if lift.sources[n] not in given]
        numbers = {number: place for place, number in enumerate((*made, *inputs))}
        self._outputs = [numbers[piece.outputs[position]] for position in lift.positions]

        self.resident: Resident | None = None
        """What launches the step directly, if it is short."""
        if can_be_resident(self._routine.piece):
            program = _resident_program(self._routine.piece)
            self.resident = Resident(program)
            self._held, self._passed = ([self._operands[n] for n in part] for part in (program.held, program.passed))
            numbers = {number: place for place, number in enumerate(program.piece.outputs)}
            numbers |= {number: len(made) + place for number, place in enumerate(self._operands)}
            self._resident_outputs = [numbers[piece.outputs[position]] for position in lift.positions]

    @staticmethod
    def suits(lift: Lift) -> bool:
        return not lift.exits and max(lift.piece.outputs, default=-1) >= len(lift.sources)

    def start(self, values: list[Value], numbers: list[Any], applies: Callable[[], bool]) -> list[Value] | None:
        """What `record` gives, being computed, if the step is short and nothing stands in the way."""
        values = values + self._constants
        held, passed = [*map(values.__getitem__, self._held)], [*map(values.__getitem__, self._passed)]
        results = self.resident and self.resident.start(held, passed, numbers, applies)
        return [*map((results + values).__getitem__, self._resident_outputs)] if results else None

    def record(self, values: list[Value], numbers: list[Any]) -> list[Value]:
        """Give the value of each of the lift's outputs. The writes among them are noted too."""
        operands = [*map((values + self._constants).__getitem__, self._operands)]
        # The trace holds its constants. An optimizer's new state must be donated, as its state is at later steps.
        for number in self._overwritten_constants:
            operands[number] = duplicate(operands[number])
        results = record_routine(self._routine, operands, tuple(numbers)) + operands
        return [*map(results.__getitem__, self._outputs)]
