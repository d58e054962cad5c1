"""Dropout."""

from __future__ import annotations

import jax.numpy as jnp

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Key, Scalar
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.activations import maybe_in_place
from facade.functions.generators import next_key


@op(promote=FLOATING, linear=True, node="MulBackward0")
def _dropout(input: Array, key: Key, p: Scalar, scale: Scalar) -> Array:
    return input * jnp.where(key.uniform(input.shape, jnp.float32) >= p, scale, 0)


@composite(at=FUNCTIONAL)
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each element with chance `p` and scale up the others."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not training or p == 0:
        return input
    return maybe_in_place(input, _dropout(input, next_key(), p, 1 / (1 - p) if p < 1 else 0.0), inplace)
