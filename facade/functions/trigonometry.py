"""Circular and hyperbolic functions. `tanh` is with `sigmoid`, in `elementwise`."""

from __future__ import annotations

import math

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA, WIDEST_ON_CUDA
from facade.core.declare import METHOD, SPECIAL, TOP, op
from facade.core.kernels import Array
from facade.core.promotion import FLOATING, INT_TO_FLOAT
from facade.functions.branch_cuts import heeding_the_cut
from facade.functions.tangents import quotient_or_zero, with_tangents


@op(promote=INT_TO_FLOAT, inplace=True)
def sin(input: Array) -> Array:
    """The sine of each element."""
    return jnp.sin(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def cos(input: Array) -> Array:
    """The cosine of each element."""
    return jnp.cos(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def tan(input: Array) -> Array:
    """The tangent of each element."""
    return jnp.tan(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def sinh(input: Array) -> Array:
    """The hyperbolic sine of each element."""
    if not jnp.iscomplexobj(input):
        return jnp.sinh(input)
    turned = jnp.sin(lax.complex(-input.imag, input.real))  # XLA's own loses all its digits near zero.
    return lax.complex(turned.imag, -turned.real)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def cosh(input: Array) -> Array:
    """The hyperbolic cosine of each element."""
    return jnp.cosh(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True, aliases=["arcsin"])
def asin(input: Array) -> Array:
    """The inverse sine of each element."""
    return heeding_the_cut(jnp.arcsin, input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True, aliases=["arccos"])
def acos(input: Array) -> Array:
    """The inverse cosine of each element."""
    return heeding_the_cut(jnp.arccos, input)


@op(promote=INT_TO_FLOAT, inplace=True, aliases=["arctan"])
def atan(input: Array) -> Array:
    """The inverse tangent of each element."""
    return jnp.arctan(input)


@op(promote=INT_TO_FLOAT, inplace=True, aliases=["arcsinh"])
def asinh(input: Array) -> Array:
    """The inverse hyperbolic sine of each element."""
    return heeding_the_cut(jnp.arcsinh, input, on_real_axis=False)


# JAX's own rule takes one root of the product, which has the wrong sign to the left of the imaginary axis.
@with_tangents(lambda t, y, z: t * lax.rsqrt(z + 1) * lax.rsqrt(z - 1))
def _complex_acosh(z: Array) -> Array:
    return heeding_the_cut(jnp.arccosh, z)


@op(promote=INT_TO_FLOAT, inplace=True, aliases=["arccosh"])
def acosh(input: Array) -> Array:
    """The inverse hyperbolic cosine of each element."""
    return _complex_acosh(input) if jnp.iscomplexobj(input) else jnp.arccosh(input)


@op(promote=INT_TO_FLOAT, inplace=True, aliases=["arctanh"])
def atanh(input: Array) -> Array:
    """The inverse hyperbolic tangent of each element."""
    return jnp.arctanh(input)


@with_tangents(
    lambda t, _, y, x: t * quotient_or_zero(x, x * x + y * y),
    lambda t, _, y, x: t * quotient_or_zero(-y, x * x + y * y),
)
def angle_of(y: Array, x: Array) -> Array:
    """`arctan2`, whose gradient at the origin is zero."""
    return jnp.arctan2(y, x)


@op(promote=INT_TO_FLOAT, refuse="complex", autocast=WIDEST_ON_CUDA, inplace=True, aliases=["arctan2"])
def atan2(input: Array, other: Array) -> Array:
    """The angle of the point whose y is `input` and whose x is `other`."""
    return angle_of(input, other)


@op(promote=FLOATING, refuse="complex", inplace=True)
def hypot(input: Array, other: Array) -> Array:
    """`sqrt(input ** 2 + other ** 2)`, without overflow."""
    return with_tangents(lambda t, y, a, b: t * (a / y), lambda t, y, a, b: t * (b / y))(jnp.hypot)(input, other)


@op(promote=INT_TO_FLOAT, inplace=True, at=TOP | METHOD | SPECIAL)
def sinc(input: Array) -> Array:
    """`sin(pi * input) / (pi * input)`, and 1 at zero."""
    angle = math.pi * input
    # Near zero, the quotient's derivative cancels away all its digits, so the series takes over.
    small = jnp.abs(angle) < 0.1
    near, far = jnp.where(small, angle, 0), jnp.where(small, 1, angle)
    series = sum((-near * near) ** k / math.factorial(2 * k + 1) for k in range(5))
    return jnp.where(small, series, jnp.sin(far) / far)


@op(promote=INT_TO_FLOAT, refuse="complex", linear=True, inplace=True)
def deg2rad(input: Array) -> Array:
    """Convert degrees to radians."""
    return input * (math.pi / 180)


@op(promote=INT_TO_FLOAT, refuse="complex", linear=True, inplace=True)
def rad2deg(input: Array) -> Array:
    """Convert radians to degrees."""
    return input * (180 / math.pi)
