"""Sums, means, extremes and spreads over dimensions."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp

from facade.core.declare import composite, named_results, op
from facade.core.kernels import Array, Dims, DType, Number, wrap_dim, wrap_dims
from facade.core.promotion import EXACT, FLOATING, INT_TO_LONG
from facade.core.tensor import Tensor
from facade.functions.arithmetic import exact_divide


def count_of(input: Array, axes: tuple[int, ...]) -> int:
    return math.prod(input.shape[axis] for axis in axes)


@op(promote=INT_TO_LONG, linear=True)
def sum(input: Array, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None) -> Array:
    """Add up the elements along `dim`, or all of them."""
    return jnp.sum(input, wrap_dims(dim, input.ndim), dtype=input.dtype, keepdims=keepdim)


@op(promote=FLOATING, linear=True)
def mean(input: Array, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None) -> Array:
    """Average the elements along `dim`, or all of them."""
    axes = wrap_dims(dim, input.ndim)
    total = jnp.sum(input, axes, keepdims=keepdim)
    count = jnp.full((1,) * total.ndim, count_of(input, axes), total.dtype)
    return exact_divide(total, count)


@op(promote=FLOATING, out=False)
def _var(input: Array, dim: Dims, keepdim: bool, correction: Number, root: bool) -> Array:
    axes = wrap_dims(dim, input.ndim)
    deviation = input - jnp.mean(input, axes, keepdims=True)
    squares = jnp.sum((deviation * jnp.conj(deviation)).real, axes, keepdims=keepdim)
    variance = squares / jnp.maximum(count_of(input, axes) - correction, 0).astype(squares.dtype)
    return jnp.where(variance == 0, 0, jnp.sqrt(jnp.where(variance == 0, 1, variance))) if root else variance


def _spread(input: Tensor, dim: Any, unbiased: bool | None, keepdim: bool, correction: Any, root: bool) -> Tensor:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError("give either unbiased or correction, not both")
    return _var(input, dim, keepdim, int(unbiased is not False) if correction is None else correction, root)


@composite(out=True)
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> Tensor:
    """The variance along `dim`. It divides by the count less `correction`, which is 1 by default."""
    return _spread(input, dim, unbiased, keepdim, correction, root=False)


@composite(out=True)
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: Number | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    return _spread(input, dim, unbiased, keepdim, correction, root=True)


def _position_of_extreme(find: Any, input: Array, dim: int | None, keepdim: bool) -> Array:
    axis = None if dim is None else wrap_dim(dim, input.ndim)
    if input.ndim == 0:
        return jnp.zeros((), jnp.int64)
    if (input.size if axis is None else input.shape[axis]) == 0:
        raise IndexError("cannot find an extreme among no elements")
    return find(input, axis, keepdims=keepdim).astype(jnp.int64)


@op(refuse="bool complex")
def argmax(input: Array, dim: int | None = None, keepdim: bool = False) -> Array:
    """The index of the first largest element."""
    return _position_of_extreme(jnp.argmax, input, dim, keepdim)


@op(refuse="bool complex")
def argmin(input: Array, dim: int | None = None, keepdim: bool = False) -> Array:
    """The index of the first smallest element."""
    return _position_of_extreme(jnp.argmin, input, dim, keepdim)


def _extreme_along(find: Any, input: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    indices = _position_of_extreme(find, input, dim, True)
    if input.ndim == 0:
        return input, indices
    values = jnp.take_along_axis(input, indices, dim)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


@op(refuse="complex", node="MaxBackward0")
def _max_along(input: Array, dim: int, keepdim: bool) -> Any:
    return _MAX(*_extreme_along(jnp.argmax, input, dim, keepdim))


@op(refuse="complex", node="MaxBackward1")
def _max(input: Array) -> Array:
    if input.size == 0:
        raise RuntimeError("an empty tensor has no largest element; pass a dim to reduce")
    return jnp.max(input)


@op(promote=EXACT, refuse="complex")
def maximum(input: Array, other: Array) -> Array:
    """The larger of each pair of elements."""
    return jnp.maximum(input, other)


_MAX = named_results("max", "values indices")


@composite(out=True)
def max(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False) -> Any:
    """The largest element; the largest along `dim`, with their indices; or the larger of two tensors."""
    if isinstance(dim, Tensor):
        return maximum(input, dim)
    return _max(input) if dim is None else _max_along(input, dim, keepdim)
