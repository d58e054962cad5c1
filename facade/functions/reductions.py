"""Sums, products, means and counts over dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32, FLOAT32_ON_CUDA, suspended
from facade.core.declare import METHOD, SPECIAL, TOP, composite, op
from facade.core.kernels import Array, BadType, Dims, DType, wrap_dims
from facade.core.promotion import FLOATING, INT_TO_FLOAT, INT_TO_LONG
from facade.core.tensor import Tensor
from facade.functions.arithmetic import divide_by_constant, exact_divide
from facade.functions.bitwise import truth
from facade.functions.operands import check_tensor
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype


def count_of(input: Array, axes: tuple[int, ...]) -> int:
    return math.prod(input.shape[axis] for axis in axes)


def average(input: Array, axes: tuple[int, ...], keepdim: bool = False) -> Array:
    """`jnp.mean`, with an exact division."""
    return divide_by_constant(jnp.sum(input, axes, keepdims=keepdim), count_of(input, axes))


def _sum(input: Array, dim: Dims, keepdim: bool, dtype: DType | None) -> Array:
    return jnp.sum(input, wrap_dims(dim, input.ndim), dtype=input.dtype, keepdims=keepdim)


def _mean(input: Array, dim: Dims, keepdim: bool, dtype: DType | None) -> Array:
    return average(input, wrap_dims(dim, input.ndim), keepdim)


def _prod(input: Array, dim: int | None, keepdim: bool, dtype: DType | None) -> Array:
    return jnp.prod(input, wrap_dims(dim, input.ndim), dtype=input.dtype, keepdims=keepdim)


# PyTorch numbers a reduction's node by whether it was given a dimension.
_sums = [op(promote=INT_TO_LONG, linear=True, autocast=FLOAT32_ON_CUDA, node=f"SumBackward{n}")(_sum) for n in (0, 1)]
_means = [op(promote=FLOATING, linear=True, node=f"MeanBackward{n}")(_mean) for n in (0, 1)]
_prods = [op(promote=INT_TO_LONG, autocast=FLOAT32, node=f"ProdBackward{n}")(_prod) for n in (0, 1)]


@composite(out=True)
def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None) -> Tensor:
    """Add up the elements along `dim`, or all of them."""
    return _sums[dim is not None](input, dim, keepdim, dtype)


@composite(out=True)
def mean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None) -> Tensor:
    """Average the elements along `dim`, or all of them."""
    return _means[dim is not None](input, dim, keepdim, dtype)


@composite(out=True)
def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: dtype | None = None) -> Tensor:
    """Multiply the elements along `dim`, or all of them."""
    return _prods[dim is not None](input, dim, keepdim, dtype)


@op()
def _without_nan(input: Array) -> Array:
    return jnp.where(jnp.isnan(input), jnp.zeros((), input.dtype), input)


@composite(out=True)
def nansum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None) -> Tensor:
    """`sum`, leaving out NaN."""
    with suspended():
        return sum(_without_nan(input), dim, keepdim, dtype=dtype)


@op(promote=FLOATING)
def _nanmean(input: Array, dim: Dims, keepdim: bool, dtype: DType | None) -> Array:
    axes, known = wrap_dims(dim, input.ndim), ~jnp.isnan(input)
    total = jnp.sum(jnp.where(known, input, 0), axes, keepdims=keepdim)
    return exact_divide(total, jnp.sum(known, axes, keepdims=keepdim).astype(total.dtype))


@composite(out=True)
def nanmean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None) -> Tensor:
    """`mean`, leaving out NaN."""
    check_tensor("nanmean", input)
    if not dtypes.is_inexact(input.dtype):
        raise RuntimeError(f"nanmean: expected a floating-point or complex tensor, not {input.dtype}")
    return _nanmean(input, dim, keepdim, dtype)


def _test(reduce: Callable[..., Array], input: Array, dim: Dims, keepdim: bool) -> Array:
    """Unlike other reductions, these reduce nothing for an empty `dim`, and uint8 stays uint8."""
    result = reduce(truth(input), () if dim == () else wrap_dims(dim, input.ndim), keepdims=keepdim)
    return result.astype(jnp.uint8) if input.dtype == jnp.uint8 else result


@op()
def all(input: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    """Whether no element along `dim` is zero."""
    return _test(jnp.all, input, dim, keepdim)


@op()
def any(input: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    """Whether some element along `dim` is not zero."""
    return _test(jnp.any, input, dim, keepdim)


@op(out=False)
def count_nonzero(input: Array, dim: Dims = None) -> Array:
    """How many elements along `dim` are not zero."""
    return jnp.sum(truth(input), wrap_dims(dim, input.ndim), dtype=jnp.int64)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, at=TOP | METHOD | SPECIAL)
def logsumexp(input: Array, dim: Dims, keepdim: bool = False) -> Array:
    """`log(sum(exp(input)))` along `dim`, without overflow."""
    if dim is None:
        raise BadType("dim must be an int or a sequence of ints, not None")
    axes = wrap_dims(dim, input.ndim)
    largest = jnp.max(lax.stop_gradient(input.real), axes, keepdims=True, initial=-jnp.inf)
    shift = jnp.where(jnp.isfinite(largest), largest, 0)
    result = jnp.log(jnp.sum(jnp.exp(input - shift), axes, keepdims=True)) + shift
    return result if keepdim else result.squeeze(axes)
