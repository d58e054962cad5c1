"""Reading the elements at positions that a tensor gives. A position out of range is an error, never clamped."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
from jax import lax

from facade.core.declare import TOP, composite, op
from facade.core.kernels import (
    Array,
    BadType,
    BadValue,
    DType,
    Raw,
    Shape,
    as_shape,
    broadcast_shapes,
    require_in_range,
    wrap_dim,
)
from facade.core.promotion import COMMON
from facade.core.tensor import Tensor
from facade.functions.operands import into_same_dtype
from facade.functions.tangents import picked


def check_index_dtype(dtype: DType, allow_int32: bool = True, error: type[Exception] = RuntimeError) -> None:
    if dtype != jnp.int64 and not (allow_int32 and dtype == jnp.int32):
        raise error(f"expected dtype {'int32 or ' * allow_int32}int64 for the index, but got {dtype}")


def in_range(index: Array, size: int, dim: int, negative: bool = False, error: type[Exception] = IndexError) -> Array:
    """The checked positions in a dimension, as int64 counted from the front. `negative` ones count from the end."""
    if size == 0 and index.size:
        raise error(f"an index is out of bounds for dimension {dim} with size 0")
    message = f"index {{}} is out of bounds for dimension {dim} with size {size}"
    require_in_range(index, -size * negative, size, message, error)
    index = index.astype(jnp.int64)
    return jnp.where(index < 0, index + size, index) if negative else index


def take_rows(input: Array, positions: Array, axis: int = 0) -> Array:
    """`jnp.take` for positions that have been checked."""
    if positions.size == 0:
        return jnp.zeros((*input.shape[:axis], *positions.shape, *input.shape[axis + 1 :]), input.dtype)
    return picked(partial(jnp.take, axis=axis, mode="clip"), input, positions)


def check_index_shape(index: Array, other: Array, name: str, dim: int | None) -> None:
    """The index of a gather or scatter has the rank of its partner, and is no larger, except along `dim`."""
    if index.ndim != other.ndim:
        raise RuntimeError(f"the index must have as many dimensions as {name}, but has {index.ndim} for {other.ndim}")
    if any(n > m for axis, (n, m) in enumerate(zip(index.shape, other.shape, strict=True)) if axis != dim):
        apart = "" if dim is None else f" apart from dimension {dim}"
        raise RuntimeError(f"the index {list(index.shape)} must be no larger than {name} {list(other.shape)}{apart}")


# Promotion makes the gradient of a half-precision tensor add up in float32.
@op(promote=COMMON, linear=True)
def _gather(input: Array, dim: int, index: Raw) -> Array:
    dim = wrap_dim(dim, input.ndim)
    if index.size == 0:
        return jnp.zeros(index.shape, input.dtype)
    check_index_dtype(index.dtype)
    source, positions = jnp.atleast_1d(input, index)
    check_index_shape(positions, source, "the input", dim)
    positions = in_range(positions, source.shape[dim], dim, error=RuntimeError)
    corner = [source.shape[dim] if axis == dim else size for axis, size in enumerate(positions.shape)]
    source = lax.slice(source, [0] * source.ndim, corner)
    return jnp.take_along_axis(source, positions, dim, mode="clip").reshape(index.shape)


@composite()
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None) -> Tensor:
    """For each element of `index`, the element of `input` in the same place, but at that position along `dim`."""
    if sparse_grad:
        raise NotImplementedError("gather: facade has no sparse tensors, so sparse_grad must be False")
    return into_same_dtype("gather", _gather(input, dim, index), out)


def slice_positions(input: Array, dim: int, index: Array, negative: bool = False) -> Array:
    """The checked vector of positions that the `index_*` operators take."""
    if index.ndim > 1:
        raise IndexError(f"the index must be a vector, but it has {index.ndim} dimensions")
    return in_range(index.ravel(), input.shape[dim] if input.ndim else 1, dim, negative)


@op(linear=True)
def index_select(input: Array, dim: int, index: Raw) -> Array:
    """The slices at the given positions along `dim`."""
    dim = wrap_dim(dim, input.ndim)
    check_index_dtype(index.dtype)
    positions = slice_positions(input, dim, index)
    if input.ndim == 0 and index.size != 1:
        raise RuntimeError(f"an index into a 0-dim tensor must have 1 element, not {index.size}")
    return take_rows(input, positions, dim) if input.ndim else input


@op(linear=True)
def take(input: Array, index: Raw) -> Array:
    """The elements at the given positions of the flattened tensor."""
    check_index_dtype(index.dtype, allow_int32=False)
    return take_rows(input.ravel(), in_range(index, input.size, 0, negative=True))


@op(promote=COMMON, linear=True, node="GatherBackward0")
def take_along_dim(input: Array, indices: Raw, dim: int | None = None) -> Array:
    """Like `gather`, but the other dimensions broadcast. Without `dim`, both tensors are flattened."""
    check_index_dtype(indices.dtype, allow_int32=False)
    if dim is None:
        return take_rows(input.ravel(), in_range(indices.ravel(), input.size, 0, error=RuntimeError))
    if input.ndim != indices.ndim:
        raise RuntimeError(f"the input has {input.ndim} dimensions, but the indices have {indices.ndim}")
    dim = wrap_dim(dim, input.ndim)
    if input.ndim == 0:
        raise IndexError("a dimension was given, but the tensor has none")
    shape = broadcast_shapes((*input.shape[:dim], 1, *input.shape[dim + 1 :]), indices.shape)
    if 0 in shape:
        return jnp.zeros(shape, input.dtype)
    positions = in_range(indices, input.shape[dim], dim, negative=True, error=RuntimeError)
    return jnp.take_along_axis(input, positions, dim, mode="clip")


@op()
def _unravel_index(indices: Raw, shape: Shape) -> tuple[Array, ...]:
    if not jnp.issubdtype(indices.dtype, jnp.integer):
        raise BadType(f"the indices must be integers, not {indices.dtype}")
    if min(shape, default=0) < 0:
        raise BadValue(f"the shape cannot have negative sizes, but got {list(shape)}")
    positions = in_range(indices, math.prod(shape), 0, negative=True)
    return tuple(positions // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))


@composite(at=TOP)
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Turn positions in a flattened tensor of this shape into one tensor of positions for each dimension."""
    return _unravel_index(indices, as_shape((shape,)))
