"""Lets the turns of a Python loop, or a model's layers, share their machine code.

XLA compiles equal loops once, but two that read an array at different offsets are not equal. That goes for the slices
of a sequence, and for the Python numbers, which all come in one vector. So here such an offset becomes an operand.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import jax
import numpy as np
from jax import lax

from facade.runtime.listings import Listing, Step, Variable

_MANY = 8
_OFFSET = jax.ShapeDtypeStruct((), np.uint32)

Corner = tuple[int, ...]


def _parts(step: Step) -> Iterator[tuple[Variable, Corner]]:
    """The blocks that a step cuts from its operand, and where each begins."""
    if step.name == "slice" and set(step.params["strides"] or [1]) == {1}:
        yield step.results[0], step.params["start_indices"]
    elif step.name == "split":
        axis, rank = step.params["axis"], len(step.operands[0].shape)
        for result, start in zip(step.results, accumulate(step.params["sizes"], initial=0), strict=False):
            yield result, tuple(int(start) * (each == axis) for each in range(rank))


def with_hidden_offsets(listing: Listing) -> Listing:
    def kind(step: Step, part: Variable) -> Any:
        return step.operands[0].shape, part.shape, part.dtype

    places = {(kind(step, part), corner) for step in listing.steps for part, corner in _parts(step) if part.size}
    counts = Counter(each for each, _ in places)
    steps: list[Step] = []
    offsets: dict[tuple[int, bool], Variable] = {}

    def offset(start: int, hidden: bool) -> Variable:
        if (start, hidden) not in offsets:
            known = Variable(_OFFSET, np.array(start, np.uint32))
            offsets[start, hidden] = Variable(_OFFSET) if hidden else known
            if hidden:
                steps.append(Step(lax.optimization_barrier_p, {}, (known,), (offsets[start, hidden],), ""))
        return offsets[start, hidden]

    for step in listing.steps:
        parts = [*_parts(step)]
        if not any(counts[kind(step, part)] >= _MANY for part, _ in parts):
            steps.append(step)
            continue
        (whole,) = step.operands
        for part, corner in parts:
            starts = [offset(*pair) for pair in zip(corner, map(int.__lt__, part.shape, whole.shape), strict=True)]
            steps.append(Step(lax.dynamic_slice_p, {"slice_sizes": part.shape}, (whole, *starts), (part,), step.scope))
    return listing._replace(steps=steps)
