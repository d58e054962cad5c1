"""Norms of vectors, and what is built on them."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp

from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import LINALG, TOP, composite, op
from facade.core.kernels import Array, Dims, DType, Scalar, wrap_dim, wrap_dims
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.elementwise import direction, magnitude
from facade.functions.moments import root_of_squares, squared_magnitude
from facade.functions.operands import check_tensor
from facade.functions.reductions import count_of
from facade.functions.tangents import only_where, with_tangents
from facade.runtime import choices, dtypes
from facade.runtime.dtypes import dtype

# These orders have formulas of their own. Any other is an input of the program, and can vary without recompiling.
_SPECIAL_ORDERS = (2, 1, 0, math.inf, -math.inf)


def _extreme_magnitude(input: Array, reduce: Any, axes: tuple[int, ...]) -> Array:
    def shared(tangent: Array, result: Array, sizes: Array) -> Array:
        ties = (sizes == result) | jnp.isnan(sizes)
        count = jnp.sum(ties, axes, keepdims=True).astype(sizes.dtype)
        return jnp.sum(only_where(ties, tangent), axes, keepdims=True) / count

    return with_tangents(shared)(lambda sizes: reduce(sizes, axes, keepdims=True))(magnitude(input))


def _power_norm(input: Array, order: Array, axes: tuple[int, ...]) -> Array:
    def slope(tangent: Array, result: Array, x: Array, p: Array) -> Array:
        flat = (x == 0) | (result == 0)
        weights = (magnitude(jnp.where(flat, 1, x)) / jnp.where(flat, 1, result)) ** (p - 1)
        return jnp.sum(only_where(~flat, (tangent * jnp.conj(direction(x))).real * weights), axes, keepdims=True)

    def value(x: Array, p: Array) -> Array:
        return jnp.sum(jnp.abs(x) ** p, axes, keepdims=True) ** (1 / p)

    return with_tangents(slope, None)(value)(input, order)


def norm_along(input: Array, order: Any, axes: tuple[int, ...]) -> Array:
    """The norm, with the reduced axes kept. `order` is a Python number, or an array unless it is a special one."""
    if not isinstance(order, (int, float)) or order not in _SPECIAL_ORDERS:
        return _power_norm(input, jnp.asarray(order, input.real.dtype), axes)
    if order == 2:
        return root_of_squares(jnp.sum(squared_magnitude(input), axes, keepdims=True))
    if order == 1:
        return jnp.sum(magnitude(input), axes, keepdims=True)
    if order == 0:
        return jnp.sum(input != 0, axes, keepdims=True).astype(input.real.dtype)
    return _extreme_magnitude(input, jnp.max if order > 0 else jnp.min, axes)


@op(promote=FLOATING, autocast=FLOAT32_ON_CUDA, node="LinalgVectorNormBackward0")
def _vector_norm(
    input: Array, special: float | None, order: Scalar | None, dim: Dims, keepdim: bool, dtype: DType | None
) -> Array:
    axes = wrap_dims(dim, input.ndim)
    if special in (math.inf, -math.inf) and count_of(input, axes) == 0:
        raise RuntimeError(f"the {special} norm of no elements is not defined")
    result = norm_along(input, special if order is None else order, axes)
    return result if keepdim else result.squeeze(axes)


def split_order(name: str, order: Any) -> tuple[float | None, float | None]:
    """An order as a static argument if it is a special one, or else as a number."""
    if isinstance(order, str):
        raise TypeError(f"{name}: the order must be a number, not {order!r}")
    if isinstance(order, complex):
        raise RuntimeError(f"{name}: the order cannot be complex, but got {order}")
    order = float(order)
    return (order, None) if order in _SPECIAL_ORDERS else (None, order)


def widened_dtype(name: str, x: Tensor, wanted: dtype | None) -> dtype | None:
    """A norm's `dtype` argument, which may only add precision."""
    if wanted is not None:
        wanted = dtypes.as_dtype(wanted)
        if wanted._kind != x.dtype._kind or dtypes.promote_types(x.dtype, wanted) is not wanted:
            raise RuntimeError(f"{name}: dtype must be of the same kind as {x.dtype} and no narrower, not {wanted}")
    return wanted


@composite(at=LINALG, out=True)
def vector_norm(
    x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None
) -> Tensor:
    """The norm of the elements along `dim`, or of all of them. Its gradient at zero is zero."""
    check_tensor("vector_norm", x)
    dtype = widened_dtype("vector_norm", x, dtype)
    result: Tensor = _vector_norm(x, *split_order("vector_norm", ord), dim, keepdim, dtype)
    if x.numel() == 0 and ord < 0 and result.numel():
        raise RuntimeError(f"vector_norm: the {ord} norm of no elements is not defined")
    return result


@op(promote=FLOATING, autocast=FLOAT32_ON_CUDA)
@choices.cancelling
def _nuclear_norm(input: Array, dim: Dims, keepdim: bool) -> Array:
    axes = wrap_dims(dim, input.ndim)
    if len(axes) != 2:
        raise RuntimeError(f"needs exactly 2 dimensions, but got {len(axes)}")
    result = jnp.linalg.svd(jnp.moveaxis(input, axes, (-2, -1)), compute_uv=False).sum(-1)
    return jnp.expand_dims(result, axes) if keepdim else result


@composite(out=True)
def norm(
    input: Tensor, p: float | str | None = "fro", dim: Dims = None, keepdim: bool = False, dtype: dtype | None = None
) -> Tensor:
    """The vector norm of order `p` along `dim`. "fro" is order 2, and "nuc" is the sum of the singular values."""
    if p == "nuc":
        if dtype is not None:
            raise ValueError("norm: the nuclear norm takes no dtype; convert the tensor first")
        return _nuclear_norm(input, dim, keepdim)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', not {p!r}")
    return vector_norm(input, 2 if p is None or isinstance(p, str) else p, dim, keepdim, dtype=dtype)


@composite(at=TOP)
def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The norm of each slice along `dim`, shaped to broadcast against `v`. A `dim` of -1 gives the norm of it all."""
    if dim == -1:
        return vector_norm(v, pow)
    others = [axis for axis in range(v.ndim) if axis != wrap_dim(dim, v.ndim)]
    return vector_norm(v, pow, others, keepdim=True) if others else v.abs()


@composite()
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The norm of `input - other`."""
    return vector_norm(input - other, p)


@op(promote=FLOATING, autocast=FLOAT32_ON_CUDA)
def _renorm(input: Array, special: float | None, order: Scalar | None, dim: int, maxnorm: Scalar) -> Array:
    if input.ndim < 2:
        raise RuntimeError(f"the tensor needs at least 2 dimensions, but it has {input.ndim}")
    others = tuple(axis for axis in range(input.ndim) if axis != wrap_dim(dim, input.ndim))
    if input.size == 0:
        return input
    norms = norm_along(input, special if order is None else order, others)
    return input * jnp.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)


@composite(inplace=True, out=True)
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose norm exceeds `maxnorm`."""
    order = split_order("renorm", p)
    if p <= 0 or isinstance(maxnorm, complex) or maxnorm < 0:
        raise RuntimeError(f"renorm: p must be positive and maxnorm real and at least 0, but got {p} and {maxnorm}")
    return _renorm(input, *order, dim, maxnorm)
