"""Rounding, and limiting elements to a range."""

from __future__ import annotations

import jax.numpy as jnp

from facade.core.declare import METHOD, SPECIAL, TOP, composite, op
from facade.core.kernels import Array, Number, Operand
from facade.core.promotion import COMMON, EXACT, FLOATING
from facade.core.tensor import Tensor
from facade.functions.arithmetic import divide_by_constant
from facade.functions.operands import check_fits, is_inexact
from facade.functions.tangents import only_where, with_tangents
from facade.runtime import dtypes


@op(promote=COMMON, refuse="bool complex", linear=True, inplace=True)
def floor(input: Array) -> Array:
    """Round each element down."""
    return jnp.floor(input)


@op(promote=COMMON, refuse="bool complex", linear=True, inplace=True)
def ceil(input: Array) -> Array:
    """Round each element up."""
    return jnp.ceil(input)


@op(promote=COMMON, refuse="bool complex", linear=True, inplace=True, aliases=["fix"])
def trunc(input: Array) -> Array:
    """Round each element towards zero."""
    return jnp.trunc(input)


@op(promote=FLOATING, refuse="complex", linear=True, inplace=True)
def frac(input: Array) -> Array:
    """The fractional part of each element, which has the element's sign."""
    return input - jnp.trunc(input)


@op(promote=COMMON, refuse="bool complex", linear=True, inplace=True, at=TOP | METHOD | SPECIAL)
def round(input: Array, *, decimals: int = 0) -> Array:
    """Round to `decimals` places. A tie goes to the even neighbour."""
    if decimals == 0:
        return jnp.round(input)
    if not is_inexact(input):
        raise NotImplementedError("decimals needs a floating-point tensor")
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return jnp.round(divide_by_constant(input, scale)) * scale
    return divide_by_constant(jnp.round(input * scale), scale)


@with_tangents(lambda t, y, x, low: only_where(x >= low, t), lambda t, y, x, low: only_where(x < low, t))
def _at_least(x: Array, low: Array) -> Array:
    return jnp.maximum(x, low)


@with_tangents(lambda t, y, x, high: only_where(x <= high, t), lambda t, y, x, high: only_where(x > high, t))
def _at_most(x: Array, high: Array) -> Array:
    return jnp.minimum(x, high)


@with_tangents(
    lambda t, y, x, low, high: only_where((x >= low) & (x <= high), t),
    lambda t, y, x, low, high: only_where((x < low) & (low < high), t),
    lambda t, y, x, low, high: only_where((x > high) | (high < low), t),
)
def _between(x: Array, low: Array, high: Array) -> Array:
    return jnp.minimum(jnp.maximum(x, low), high)


@op(promote=EXACT, refuse="complex", node="ClampBackward1")
def _clamp(input: Array, min: Operand | None, max: Operand | None) -> Array:
    if min is None and max is None:
        raise RuntimeError("at least one of 'min' or 'max' must not be None")
    if min is None or max is None:
        return _at_least(input, min) if max is None else _at_most(input, max)
    if input.dtype == bool:
        raise NotImplementedError("not implemented for torch.bool")
    return _between(input, min, max)


@composite(inplace=True, out=True, aliases=["clip"])
def clamp(input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None) -> Tensor:
    """Limit each element to the range from `min` to `max`. At a bound, the gradient goes to `input`."""
    result: Tensor = _clamp(input, min, max)
    if result.dtype is not dtypes.float32:
        check_fits("clamp", min, result.dtype)
        check_fits("clamp", max, result.dtype)
    return result


@composite(inplace=True, out=True)
def clamp_min(input: Tensor, min: Tensor | Number) -> Tensor:
    """Raise each element to at least `min`."""
    return clamp(input, min, None)


@composite(inplace=True, out=True)
def clamp_max(input: Tensor, max: Tensor | Number) -> Tensor:
    """Lower each element to at most `max`."""
    return clamp(input, None, max)
