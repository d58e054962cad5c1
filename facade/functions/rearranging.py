"""Copies with the elements repeated, reversed or rotated."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import METHOD, composite, op
from facade.core.kernels import Array, Offset, Raw, Shape, as_shape, require, wrap_dim, wrap_dims
from facade.core.promotion import COMMON
from facade.core.tensor import Tensor, wrap
from facade.functions.gathering import check_index_dtype, index_select
from facade.functions.shapes import flatten, given_sizes, transpose
from facade.functions.tangents import transpose_of, with_tangents
from facade.runtime.recording import read_for_a_shape
from facade.runtime.values import from_host


# The gradient of a repetition is a sum, so COMMON has it computed in more than half precision.
@op(promote=COMMON, linear=True)
def _repeat(input: Array, repeats: Shape) -> Array:
    if len(repeats) < input.ndim or min(repeats, default=0) < 0:
        raise RuntimeError(
            f"needs a count of at least 0 for each of the {input.ndim} dimensions, but got {list(repeats)}"
        )
    shape = (1,) * (len(repeats) - input.ndim) + input.shape
    pairs = list(zip(repeats, shape, strict=True))
    copies = lax.broadcast_in_dim(
        input.reshape(shape), [n for pair in pairs for n in pair], range(1, 2 * len(pairs), 2)
    )
    return copies.reshape([count * size for count, size in pairs])


@composite(at=METHOD)
def repeat(self: Tensor, *counts: Any, repeats: Sequence[int] | None = None) -> Tensor:
    """Tile this tensor the given number of times along each dimension."""
    return _repeat(self, given_sizes(counts, repeats))


@composite()
def tile(input: Tensor, *counts: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Like `Tensor.repeat`, but counts may be left out for the first dimensions."""
    repeats = given_sizes(counts, dims)
    return _repeat(input, (1,) * (input.ndim - len(repeats)) + repeats)


@op(promote=COMMON, linear=True, node="ViewBackward0")
def _repeat_each(input: Array, count: int, dim: int) -> Array:
    before, size, after = input.shape[:dim], input.shape[dim], input.shape[dim + 1 :]
    copies = jnp.broadcast_to(jnp.expand_dims(input, dim + 1), (*before, size, count, *after))
    return copies.reshape(*before, size * count, *after)


@op(differentiable=False)
def _repeated_positions(repeats: Raw, total: int) -> Array:
    require(repeats >= 0, RuntimeError, "repeats can not be negative")
    require(
        repeats.sum() == total, RuntimeError, f"the repeats add up to {{}}, but output_size is {total}", repeats.sum()
    )
    ends = jnp.zeros(total + 1, repeats.dtype).at[jnp.cumsum(repeats)].add(1)
    return jnp.cumsum(ends[:total], dtype=repeats.dtype)


def _positions_for(repeats: Tensor, output_size: int | None) -> Tensor:
    """Each position, as often as `repeats` says. Unless the result's size is given, this reads `repeats`."""
    if repeats.ndim != 1:
        raise RuntimeError(f"repeat_interleave: repeats must be a vector, but it has {repeats.ndim} dimensions")
    check_index_dtype(repeats.dtype._numpy)
    if output_size is not None:
        return _repeated_positions(repeats, output_size)
    counts = read_for_a_shape(repeats._value())
    if (counts < 0).any():
        raise RuntimeError("repeat_interleave: repeats can not be negative")
    return wrap(from_host(np.arange(len(counts), dtype=counts.dtype).repeat(counts), repeats._spec.device))


@composite()
def repeat_interleave(
    input: Tensor, repeats: Tensor | int | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each slice in its place, or each element if there is no `dim`. Given only counts, repeat their positions.

    Counts in a tensor decide the result's shape, so they are read at once unless `output_size` gives their sum.
    """
    if repeats is None:
        return _positions_for(input, output_size)
    if dim is None:
        input, dim = flatten(input), 0
    size = input.size(dim)
    if isinstance(repeats, Tensor):
        if repeats.shape not in ((), (1,), (size,)):
            raise RuntimeError(f"repeat_interleave: repeats must have size 1 or {size}, not {list(repeats.shape)}")
        return index_select(input, dim, _positions_for(repeats.expand(size), output_size))
    count = operator.index(repeats)
    if count < 0:
        raise RuntimeError("repeat_interleave: repeats can not be negative")
    if output_size not in (None, size * count):
        raise RuntimeError(f"repeat_interleave: the repeats add up to {size * count}, but output_size is {output_size}")
    return _repeat_each(input, count, wrap_dim(dim, input.ndim))


@op(linear=True)
def _flip(input: Array, dims: Shape) -> Array:
    return lax.rev(input, wrap_dims(dims, input.ndim)) if dims else input


@composite()
def flip(input: Tensor, *axes: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Reverse the given dimensions."""
    return _flip(input, given_sizes(axes, dims))


@composite()
def flipud(input: Tensor) -> Tensor:
    """Reverse the order of the rows."""
    if input.ndim < 1:
        raise RuntimeError("flipud needs a tensor with at least 1 dimension")
    return _flip(input, (0,))


@composite()
def fliplr(input: Tensor) -> Tensor:
    """Reverse the order of the columns."""
    if input.ndim < 2:
        raise RuntimeError("fliplr needs a tensor with at least 2 dimensions")
    return _flip(input, (1,))


@composite(at=METHOD)
def __reversed__(self: Tensor) -> Tensor:
    return _flip(self, (0,)) if self.ndim else self


def _shifted(input: Array, shift: Array, axis: int, back: bool = False) -> Array:
    size, twice = input.shape[axis], jnp.concatenate([input, input], axis)
    return lax.dynamic_slice_in_dim(twice, (shift if back else -shift) % size, size, axis, allow_negative_indices=False)


@op(linear=True)
def _roll(input: Array, shifts: Sequence[Offset], dims: Shape) -> Array:
    if not shifts or len(shifts) != (len(dims) or 1):
        raise RuntimeError(f"needs one shift for each dimension, but got {len(shifts)} for {len(dims)}")
    if input.size == 0:
        return input
    if dims and input.ndim == 0:
        raise IndexError("a dimension was given, but the tensor has none")
    result = input if dims else input.ravel()
    for shift, dim in zip(shifts, dims or (0,), strict=True):
        shifted = partial(_shifted, axis=wrap_dim(dim, result.ndim))
        result = with_tangents(transpose_of(partial(shifted, back=True)), None)(shifted)(result, shift)
    return result.reshape(input.shape)


@composite()
def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """Shift the elements along dimensions, or as one vector. Those that leave at one end come back at the other."""
    return _roll(input, as_shape((shifts,)), () if dims is None else as_shape((dims,)))


@composite()
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Rotate by `k` quarter turns, from the first of two dimensions towards the second."""
    ndim, dims = input.ndim, as_shape((dims,))
    if len(dims) != 2 or not all(-ndim <= dim < ndim for dim in dims) or dims[0] % ndim == dims[1] % ndim:
        raise RuntimeError(f"rot90 needs two different dimensions of a tensor that has {ndim}, but got {list(dims)}")
    flipped = _flip(input, [(), dims[1:], dims, dims[:1]][k % 4])
    return transpose(flipped, *dims) if k % 2 else flipped
