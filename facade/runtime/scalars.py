"""How Python numbers reach a fused program: in one vector for each dtype.

A backward call takes its forward call's numbers again, and XLA cannot know that the two are equal. It would then
repeat whatever depends on them, such as a dropout's mask or an attention's weights. So a program may read such a number
from its first place only, and each launch makes sure that the second agrees.
"""

from __future__ import annotations

import marshal
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jax import Array, lax

from facade.runtime import devices, xla
from facade.runtime.cipher import draw_p
from facade.runtime.graphs import NumbersOf, Step

Use = tuple[int, int]
"""An entry, and a position among its numbers."""


def repeated_numbers(steps: Sequence[Step], numbers_of: NumbersOf) -> dict[Use, Use]:
    """For each number of a backward call whose forward call is among the steps, its use there.

    That is taken to be the only one with the same numbers and first operand. A random call's key is proof enough, and
    has to be, because a dropout's backward call does without the operand.
    """
    forward: defaultdict[Any, list[Use]] = defaultdict(list)
    repeats: dict[Use, Use] = {}
    for call, operands, _, entry, start in steps:
        if not (call.numbers and operands):
            continue
        kind = call.maker(), call.numbers, tuple(numbers_of(entry)[start : start + len(call.numbers)])
        if not call.is_backward:
            is_random = any(equation.primitive is draw_p for equation in call.jaxpr.eqns)
            forward[kind, None if is_random else operands[0]].append((entry, start))
        elif len(found := forward[kind, operands[0]] or forward[kind, None]) == 1:
            first_entry, first = found[0]
            repeats |= {(entry, start + i): (first_entry, first + i) for i in range(len(call.numbers))}
    return repeats


class Vector:
    """Packs a program's numbers of one dtype. While they stay the same, they stay on the device."""

    def __init__(
        self, dtype: np.dtype[Any], uses: Sequence[Use], repeats: Mapping[Use, Use], place: devices.device | None
    ) -> None:
        self._dtype, self._place = dtype, place
        positions = {use: position for position, use in enumerate(uses)}
        self._firsts = np.array([positions[repeats.get(use, use)] for use in uses])
        self._text = b""
        self._array: Any = None
        self._launches = 0
        self.repeats_hold = True
        """Whether each of the latest numbers equals the one that it was taken to repeat."""

    def of(self, numbers: list[Any]) -> Any:
        text = marshal.dumps(numbers, 2)  # Unlike equality, this tells 0.0 from -0.0.
        if text != self._text:
            with np.errstate(over="ignore"):
                array = np.array(numbers, self._dtype)
            holds = array.take(self._firsts).tobytes() == array.tobytes()
            self._array, self._text, self._launches, self.repeats_hold = array, text, 0, holds
        self._launches += 1
        if self._launches == 3:
            self._array = xla.uploaded(self._array, self._place)
        return self._array

    def unpacked(self, array: Array, shares: bool) -> list[Array]:
        """Inside the program, a scalar for each use."""
        positions = self._firsts.tolist() if shares else range(array.size)
        scalars = {place: lax.index_in_dim(array, place, keepdims=False) for place in dict.fromkeys(positions)}
        return [scalars[place] for place in positions]
