"""Sorting, and searching what is sorted. NaN sorts above every number, and equal elements keep their order."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core import loops
from facade.core.declare import TOP, composite, named_results, op
from facade.core.kernels import Array, Number, Operand, Raw, require_in_range, wrap_dim
from facade.core.promotion import COMMON, EXACT
from facade.core.tensor import Tensor
from facade.functions.operands import check_tensor, is_inexact
from facade.runtime.selection import select_p

_INT32_MAX = 2**31 - 1
# XLA unrolls a short search, so that it fuses. A long one would be slow to compile.
_MAX_UNROLLED_SIZE = 127
# With this many elements, in rows this long, finding one rank is quicker than sorting.
_MANY, _LONG_ROW = 1 << 15, 64

_SORT = named_results("sort", "values indices")
_TOPK = named_results("topk", "values indices")


def elements_at(input: Array, indices: Array, axis: int) -> Array:
    """`take_along_axis`, for indices that are known to be in range and not negative."""
    return jnp.take_along_axis(input, indices, axis, mode="promise_in_bounds", wrap_negative_indices=False)


def _as_ordered_integers(input: Array) -> Array:
    """Signed integers, of 32 bits if they can be, that compare as the elements do: the zeros equal and NaN highest."""
    integer, real = (jnp.int32, jnp.float32) if _has_short_keys(input) else (jnp.int64, jnp.float64)
    if not is_inexact(input):
        return input.astype(integer)
    bits, highest = lax.bitcast_convert_type(input.astype(real), integer), jnp.iinfo(integer).max
    size = bits & highest
    return jnp.where(jnp.isnan(input), highest, jnp.where(bits < 0, -size, size))


def _has_short_keys(input: Array) -> bool:
    return input.dtype.itemsize <= 4 and input.dtype != jnp.uint32


def sorting_order(input: Array, axis: int, descending: bool = False) -> Array:
    """A stable `argsort`."""
    input, axis = lax.stop_gradient(input), axis % input.ndim
    if not _has_short_keys(input) or input.shape[axis] > _INT32_MAX:
        return jnp.argsort(input, axis, stable=True, descending=descending).astype(jnp.int64)
    # XLA sorts one array of integers several times faster than pairs, so each key carries its index in its low half.
    keys = _as_ordered_integers(input)
    packed = (~keys if descending else keys).astype(jnp.int64) * 2**32 + lax.broadcasted_iota(
        jnp.int64, keys.shape, axis
    )
    return lax.sort(packed, axis, is_stable=False) & _INT32_MAX


def suits_counting(rows: Array) -> bool:
    """Whether `index_at_rank` does without a sort."""
    is_large = isinstance(rows.size, int) and rows.size >= _MANY and rows.shape[-1] >= _LONG_ROW
    return is_large and rows.dtype != jnp.uint64 and rows.shape[-1] <= _INT32_MAX


def index_at_rank(rows: Array, ranks: Array) -> Array:
    """The element of each row's `sorting_order` at its rank. Both `ranks` and the result have a last axis of 1."""
    if not suits_counting(rows):
        return elements_at(sorting_order(rows, -1), ranks, -1)
    places: Array = select_p.bind(_as_ordered_integers(lax.stop_gradient(rows)), ranks.astype(jnp.int32))
    return places.astype(jnp.int64)


@op(refuse="complex")
def sort(input: Array, dim: int = -1, descending: bool = False, *, stable: bool | None = False) -> Any:
    """The elements in order along `dim`, with their indices. The sort is always stable."""
    axis = wrap_dim(dim, input.ndim)
    if input.ndim == 0:
        return _SORT(input, jnp.zeros((), jnp.int64))
    indices = sorting_order(input, axis, descending)
    return _SORT(elements_at(input, indices, axis), indices)


@composite(out=True)
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """The indices that sort the elements along `dim`. The sort is always stable."""
    return sort(input, dim, descending).indices


@composite(out=True)
def msort(input: Tensor) -> Tensor:
    """The elements in order along the first dimension."""
    return sort(input, 0).values


