"""Picking elements by rank: medians, modes and quantiles."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32
from facade.core.declare import composite, named_results, op
from facade.core.kernels import Array, Offset, Operand, require, wrap_dim
from facade.core.promotion import COMMON, EXACT
from facade.core.tensor import Tensor
from facade.functions.arithmetic import interpolate_between
from facade.functions.extremes import nonempty_axes, shared_among_equals
from facade.functions.operands import Operands, check_tensor, checked, is_inexact, same_dtype
from facade.functions.sorting import elements_at, index_at_rank, sorting_order, suits_counting
from facade.runtime.values import Spec

_KTHVALUE = named_results("kthvalue", "values indices")
_MEDIAN = named_results("median", "values indices")
_NANMEDIAN = named_results("nanmedian", "values indices")
_MODE = named_results("mode", "values indices")


def _by_rank(choose: Callable[[Array], Any], input: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    """The elements along `dim`, and their indices, at the ranks that `choose` finds from the rows."""

    def find(rows: Array) -> Array:
        ranks = jnp.asarray(choose(rows), jnp.int64)
        return index_at_rank(rows, jnp.broadcast_to(ranks, rows.shape[:-1])[..., None])

    return _by_index(find, input, dim, keepdim)


def _by_index(find: Callable[[Array], Array], input: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    """The elements along `dim`, and their indices, which `find` gives for the rows with a last axis of 1."""
    axis = wrap_dim(dim, input.ndim)
    rows = jnp.moveaxis(jnp.atleast_1d(input), axis, -1)
    nonempty_axes(input, dim)
    indices = find(lax.stop_gradient(rows))
    values = elements_at(rows, indices, -1)
    if keepdim and input.ndim:
        return jnp.moveaxis(values, -1, axis), jnp.moveaxis(indices, -1, axis)
    return values[..., 0], indices[..., 0]


@op(refuse="bool complex")
def _kthvalue(input: Array, k: Offset, dim: int, keepdim: bool) -> Any:
    return _KTHVALUE(*_by_rank(lambda rows: k - 1, input, dim, keepdim))


@composite(out=True)
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """The `k`th smallest elements along `dim`, counting from 1, with their indices."""
    check_tensor("kthvalue", input)
    k, size = operator.index(k), (input.shape or (1,))[wrap_dim(dim, input.ndim)]
    if size and not 1 <= k <= size:
        raise RuntimeError(f"kthvalue: selected number k out of range: k is {k} and the size is {size}")
    return _kthvalue(input, k, dim, keepdim)


def _middle_or_first_nan(rows: Array) -> Array:
    numbers = jnp.sum(~jnp.isnan(rows), -1)
    return jnp.where(numbers < rows.shape[-1], numbers, (numbers - 1) >> 1)


def _middle_of_numbers(rows: Array) -> Array:
    return jnp.maximum(jnp.sum(~jnp.isnan(rows), -1) - 1, 0) >> 1


def _overall_median(choose: Callable[[Array], Array], input: Array) -> Array:
    if input.size == 0:
        return jnp.full((), jnp.nan if is_inexact(input) else jnp.iinfo(input.dtype).min, input.dtype)
    return shared_among_equals(lambda x: _by_rank(choose, x.ravel(), 0, False)[0], input)


@op(promote=COMMON, refuse="bool complex")
def _median(input: Array, dim: int | None, keepdim: bool) -> Any:
    if dim is None:
        return _overall_median(_middle_or_first_nan, input)
    return _MEDIAN(*_by_rank(_middle_or_first_nan, input, dim, keepdim))


@op(promote=COMMON, refuse="bool complex")
def _nanmedian(input: Array, dim: int | None, keepdim: bool) -> Any:
    if dim is None:
        return _overall_median(_middle_of_numbers, input)
    return _NANMEDIAN(*_by_rank(_middle_of_numbers, input, dim, keepdim))


def _check_keepdim(name: str, dim: int | None, keepdim: bool) -> None:
    if keepdim and dim is None:
        raise TypeError(f"{name}: keepdim needs a dim")


@composite(out=True)
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element, or those along `dim` with their indices. Of two middle elements, it takes the lower."""
    _check_keepdim("median", dim, keepdim)
    return _median(input, dim, keepdim)


