"""Functions of one element at a time."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, op, publish
from facade.core.kernels import Array, Operand
from facade.core.promotion import COMMON, EXACT, INT_TO_FLOAT


@op(promote=COMMON, refuse="bool", linear=True, inplace=True, aliases=["negative"])
def neg(input: Array) -> Array:
    """Negate each element."""
    return -input


@op(promote=COMMON, refuse="bool", inplace=True, aliases=["absolute"])
def abs(input: Array) -> Array:
    """The magnitude of each element. Its gradient at zero is zero."""
    return jnp.where(input == 0, 0, jnp.abs(input))


@op(promote=INT_TO_FLOAT, inplace=True)
def exp(input: Array) -> Array:
    """Raise e to each element."""
    return jnp.exp(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def log(input: Array) -> Array:
    """The natural logarithm of each element."""
    return jnp.log(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def sqrt(input: Array) -> Array:
    """The square root of each element."""
    return jnp.sqrt(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def rsqrt(input: Array) -> Array:
    """One over the square root of each element."""
    return lax.rsqrt(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def sin(input: Array) -> Array:
    """The sine of each element."""
    return jnp.sin(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def cos(input: Array) -> Array:
    """The cosine of each element."""
    return jnp.cos(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def tanh(input: Array) -> Array:
    """The hyperbolic tangent of each element."""
    return jnp.tanh(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def sigmoid(input: Array) -> Array:
    """The logistic function of each element."""
    return lax.logistic(input)


@op(promote=COMMON, refuse="bool complex", inplace=True)
def floor(input: Array) -> Array:
    """Round each element down."""
    return jnp.floor(input)


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["clip"], node="ClampBackward1")
def clamp(input: Array, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Limit each element to the range from `min` to `max`. At a bound, the gradient goes to `input`."""
    if min is None and max is None:
        raise RuntimeError("at least one of 'min' or 'max' must not be None")
    if min is not None:
        input = jnp.where((input < min) | (min != min), min, input)
    if max is not None:
        input = jnp.where((input > max) | (max != max), max, input)
    return input


publish(neg, "__neg__", METHOD)
publish(abs, "__abs__", METHOD)
