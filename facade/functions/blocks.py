"""Several selections and slices of a large tensor as one view.

Taken in turn, `cache[layer, :, t]` would copy the whole layer out, and a write would copy it back.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, cast

import numpy as np
from jax import lax

from facade.core.declare import view_op
from facade.core.kernels import Array, Offset, Shape
from facade.core.layouts import Layout
from facade.core.tensor import Tensor
from facade.core.views import Step, ViewOperator, apply_view

Subscript = tuple[int | slice, ...]
Lengths = tuple[int | None, ...]
"""For each dimension, how much of it a block takes: None for all, and 0 for one position without the dimension."""


def _for_each_dim(starts: Sequence[Any], lengths: Lengths, zero: Any) -> list[Any]:
    given = iter(starts)
    return [zero if length is None else next(given) for length in lengths]


def _sizes(shape: Shape, lengths: Lengths) -> list[int]:
    return [size if n is None else 1 if n == 0 else n for size, n in zip(shape, lengths, strict=True)]


def _layout(source: Layout, shape: Shape, starts: Sequence[int], lengths: Lengths) -> Layout:
    offset = sum(
        start * stride for start, stride in zip(_for_each_dim(starts, lengths, 0), source.strides, strict=True)
    )
    strides = tuple(stride for stride, length in zip(source.strides, lengths, strict=True) if length != 0)
    return Layout(shape, strides, source.offset + offset)


def _put(input: Array, new: Array, starts: Sequence[Array], lengths: Lengths) -> Array:
    corner, block = _for_each_dim(starts, lengths, np.int64(0)), new.reshape(_sizes(input.shape, lengths))
    return lax.dynamic_update_slice(input, block, corner, allow_negative_indices=False)


@view_op(layout=_layout, put=_put, node="SliceBackward0")
def _block(input: Array, starts: Sequence[Offset], lengths: Lengths) -> Array:
    corner = _for_each_dim(starts, lengths, np.int64(0))
    block = lax.dynamic_slice(input, corner, _sizes(input.shape, lengths), allow_negative_indices=False)
    return block.squeeze([dim for dim, length in enumerate(lengths) if length == 0])


BLOCK: ViewOperator = cast(Any, _block).operator


def subscript_of_block(step: Step) -> Subscript:
    _, lengths = step.static
    pairs = zip(_for_each_dim(step.offsets, lengths, 0), lengths, strict=True)
    return tuple(slice(None) if n is None else slice(start, start + n) if n else start for start, n in pairs)


def block_of(input: Tensor, first: Subscript, second: Subscript) -> Tensor | None:
    """`input[first][second]`, for subscripts that are in range. None if that is empty or skips elements."""
    starts, lengths, later = [], list[int | None](), iter(second)
    for size, item in zip_longest(input._spec.shape, first, fillvalue=slice(None)):
        whole = range(cast(int, size))
        taken: Any = whole[item]
        if type(taken) is range:
            taken = taken[next(later, slice(None))]
        if type(taken) is int:
            starts.append(taken)
            lengths.append(0)
        elif not taken or taken.step != 1:
            return None
        elif taken == whole:
            lengths.append(None)
        else:
            starts.append(taken.start)
            lengths.append(len(taken))
    return apply_view(BLOCK, (input, *starts), (len(starts), tuple(lengths)))
