"""The error function, the normal distribution function, and the terms of entropies."""

from __future__ import annotations

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import METHOD, SPECIAL, TOP, op
from facade.core.kernels import Array, Operand
from facade.core.promotion import INT_TO_FLOAT
from facade.functions.horner import polynomial
from facade.functions.operands import checked, some_tensor
from facade.functions.tangents import only_where, with_tangents

_ROOT_HALF = math.sqrt(0.5)
_ROOT_PI = math.sqrt(math.pi)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True, at=TOP | METHOD | SPECIAL)
def erf(input: Array) -> Array:
    """The error function."""
    return lax.erf(input)


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True, at=TOP | METHOD | SPECIAL)
def erfc(input: Array) -> Array:
    """`1 - erf(input)`, accurate when it is small."""
    return lax.erfc(input)


@with_tangents(lambda t, y, x: t * (_ROOT_PI / 2 * jnp.exp(y * y)))
def _erfinv(x: Array) -> Array:
    # XLA's estimate loses digits near 1 and -1, and one step of Newton's method restores them.
    size, estimate = jnp.abs(x), lax.erf_inv(x)
    step = (lax.erfc(jnp.abs(estimate)) - (1 - size)) * (_ROOT_PI / 2 * jnp.exp(estimate * estimate))
    return jnp.where((size > 0.9) & (size < 1), estimate + jnp.sign(x) * step, estimate)


@op(promote=INT_TO_FLOAT, refuse="complex", autocast=FLOAT32_ON_CUDA, inplace=True, at=TOP | METHOD | SPECIAL)
def erfinv(input: Array) -> Array:
    """The inverse of `erf`."""
    return _erfinv(input)


@with_tangents(lambda t, y, x: t * (2 * x * y - 2 / _ROOT_PI))
def _scaled_erfc(x: Array) -> Array:
    # From 4 up, the product loses digits and then overflows, while Laplace's continued fraction has converged.
    fraction = x
    for level in range(24 if x.dtype == jnp.float64 else 8, 0, -1):
        fraction = x + (level / 2) / fraction
    return jnp.where(x < 4, jnp.exp(x * x) * lax.erfc(x), 1 / (_ROOT_PI * fraction))


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialErfcxBackward0")
def erfcx(input: Array) -> Array:
    """`exp(input ** 2) * erfc(input)`, without overflow."""
    return _scaled_erfc(input)


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL)
def ndtr(input: Array) -> Array:
    """The standard normal distribution function."""
    return lax.erfc(-input * _ROOT_HALF) / 2


@with_tangents(lambda t, y, x: t * (jnp.exp(-y - x * x / 2) / _ROOT_TWO_PI))
def _log_ndtr(x: Array) -> Array:
    scaled = x * _ROOT_HALF
    return jnp.where(x < -1, jnp.log(_scaled_erfc(-scaled) / 2) - scaled * scaled, jnp.log1p(-lax.erfc(scaled) / 2))


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialLogNdtrBackward0")
def log_ndtr(input: Array) -> Array:
    """The logarithm of `ndtr`, accurate in both tails."""
    return _log_ndtr(input)


def _far_quantile(tail: Array) -> Array:
    """About the point beyond which a tiny `tail` lies, from the asymptotic series for its logarithm."""
    square = depth = -2 * jnp.log(tail) - math.log(2 * math.pi)
    for _ in range(3):
        square = depth - lax.log(square) + polynomial([0, -2, 5], lax.reciprocal(square))
    return jnp.where(tail == 0, jnp.inf, jnp.sqrt(square))


@with_tangents(lambda t, y, p: t * (_ROOT_TWO_PI * jnp.exp(y * y / 2)))
def _ndtri(p: Array) -> Array:
    # JAX's own takes over twice as long to trace.
    tail = jnp.minimum(p, 1 - p)
    x = estimate = jnp.where(tail > 1e-5, lax.erf_inv(1 - 2 * tail) / _ROOT_HALF, _far_quantile(tail))
    # Newton's method on the tail's logarithm restores the digits that `1 - 2 * tail` has lost.
    for _ in range(2 if p.dtype == jnp.float64 else 1):
        scaled = x * _ROOT_HALF
        beyond = lax.erfc(scaled) / 2
        x += beyond * jnp.exp(scaled * scaled) * _ROOT_TWO_PI * jnp.log(beyond / tail)
    size = jnp.where((tail < 0.1) & (tail > 1e3 * jnp.finfo(p.dtype).tiny), x, estimate)  # Below that, erfc underflows.
    return jnp.where(p < 0.5, -size, size)


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialNdtriBackward0")
def ndtri(input: Array) -> Array:
    """The inverse of `ndtr`."""
    return _ndtri(input)


@with_tangents(lambda t, y, x: -t * (1 + jnp.log(x)))
def _entropy_term(x: Array) -> Array:
    return jnp.where(x < 0, -jnp.inf, jnp.where(x == 0, 0, -x * jnp.log(x)))


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialEntrBackward0")
def entr(input: Array) -> Array:
    """`-input * log(input)`: zero at zero, and minus infinity below it."""
    return _entropy_term(input)


def _times_logarithm(log: Callable[[Array], Array], pole: int) -> Callable[..., Array]:
    """`x * log(y)`, which is zero where `x` is. `pole` is the `y` at which `log` is minus infinity."""

    def tangent_of_x(tangent: Array, result: Array, x: Array, y: Array) -> Array:
        defined = (x != 0) | ~(y <= pole)
        return only_where(defined, tangent) * log(jnp.where(defined, y, 1))

    @with_tangents(tangent_of_x, lambda t, _, x, y: t * (x / (y - pole)))
    def product(x: Array, y: Array) -> Array:
        return jnp.where((x == 0) & ~jnp.isnan(y), 0, x * log(y))

    return product


@op(promote=checked(INT_TO_FLOAT, some_tensor), refuse="complex", inplace=True, at=TOP | METHOD | SPECIAL)
def xlogy(input: Operand, other: Operand) -> Array:
    """`input * log(other)`, and zero where `input` is zero."""
    return _times_logarithm(jnp.log, 0)(input, other)


@op(promote=checked(INT_TO_FLOAT, some_tensor), refuse="complex", at=SPECIAL, node="SpecialXlog1PyBackward0")
def xlog1py(input: Operand, other: Operand) -> Array:
    """`input * log1p(other)`, and zero where `input` is zero."""
    return _times_logarithm(jnp.log1p, -1)(input, other)
