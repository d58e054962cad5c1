"""Draws from the other distributions. Only the gamma and Dirichlet draws pass gradients to their parameters."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core import loops
from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, Key, Number, Operand, Scalar, broadcast_shapes, require
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.core.writes import write
from facade.functions.generators import Generator, next_key
from facade.functions.operands import into_same_dtype
from facade.functions.sorting import insertion_points

# Up to this many, comparing each sample with each category takes less time than tracing a search does.
_FEW_COMPARISONS = 1 << 16
_NEAR_ZERO = -40  # As a logarithm.


def _open_uniform(key: Key, like: Array) -> Array:
    """Evenly spread over (0, 1), in at least float32, so that its logarithm is finite."""
    dtype = jnp.promote_types(like.dtype, jnp.float32) if jnp.issubdtype(like.dtype, jnp.floating) else jnp.float32
    return jnp.maximum(key.uniform(like.shape, dtype), float(jnp.finfo(dtype).epsneg) / 2)


def _check(holds: bool, name: str, wanted: str, given: float) -> None:
    if not holds:
        raise RuntimeError(f"{name}: expected {wanted}, but got {given}")


@op(refuse="complex", linear=True)
def _bernoulli(input: Array, key: Key, p: Operand) -> Array:
    if broadcast_shapes(input.shape, p.shape) != input.shape:
        raise RuntimeError(f"chances of shape {list(p.shape)} cannot be broadcast to {list(input.shape)}")
    if not jnp.issubdtype(p.dtype, jnp.floating):
        raise NotImplementedError(f"the chances must be floating point, not {p.dtype}")
    require((p >= 0) & (p <= 1), RuntimeError, "every chance must be between 0 and 1")
    dtype = jnp.promote_types(p.dtype, jnp.float32)
    return (key.uniform(input.shape, dtype) < p.astype(dtype)).astype(input.dtype)


@composite(out=True)
def bernoulli(input: Tensor, p: Tensor | Number | None = None, *, generator: Generator | None = None) -> Tensor:
    """Ones with the chances in `input`, or with chance `p` if that is given, and zeros elsewhere."""
    if p is not None and not isinstance(p, Tensor):
        p = float(p.real)
        _check(0 <= p <= 1, "bernoulli", "p in [0, 1]", p)
    return _bernoulli(input, next_key(generator), input if p is None else p)


@composite(at=METHOD)
def bernoulli_(self: Tensor, p: Tensor | Number = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones with chance `p`, and zeros elsewhere."""
    return write(self, bernoulli(self, p, generator=generator))


@op(refuse="bool integer complex", linear=True)
def _exponential(input: Array, key: Key, lambd: Scalar) -> Array:
    drawn = (-jnp.log(_open_uniform(key, input)) / lambd).astype(input.dtype)
    # Gumbel noise takes the logarithm of this, so float16 must not round it to zero.
    return jnp.maximum(drawn, jnp.finfo(input.dtype).smallest_subnormal) if input.dtype == jnp.float16 else drawn


