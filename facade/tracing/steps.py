"""Replays a whole training step. It runs as the very program that it would be untraced, less the recording."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from facade.runtime.recording import record_routine
from facade.runtime.routines import routine_of
from facade.runtime.values import Value
from facade.tracing.lifting import Lift


class Step:
    """A lift that needs no gradient, as a routine. Each replay gives values for the `placeholders`."""

    def __init__(self, lift: Lift, placeholders: Sequence[Value]) -> None:
        given = set(placeholders)
        self._constants = [source for source in lift.sources if source not in given]
        places = {value: place for place, value in enumerate((*placeholders, *self._constants))}
        self._operands = [places[source] for source in lift.sources]

        # An output may be an input, unchanged, and that is no result of the routine.
        piece, inputs = lift.piece, range(len(lift.sources))
        made = tuple(number for number in piece.outputs if number not in inputs)
        self._routine = routine_of(piece._replace(outputs=made))
        numbers = {number: place for place, number in enumerate((*made, *inputs))}
        self._outputs = [numbers[piece.outputs[position]] for position in lift.positions]

    @staticmethod
    def suits(lift: Lift) -> bool:
        return not lift.exits and max(lift.piece.outputs, default=-1) >= len(lift.sources)

    def record(self, values: list[Value], numbers: list[Any]) -> list[Value]:
        """Give the value of each of the lift's outputs. The writes among them are noted too."""
        operands = [*map((values + self._constants).__getitem__, self._operands)]
        results = record_routine(self._routine, operands, tuple(numbers)) + operands
        return [*map(results.__getitem__, self._outputs)]
