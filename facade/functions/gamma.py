"""The gamma function and its relatives.

Where a kernel has its own answer, as at a pole, it gives the primitive a harmless argument. The NumPy tier would
otherwise compile the primitive, to learn XLA's convention there.
"""

from __future__ import annotations

import math

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, SPECIAL, TOP, composite, op, publish
from facade.core.kernels import Array, Operand
from facade.core.promotion import FLOATING, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.functions.horner import polynomial
from facade.functions.operands import checked, some_tensor
from facade.functions.tangents import with_tangents

_EVEN_BERNOULLI_NUMBERS = (1, 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)


@with_tangents(None, lambda t, y, s, q: t * (-s * _hurwitz_zeta(s + 1, q)))
def _hurwitz_zeta(s: Array, q: Array) -> Array:
    s, q = jnp.broadcast_arrays(s, q)
    # XLA's series is only good near and above zero. Below it, the terms with negative bases are summed by reflection.
    reflected = jnp.stack([q - jnp.floor(q), jnp.ceil(q) - q, 1 - q])
    starts = jnp.where(q < 0, reflected, q)
    powers = jnp.stack([jnp.where((s <= 1) | (s == jnp.inf), jnp.nan, s)] * 3)
    sums = lax.zeta(powers, jnp.where((starts == 0) | jnp.isinf(starts), jnp.nan, starts))
    # Where the series overflows or underflows, its first term is all that counts.
    direct, near, far = jnp.where(jnp.isnan(sums) & (s > 1), starts**-s, sums)
    sign = jnp.where(s % 2 == 0, 1, -1).astype(s.dtype)
    result = jnp.where(q < 0, jnp.where(s == jnp.floor(s), direct + sign * (near - far), jnp.nan), direct)
    pole = (s == 1) | ((s > 1) & (q <= 0) & (q == jnp.floor(q)))
    return jnp.where(s < 1, jnp.nan, jnp.where(pole, jnp.inf, result))


def _trigamma(x: Array) -> Array:
    """Ten terms of its series, and Stirling's estimate of the rest. It takes no power, and so is far quicker."""
    mirrored = jnp.where(x < 0, 1 - x, x)
    bases = lax.broadcasted_iota(x.dtype, (10, *x.shape), 0) + mirrored
    inverse = 1 / (mirrored + 10)
    square = inverse * inverse
    total = (1 / (bases * bases)).sum(0) + square / 2 + inverse * polynomial(_EVEN_BERNOULLI_NUMBERS, square)
    return jnp.where(x < 0, (math.pi / jnp.sin(math.pi * (x - jnp.round(x)))) ** 2 - total, total)


def _polygamma(n: int, input: Array) -> Array:
    @with_tangents(lambda t, y, x: t * _polygamma(n + 1, x))
    def evaluate(x: Array) -> Array:
        if n == 0:
            return jnp.where(x == 0, -1 / x, lax.digamma(jnp.where(x == 0, 1, x)))
        if n == 1:
            return _trigamma(x)
        series = _hurwitz_zeta(jnp.full((), n + 1, x.dtype), x)
        return (-1) ** (n + 1) * jnp.exp(jnp.full((), math.lgamma(n + 1), x.dtype)) * series

    return evaluate(input)


@with_tangents(lambda t, y, x: t * _polygamma(0, x))
def log_gamma(x: Array) -> Array:
    """`lax.lgamma`, but exactly zero at 1 and 2, where it gives the logarithms of 0! and 1!."""
    return jnp.where((x == 1) | (x == 2), 0, lax.lgamma(x))


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True)
def lgamma(input: Array) -> Array:
    """The logarithm of the magnitude of the gamma function."""
    return log_gamma(input)


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True, at=TOP | METHOD | SPECIAL)
def digamma(input: Array) -> Array:
    """The derivative of `lgamma`."""
    return _polygamma(0, input)


@op(promote=INT_TO_FLOAT, refuse="complex", at=TOP | SPECIAL)
def polygamma(n: int, input: Array) -> Array:
    """The `n`th derivative of `digamma`."""
    if n < 0:
        raise RuntimeError(f"n cannot be negative, but got {n}")
    return _polygamma(n, input)


@composite(name="polygamma", at=METHOD, inplace=True)
def _polygamma_method(self: Tensor, n: int) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, self)


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True)
def mvlgamma(input: Array, p: int) -> Array:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    if p < 1:
        raise RuntimeError(f"p must be at least 1, but got {p}")
    terms = log_gamma(input[..., None] - jnp.arange(p, dtype=input.dtype) / 2)
    return terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


def _share_for_large_shape(a: Array, x: Array, lower: bool) -> Array:
    """The first two terms of Temme's expansion about the normal distribution."""
    excess = (x - a) / a
    series = polynomial([2 / k for k in range(2, 18)], -excess)
    direct = jnp.sign(excess) * jnp.sqrt(2 * (excess - jnp.log1p(excess)))
    eta = jnp.where(jnp.abs(excess) < 0.1, excess * jnp.sqrt(series), jnp.where(x == jnp.inf, x, direct))
    near = jnp.clip(eta, -1.5, 1.5)  # Beyond this, the exponential below is negligible.
    first = polynomial([-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600], near)
    second = polynomial([-1 / 540, -1 / 288, 1 / 378], near)
    z, sign = eta * jnp.sqrt(a / 2), -1 if lower else 1
    return lax.erfc(sign * z) / 2 + sign * jnp.exp(-z * z) * lax.rsqrt(2 * math.pi * a) * (first + second / a)


def _incomplete_gamma(input: Array, other: Array, lower: bool) -> Array:
    def slope(tangent: Array, result: Array, a: Array, x: Array) -> Array:
        return (tangent if lower else -tangent) * jnp.exp((a - 1) * jnp.log(x) - x - log_gamma(a))

    @with_tangents(None, slope)
    def share(a: Array, x: Array) -> Array:
        all_below, all_above = (a == 0) & (x > 0), (a == jnp.inf) & (x >= 0) & (x < a)
        # As the shape grows, XLA's series loses digits and takes more terms, until it never ends.
        large = (a > (1e4 if a.dtype == jnp.float64 else 50)) & (a < jnp.inf) & (x >= 0)
        summed = (lax.igamma if lower else lax.igammac)(jnp.where(large | (a == 0) | jnp.isinf(a), jnp.nan, a), x)
        result = jnp.where(large, _share_for_large_shape(a, x, lower), summed)
        return jnp.where(all_below | all_above, all_below == lower, result)

    return share(*jnp.broadcast_arrays(input, other))


@op(promote=FLOATING, refuse="complex", inplace=True)
def igamma(input: Array, other: Array) -> Array:
    """The regularised lower incomplete gamma function of shape `input`, at `other`."""
    return _incomplete_gamma(input, other, lower=True)


@op(promote=FLOATING, refuse="complex", inplace=True)
def igammac(input: Array, other: Array) -> Array:
    """`1 - igamma(input, other)`, accurate when it is small."""
    return _incomplete_gamma(input, other, lower=False)


@op(promote=checked(INT_TO_FLOAT, some_tensor), refuse="complex", at=SPECIAL, node="SpecialZetaBackward0")
def zeta(input: Operand, other: Operand) -> Array:
    """The Hurwitz zeta function: the sum of `(other + k) ** -input` over k from 0."""
    return _hurwitz_zeta(input, other)


publish(lgamma, "gammaln", SPECIAL)
publish(digamma, "psi", SPECIAL)
publish(mvlgamma, "multigammaln", SPECIAL)
publish(igamma, "gammainc", SPECIAL)
publish(igammac, "gammaincc", SPECIAL)