@composite(at=METHOD)
def exponential_(self: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers from the exponential distribution with rate `lambd`."""
    _check(lambd > 0, "exponential_", "lambd > 0", lambd)
    return write(self, _exponential(self, next_key(generator), float(lambd)))


@op(refuse="bool complex", linear=True)
def _geometric(input: Array, key: Key, p: Scalar) -> Array:
    uniform = _open_uniform(key, input)
    return jnp.ceil(jnp.log(uniform) / jnp.log1p(-p.astype(uniform.dtype))).astype(input.dtype)


@composite(at=METHOD)
def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to and including the first success, when each has chance `p`."""
    _check(0 < p < 1, "geometric_", "p in (0, 1)", p)
    return write(self, _geometric(self, next_key(generator), float(p)))


@op(refuse="bool integer complex", linear=True)
def _cauchy(input: Array, key: Key, median: Scalar, sigma: Scalar) -> Array:
    return (median + sigma * jnp.tan(jnp.pi * (_open_uniform(key, input) - 0.5))).astype(input.dtype)


@composite(at=METHOD)
def cauchy_(self: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers from a Cauchy distribution."""
    _check(sigma > 0, "cauchy_", "sigma > 0", sigma)
    return write(self, _cauchy(self, next_key(generator), float(median), float(sigma)))


@op(refuse="bool integer complex", linear=True)
def _log_normal(input: Array, key: Key, mean: Scalar, std: Scalar) -> Array:
    return jnp.exp(key.normal(input.shape, mean.dtype) * std + mean).astype(input.dtype)


@composite(at=METHOD)
def log_normal_(self: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers whose logarithms have this mean and standard deviation."""
    _check(std > 0, "log_normal_", "std > 0", std)
    return write(self, _log_normal(self, next_key(generator), float(mean), float(std)))


@jax.custom_jvp
def _log_gamma_draw(concentration: Array, key: Key) -> Array:
    """Marsaglia and Tsang's method, on all elements at once. `jax.random.gamma` takes seconds to compile."""
    shape, dtype = concentration.shape, concentration.dtype
    boosted = concentration < 1
    d = concentration + boosted - 1 / 3

    def attempt(state: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        lane, waiting, found = state
        z = key.normal(shape, dtype, lane)
        t = z * lax.rsqrt(9 * d)
        log_cube = 3 * jnp.log1p(t)
        bound = z * z / 2 + d * (log_cube - t * (3 + t * (3 + t)))
        rejected = (t <= -1) | (jnp.log(key.uniform(shape, dtype, lane + 1)) >= bound)
        return lane + 2, waiting & rejected, jnp.where(waiting, log_cube, found)

    start = (jnp.uint32(1), jnp.ones(shape, bool), jnp.zeros(shape, dtype))
    log_cube = loops.while_loop(lambda state: state[1].any(), attempt, start)[2]
    return jnp.log(d) + log_cube + jnp.where(boosted, jnp.log(_open_uniform(key, d)) / concentration, 0)


@_log_gamma_draw.defjvp
def _log_gamma_draw_jvp(primals: tuple[Array, Key], tangents: tuple[Array, Any]) -> tuple[Array, Array]:
    """The draw moves so that its quantile stays fixed. Near zero, where it underflows, that has a closed form."""
    concentration, key = primals
    log_drawn = _log_gamma_draw(concentration, key)
    drawn = jnp.exp(jnp.maximum(log_drawn, _NEAR_ZERO))
    slope = jnp.where(
        log_drawn > _NEAR_ZERO,
        lax.random_gamma_grad(concentration, drawn) / drawn,
        (lax.digamma(concentration + 1) - log_drawn) / concentration,
    )
    return log_drawn, slope * tangents[0]


@op(promote=FLOATING, refuse="complex", node="StandardGammaBackward0")
def _gamma(input: Array, key: Key, least: float) -> Array:
    return jnp.maximum(jnp.exp(_log_gamma_draw(input, key)), least)


@composite(at=TOP, name="_standard_gamma")
def standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Positive numbers from gamma distributions of unit scale, differentiable in their concentrations."""
    return _gamma(input, next_key(generator), _smallest(input))


@op(promote=FLOATING, refuse="complex")
def _dirichlet(input: Array, key: Key, least: float) -> Array:
    # In logarithms, because small concentrations give draws that all underflow.
    return jnp.maximum(jax.nn.softmax(_log_gamma_draw(input, key)), least)


@composite(at=TOP, name="_sample_dirichlet")
def sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Positive rows that sum to one, from Dirichlet distributions, differentiable in their concentrations."""
    return _dirichlet(input, next_key(generator), _smallest(input))


def _smallest(input: Tensor) -> float:
    return float(jnp.finfo(input.dtype._numpy).tiny) if input.dtype.is_floating_point else 0.0


@op(refuse="bool integer complex", differentiable=False)
def _multinomial(input: Array, key: Key, num_samples: int, replacement: bool) -> Array:
    if input.ndim not in (1, 2):
        raise RuntimeError(f"the weights must have 1 or 2 dimensions, not {input.ndim}")
    if num_samples <= 0 or input.shape[-1] == 0 or (not replacement and num_samples > input.shape[-1]):
        raise RuntimeError(f"cannot draw {num_samples} samples from {input.shape[-1]} categories")
    if input.shape[-1] > 2**24:
        raise RuntimeError(f"there can be at most 2**24 categories, but there are {input.shape[-1]}")
    weights = input.astype(jnp.promote_types(input.dtype, jnp.float32))
    require(jnp.isfinite(weights) & (weights >= 0), RuntimeError, "the weights contain inf, nan or an element < 0")
    require(weights.sum(-1) > 0, RuntimeError, "the weights must have a positive sum")
    if replacement and num_samples > 1:
        # A parallel sum rounds each prefix differently, which could give a zero weight a sliver of its own.
        edges = lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights, -1), 0), input.ndim - 1)
        points = (1 - key.uniform((*input.shape[:-1], num_samples), weights.dtype)) * edges[..., -1:]
        if input.size * num_samples <= _FEW_COMPARISONS:
            return (edges[..., None, :] < points[..., None]).sum(-1, jnp.int64)
        return insertion_points(edges, points, right=False)
    # A race of exponential clocks: each category finishes at a rate equal to its weight.
    waits = -jnp.log(_open_uniform(key, weights))
    speeds = jnp.where(weights > 0, weights / waits, -1)
    if num_samples == 1:
        return jnp.argmax(speeds, -1, keepdims=True).astype(jnp.int64)
    return lax.top_k(speeds, num_samples)[1].astype(jnp.int64)


@composite()
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Draw indices with chances in proportion to the weights in each row."""
    return into_same_dtype("multinomial", _multinomial(input, next_key(generator), num_samples, replacement), out)