@composite(out=True)
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """`median`, leaving out NaN."""
    _check_keepdim("nanmedian", dim, keepdim)
    return _nanmedian(input, dim, keepdim)


def _end_of_longest_run(rows: Array) -> Array:
    order, last = sorting_order(rows, -1), rows.ndim - 1
    rows = elements_at(rows, order, -1)
    positions = lax.broadcasted_iota(jnp.int64, rows.shape, last)
    starts = lax.cummax(jnp.where(rows != jnp.roll(rows, 1, last), positions, 0), last)
    return elements_at(order, jnp.argmax(positions - starts, last, keepdims=True), -1)


@op(refuse="complex")
def mode(input: Array, dim: int = -1, keepdim: bool = False) -> Any:
    """The smallest of the most frequent elements along `dim`, with the index of its last occurrence."""
    return _MODE(*_by_index(_end_of_longest_run, input, dim, keepdim))


_INTERPOLATIONS = {"linear": None, "midpoint": None, "lower": jnp.floor, "higher": jnp.ceil, "nearest": jnp.round}


def _check_quantile(input: Array, q: Array, interpolation: str) -> None:
    if input.dtype not in (jnp.float32, jnp.float64):
        raise RuntimeError(f"the tensor must be float32 or float64, not {input.dtype}")
    if input.size == 0:
        raise RuntimeError("the tensor must not be empty")
    if q.ndim > 1:
        raise RuntimeError(f"q must be a number or a vector, but it has {q.ndim} dimensions")
    if interpolation not in _INTERPOLATIONS:
        raise RuntimeError(f"interpolation must be one of {', '.join(_INTERPOLATIONS)}, not {interpolation!r}")
    require((q >= 0) & (q <= 1), RuntimeError, "q must be in the range [0, 1]")


def _tensors_match(operands: Operands) -> None:
    same_dtype([operand for operand in operands if isinstance(operand, Spec)])
    if isinstance(operands[0], Spec) and not operands[0].dtype.is_floating_point:
        raise RuntimeError(f"the tensor must be float32 or float64, not {operands[0].dtype}")


@op(promote=checked(EXACT, _tensors_match), autocast=FLOAT32)
def _quantile(input: Array, q: Operand, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool) -> Array:
    _check_quantile(input, q, interpolation)
    axes = nonempty_axes(input, dim)
    rows = input.ravel() if len(axes) == input.ndim else jnp.moveaxis(input, axes[0], -1)
    by_counting = q.size == 1 and suits_counting(rows)
    if not by_counting:
        rows = elements_at(rows, sorting_order(rows, -1), -1)

    last, numbers = rows.shape[-1] - 1, jnp.sum(~jnp.isnan(rows), -1, keepdims=True)
    ranks = q.ravel() * jnp.maximum(numbers - 1, 0).astype(q.dtype)
    if not skip_nan:
        ranks = jnp.where(numbers <= last, last, ranks)

    def at(whole_ranks: Array) -> Array:
        places = jnp.clip(whole_ranks.astype(jnp.int64), 0, last)
        return elements_at(rows, index_at_rank(rows, places) if by_counting else places, -1)

    if (to_whole := _INTERPOLATIONS[interpolation]) is not None:
        result = at(to_whole(ranks))
    else:
        weights = ranks - jnp.floor(ranks) if interpolation == "linear" else jnp.full_like(ranks, 0.5)
        result = interpolate_between(at(jnp.floor(ranks)), at(jnp.ceil(ranks)), weights)
    shape = [1 if axis in axes else size for axis, size in enumerate(input.shape) if keepdim or axis not in axes]
    return jnp.moveaxis(result, -1, 0).reshape((*q.shape, *shape))


@composite(out=True)
def quantile(
    input: Tensor, q: Tensor | float, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """The values below which the fractions `q` of the elements lie. A vector of fractions adds a first dimension."""
    return _quantile(input, q, dim, keepdim, interpolation, False)


@composite(out=True)
def nanquantile(
    input: Tensor, q: Tensor | float, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """`quantile`, leaving out NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, True)
