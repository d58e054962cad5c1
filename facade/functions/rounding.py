"""Rounding, and limiting elements to a range."""

from __future__ import annotations

import operator

import jax.numpy as jnp

from facade.core.declare import METHOD, SPECIAL, TOP, composite, op
from facade.core.kernels import Array, Number, Operand, Scalar
from facade.core.promotion import COMMON, EXACT, FLOATING
from facade.core.tensor import Tensor
from facade.functions.arithmetic import exact_divide
from facade.functions.operands import check_fits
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


@op(promote=COMMON, refuse="bool complex", linear=True)
def _round(input: Array) -> Array:
    return jnp.round(input)


@op(promote=FLOATING, refuse="complex", linear=True, node="RoundBackward1")
def _round_scaled(input: Array, up: Scalar, down: Scalar) -> Array:
    # One of the two scales is 1, which is exact.
    return exact_divide(jnp.round(exact_divide(input * up, down)) * down, up)


@composite(inplace=True, out=True, at=TOP | METHOD | SPECIAL)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. A tie goes to the even neighbour."""
    if (decimals := operator.index(decimals)) == 0:
        return _round(input)
    return _round_scaled(input, float(f"1e{max(decimals, 0)}"), float(f"1e{max(-decimals, 0)}"))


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
