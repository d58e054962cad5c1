"""Replays a whole training step. It runs as the very program that it would be untraced, less the recording."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from facade.runtime.recording import record_routine
from facade.runtime.routines import Piece, routine_of
from facade.runtime.values import Value


class Step:
    """`positions` gives the piece's output for each value that is asked for. Some may be its inputs, unchanged."""

    def __init__(self, piece: Piece, positions: Sequence[int]) -> None:
        count = len(piece.inputs)
        made = tuple(number for number in piece.outputs if number >= count)
        self._routine = routine_of(piece._replace(outputs=made))
        places = {number: place for place, number in enumerate((*made, *range(count)))}
        self._places = [places[piece.outputs[position]] for position in positions]

    def record(self, operands: list[Value], numbers: list[Any]) -> list[Value]:
        results = record_routine(self._routine, operands, tuple(numbers)) + operands
        return [*map(results.__getitem__, self._places)]
