"""Evaluates a polynomial with known coefficients, inside a kernel."""

from __future__ import annotations

from collections.abc import Sequence

from jax import lax

from facade.core.kernels import Array


def polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """The coefficients start with the constant. This traces three times as fast as `jnp.polyval`."""
    *rest, total = map(x.dtype.type, coefficients)
    for coefficient in reversed(rest):
        total = lax.add(lax.mul(total, x), coefficient)
    return total
