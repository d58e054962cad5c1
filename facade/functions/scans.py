"""Running totals and running extremes along a dimension."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core import loops
from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import METHOD, composite, named_results, op
from facade.core.kernels import Array, DType, wrap_dim
from facade.core.promotion import FLOATING, INT_TO_LONG
from facade.core.tensor import Tensor
from facade.core.writes import update
from facade.functions.elementwise import log_add_exp
from facade.functions.sorting import elements_at
from facade.runtime.dtypes import dtype

_CUMMAX = named_results("cummax", "values indices")
_CUMMIN = named_results("cummin", "values indices")


def _scan(accumulate: Callable[[Array, int], Array], input: Array, dim: int) -> Array:
    axis = wrap_dim(dim, input.ndim)
    return accumulate(input, axis) if input.ndim and input.size else input


@op(promote=INT_TO_LONG, refuse="bool", linear=True, autocast=FLOAT32_ON_CUDA)
def cumsum(input: Array, dim: int, *, dtype: DType | None = None) -> Array:
    """The running sum along `dim`."""
    return _scan(lax.cumsum, input, dim)


@op(promote=INT_TO_LONG, refuse="bool", autocast=FLOAT32_ON_CUDA)
def cumprod(input: Array, dim: int, *, dtype: DType | None = None) -> Array:
    """The running product along `dim`."""
    return _scan(lax.cumprod, input, dim)


def _in_place(scan: Callable[..., Tensor], target: Tensor, dim: int, dtype: dtype | None) -> Tensor:
    name = f"{scan.__name__}_"
    if dtype not in (None, target.dtype):
        raise RuntimeError(f"{name}: dtype must be the tensor's own, {target.dtype}, not {dtype}")
    return update(target, scan(target, dim, dtype=target.dtype), name)


@composite(at=METHOD)
def cumsum_(self: Tensor, dim: int, *, dtype: dtype | None = None) -> Tensor:
    """`cumsum`, in place."""
    return _in_place(cumsum, self, dim, dtype)


@composite(at=METHOD)
def cumprod_(self: Tensor, dim: int, *, dtype: dtype | None = None) -> Tensor:
    """`cumprod`, in place."""
    return _in_place(cumprod, self, dim, dtype)


def _running_log_add_exp(input: Array, axis: int) -> Array:
    if not jnp.iscomplexobj(input):
        return lax.associative_scan(jnp.logaddexp, input, axis=axis)
    # Which branch of the logarithm a complex sum lands on depends on the order, so this goes from left to right.
    rows = jnp.moveaxis(input, axis, 0)
    _, later = loops.scan(lambda total, row: (log_add_exp(total, row),) * 2, rows[0], rows[1:])
    return jnp.moveaxis(jnp.concatenate([rows[:1], later]), 0, axis)


@op(promote=FLOATING)
def logcumsumexp(input: Array, dim: int) -> Array:
    """`log(cumsum(exp(input)))` along `dim`, without overflow."""
    return _scan(_running_log_add_exp, input, dim)


def _running_extreme(accumulate: Callable[[Array, int], Array], input: Array, dim: int) -> tuple[Array, Array]:
    """Each extreme is the latest element that reached it, and that element takes the gradient."""
    axis = wrap_dim(dim, input.ndim)
    if input.ndim == 0 or input.size == 0:
        return input, jnp.zeros(input.shape, jnp.int64)
    keys = input.astype(jnp.uint8) if input.dtype == bool else lax.stop_gradient(input)
    reaches = (keys == accumulate(keys, axis)) | jnp.isnan(keys)
    indices = lax.cummax(jnp.where(reaches, lax.broadcasted_iota(jnp.int64, input.shape, axis), 0), axis)
    return elements_at(input, indices, axis), indices


@op(refuse="complex")
def cummax(input: Array, dim: int) -> Any:
    """The running maximum along `dim`, with its indices."""
    return _CUMMAX(*_running_extreme(lax.cummax, input, dim))


@op(refuse="complex")
def cummin(input: Array, dim: int) -> Any:
    """The running minimum along `dim`, with its indices."""
    return _CUMMIN(*_running_extreme(lax.cummin, input, dim))
