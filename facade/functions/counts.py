"""Draws from the Poisson and binomial distributions, as the quantile of one uniform number for each element.

`jax.random`'s samplers take a second to compile at each shape. A Poisson count is a binomial one whose trials are so
many that each has no chance, so both are given by a mean and a chance.
"""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core import loops
from facade.core.declare import TOP, composite, op
from facade.core.kernels import Array, Key, broadcast_shapes, require
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.generators import Generator, next_key

# From this mean up, the series is off by one in about 1 draw of 50,000.
_LARGE_MEAN = 32
# With a smaller mean, a count passes this once in 10**16 draws.
_MAX_SUMMED = 88


def _summed_quantile(mean: Array, chance: Array, uniform: Array) -> Array:
    """Adds up the chances of 0, 1, 2 and so on, until they pass `uniform`."""
    odds, scale = chance / (1 - chance), mean / (1 - chance)

    def add_next(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        k, term, total, count = state
        more = total + term
        goes_on = (more <= uniform) & (more > total)  # Rounding may stop the total short of `uniform`.
        return k + 1, term * (scale - k * odds) * (1 / (k + 1)), more, lax.select(goes_on, count + 1, count)

    none = jnp.exp(mean * jnp.where(chance > 0, jnp.log1p(-chance) / chance, -1))
    zeros = jnp.zeros_like(uniform)
    start: tuple[Array, ...] = jnp.zeros((), uniform.dtype), none, zeros, zeros
    return loops.repeat(_MAX_SUMMED, add_next, start, unroll=True)[-1]


def _expanded_quantile(mean: Array, chance: Array, z: Array) -> Array:
    """Giles and Beentjes's series in the normal quantile `z`."""
    spread, skew, square = chance * (1 - chance), 1 - 2 * chance, z * z
    deviation = lax.sqrt(mean * (1 - chance))
    first = (2 + 2 * chance + skew * square) / 6
    second = z * (14 * spread - 2 - (1 + 2 * spread) * square) / 72
    third = skew * (2 + spread) * ((3 * square + 7) * square - 16) / 1620
    return jnp.floor(mean + (deviation * z + first + (second + third / deviation) / deviation))


def _counts(mean: Array, chance: Array, key: Key) -> Array:
    """For chances of at most a half."""
    small = _summed_quantile(mean, chance, key.uniform(mean.shape, mean.dtype))
    large = _expanded_quantile(mean, chance, key.normal(mean.shape, mean.dtype))
    return jnp.where(mean < _LARGE_MEAN, small, jnp.where(mean < jnp.inf, large, mean))


@op(promote=FLOATING, refuse="complex", linear=True)
def _poisson(input: Array, key: Key) -> Array:
    rate = lax.stop_gradient(input)
    require(rate >= 0, RuntimeError, "every rate must be >= 0")
    return _counts(rate, jnp.zeros((), rate.dtype), key)


@composite(at=TOP)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts from Poisson distributions with the rates in `input`."""
    return _poisson(input, next_key(generator))


@op(promote=FLOATING, refuse="complex", differentiable=False)
def _binomial(count: Array, prob: Array, key: Key) -> Array:
    broadcast_shapes(count.shape, prob.shape)
    trials, rarer = jnp.floor(jnp.maximum(count, 0)), jnp.maximum(jnp.minimum(prob, 1 - prob), 0)
    found = jnp.minimum(_counts(trials * rarer, rarer, key), trials)
    return jnp.where(prob > 0.5, trials - found, found)


@composite(at=TOP)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials that each have chance `prob`."""
    return _binomial(count, prob, next_key(generator))
