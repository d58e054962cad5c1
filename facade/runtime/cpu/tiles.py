"""Finds the broadcasts that a reshape lays side by side in a row, as `(x + bias).flatten(1)` does with the bias.

XLA fuses them into the loop along that row, which then takes the remainder of each index. If the divisor is a power of
two, the loop is not vectorised, and an elementary function in it takes about four times as long. The functions of
`elementary` lose by any divisor. Plain arithmetic loses less than a further array would cost, unless that is smaller.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from facade.runtime.cpu import elementary
from facade.runtime.cpu.storing import ELEMENTWISE, SMALL, TRANSCENDENTAL
from facade.runtime.listings import Listing, Step, Variable

_IN_ORDER = ELEMENTWISE | {"broadcast_in_dim", "reshape", "squeeze"}


class _Tile(NamedTuple):
    source: Variable
    """What the reshape was given."""
    period: int


class _Loop(NamedTuple):
    """What a loop takes in to compute some variable."""

    periods: frozenset[int] = frozenset()
    """Those of the broadcasts that repeat whole rows."""
    tiles: frozenset[_Tile] = frozenset()
    has_a_function: bool = False
    """Whether it has a transcendental one since the last reshape."""

    def joined(self, other: _Loop) -> _Loop:
        has_a_function = self.has_a_function or other.has_a_function
        return _Loop(self.periods | other.periods, self.tiles | other.tiles, has_a_function)

    def reshaped(self, step: Step) -> _Loop:
        row = next((size for size in reversed(step.results[0].shape) if size > 1), 1)
        within = {period for period in self.periods if period < row}
        return _Loop(self.periods - within, self.tiles | {_Tile(step.operands[0], period) for period in within})


def _periods(step: Step) -> Iterator[int]:
    """After how many elements of its result the step starts to read a broadcast operand again."""
    shape = step.results[0].shape
    for operand in step.operands:
        if 1 < operand.size < step.results[0].size:
            axes = step.params.get("broadcast_dimensions", range(len(shape)))
            varying = {axis for axis, size in zip(axes, operand.shape, strict=True) if size > 1}
            repeated = (axis for axis in range(max(varying)) if axis not in varying and shape[axis] > 1)
            yield from (math.prod(shape[axis + 1 :]) for axis in repeated)


def sources_to_store(listing: Listing, stored: set[Variable]) -> set[Variable]:
    """The arrays to write to memory before their reshapes, given those that are `stored` anyway."""
    loops: dict[Variable, _Loop] = {}
    slow: set[_Tile] = set()
    for step in listing.steps:
        if step.name not in _IN_ORDER or (result := step.results[0]).size < SMALL:
            continue
        loop = _Loop(frozenset(_periods(step)), has_a_function=step.name in TRANSCENDENTAL)
        for earlier in (operand for operand in step.operands if operand in loops):
            if earlier.size < result.size:
                slow |= loops[earlier].tiles
            else:
                loop = loop.joined(loops[earlier])
        if step.name == "reshape":
            loop = loop.reshaped(step)
        if loop.has_a_function:
            slow.update(tile for tile in loop.tiles if tile.period.bit_count() == 1 or elementary.replaces(step))
        if result not in stored:
            loops[result] = loop
    return {tile.source for tile in slow}
