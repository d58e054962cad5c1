"""Lets the turns of a Python loop, or a model's layers, share their machine code.

XLA compiles equal loops once, but two that read an array at different offsets are not equal. That goes for the slices
of a sequence, and for the Python numbers, which all come in one vector. So here such an offset becomes an operand.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import jax
import numpy as np
from jax import lax

from facade.runtime.listings import Listing, Step, Variable
from facade.runtime.values import Shape

_MIN_PLACES = 8
_OFFSET = jax.ShapeDtypeStruct((), np.uint32)


class _Part(NamedTuple):
    """A block that a step cuts from an array."""

    whole: Variable
    block: Variable
    corner: tuple[int, ...]

    @property
    def kind(self) -> tuple[Shape, Shape, np.dtype]:
        return self.whole.shape, self.block.shape, self.block.dtype


def _parts(step: Step) -> Iterator[_Part]:
    if step.name == "slice" and set(step.params["strides"] or [1]) == {1}:
        yield _Part(step.operands[0], step.results[0], step.params["start_indices"])
    elif step.name == "split":
        (whole,), axis = step.operands, step.params["axis"]
        for block, start in zip(step.results, accumulate(step.params["sizes"], initial=0), strict=False):
            yield _Part(whole, block, tuple(start * (each == axis) for each in range(len(whole.shape))))


def _spelt_out(step: Step) -> list[Step]:
    """A long `unstack` as a `split`, whose blocks then lose their axis."""
    if step.name != "unstack" or len(step.results) < _MIN_PLACES:
        return [step]
    (whole,), axis = step.operands, step.params["axis"]
    shape = (*whole.shape[:axis], 1, *whole.shape[axis + 1 :])
    blocks = tuple(Variable(jax.ShapeDtypeStruct(shape, whole.dtype)) for _ in step.results)
    split = Step(lax.split_p, {"sizes": (1,) * len(blocks), "axis": axis}, (whole,), blocks, step.scope)
    pairs = zip(blocks, step.results, strict=True)
    return [split, *(Step(lax.squeeze_p, {"dimensions": (axis,)}, (a,), (b,), step.scope) for a, b in pairs)]


def with_hidden_offsets(listing: Listing) -> Listing:
    given = [each for step in listing.steps for each in _spelt_out(step)]
    places = {(part.kind, part.corner) for step in given for part in _parts(step)}
    counts = Counter(kind for kind, _ in places)
    steps: list[Step] = []
    hidden: dict[int, Variable] = {}

    def is_one_of_many(part: _Part) -> bool:
        """Blocks that must overlap are a window's. One loop reads them all, and gains by seeing how they lie."""
        count = counts[part.kind]
        return count >= _MIN_PLACES and 0 < count * part.block.size <= part.whole.size

    def offset(start: int, is_cut: bool) -> Variable:
        known = Variable(_OFFSET, np.array(start, _OFFSET.dtype))
        if is_cut and start not in hidden:
            hidden[start] = Variable(_OFFSET)
            steps.append(Step(lax.optimization_barrier_p, {}, (known,), (hidden[start],), ""))
        return hidden[start] if is_cut else known

    for step in given:
        if not any(map(is_one_of_many, _parts(step))):
            steps.append(step)
            continue
        for whole, block, corner in _parts(step):
            starts = [offset(start, block.shape[axis] < whole.shape[axis]) for axis, start in enumerate(corner)]
            params = {"slice_sizes": block.shape}
            steps.append(Step(lax.dynamic_slice_p, params, (whole, *starts), (block,), step.scope))
    return listing._replace(steps=steps)