def _ranking_keys(input: Array, largest: bool) -> Array:
    """Keys of which `lax.top_k` picks the right ones. It ranks NaN by its sign bit, which 0 / 0 sets."""
    if not is_inexact(input):
        return input if largest else ~input
    keys = lax.stop_gradient(jnp.where(jnp.isnan(input), jnp.nan, input))
    return keys if largest else -keys


@op(promote=COMMON, refuse="bool complex")
def topk(input: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """The `k` largest or smallest elements along `dim`, with their indices. They are always sorted."""
    axis, rows = wrap_dim(dim, input.ndim), jnp.atleast_1d(input)
    if not 0 <= k <= rows.shape[axis]:
        raise RuntimeError(f"selected index k out of range: k is {k} and the size is {rows.shape[axis]}")
    if input.ndim == 0:
        return _TOPK(input, jnp.zeros((), jnp.int64))
    _, indices = lax.top_k(jnp.moveaxis(_ranking_keys(input, largest), axis, -1), k)
    indices = jnp.moveaxis(indices, -1, axis).astype(jnp.int64)
    return _TOPK(elements_at(input, indices, axis), indices)


def insertion_points(rows: Array, values: Array, right: bool) -> Array:
    """A binary search of each sorted row for the same row of `values`. NaN goes past the end."""
    size = rows.shape[-1]

    def halve(_: Any, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = lax.div(low + high, jnp.int64(2))
        found = elements_at(rows, jnp.minimum(middle, size - 1), -1)
        earlier = (found > values if right else found >= values) | (low == high)
        return jnp.where(earlier, low, middle + 1), jnp.where(earlier, middle, high)

    bounds = jnp.zeros(values.shape, jnp.int64), jnp.full(values.shape, size, jnp.int64)
    if size == 0:
        return bounds[0]
    return loops.repeat(size.bit_length(), halve, bounds, unroll=size <= _MAX_UNROLLED_SIZE)[0]


@op(promote=EXACT, refuse="bool complex", differentiable=False)
def _searchsorted(sequence: Array, input: Operand, sorter: Raw | None, right: bool, out_int32: bool) -> Array:
    if sequence.ndim == 0:
        raise RuntimeError("the sorted sequence must have at least 1 dimension")
    if sequence.ndim > 1 and (input.ndim == 0 or input.shape[:-1] != sequence.shape[:-1]):
        raise RuntimeError(
            "the sorted sequence must be a vector, or match the input in all but the last dimension, "
            f"but their shapes are {list(sequence.shape)} and {list(input.shape)}"
        )
    if sorter is not None:
        if sorter.shape != sequence.shape or sorter.dtype != jnp.int64:
            raise RuntimeError(f"sorter must be int64 of shape {sequence.shape}, not {sorter.dtype} of {sorter.shape}")
        require_in_range(sorter, 0, sequence.shape[-1], "sorter index {} is out of range", RuntimeError)
        sequence = jnp.take_along_axis(sequence, sorter, -1, mode="clip")
    points = insertion_points(sequence, input.ravel() if sequence.ndim == 1 else input, right)
    return points.reshape(input.shape).astype(jnp.int32 if out_int32 else jnp.int64)


@composite(at=TOP, out=True)
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | Number,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each of `input` would go in the sorted last dimension: before equal elements, or after them if `right`."""
    if side not in (None, "left", "right"):
        raise RuntimeError(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    if right and side == "left":
        raise RuntimeError("searchsorted: side='left' contradicts right=True")
    return _searchsorted(sorted_sequence, input, sorter, right or side == "right", out_int32)


@composite(at=TOP, out=True)
def bucketize(input: Tensor | Number, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """The bucket of each element, among those that the sorted vector `boundaries` separates."""
    check_tensor("bucketize", boundaries)
    if boundaries.ndim != 1:
        raise RuntimeError(f"bucketize: boundaries must have 1 dimension, not {boundaries.ndim}")
    return _searchsorted(boundaries, input, None, right, out_int32)
