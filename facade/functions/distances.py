"""Distances between every pair of rows."""

from __future__ import annotations

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from facade.core.declare import FUNCTIONAL, TOP, op
from facade.core.kernels import Array, BadValue
from facade.core.promotion import MATCHING_FLOAT

# For each `compute_mode`, the number of rows above which Euclidean distances come from a matrix product.
_PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _length(difference: Array, p: float) -> Array:
    """The p-norm along the last axis."""
    size = jnp.abs(difference)
    if p == 0:
        return jnp.sign(size).sum(-1)
    if p == 1:
        return size.sum(-1)
    if p == 2:
        return jnp.sqrt((size * size).sum(-1))
    return size.max(-1, initial=0) if p == math.inf else (size**p).sum(-1) ** (1 / p)


@_length.defjvp
def _length_jvp(p: float, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Coincident points get no gradient, and with p=inf each of several largest differences gets all of it.
    (difference,), (change,) = primals, tangents
    length = _length(difference, p)
    size, divisor = jnp.abs(difference), jnp.where(length == 0, 1, length)[..., None]
    if p == 0:
        slope = jnp.zeros_like(difference)
    elif p == 2:
        slope = difference / divisor
    elif p == math.inf:
        slope = jnp.where(size == length[..., None], jnp.sign(difference), 0)
    else:
        slope = jnp.sign(difference) * (jnp.where(size == 0, divisor, size) / divisor) ** (p - 1)
    return length, (slope * change).sum(-1)


def _require_order(p: float) -> None:
    if not p >= 0:
        raise RuntimeError(f"p must not be negative, but got {p}")


@op(promote=MATCHING_FLOAT, refuse="complex", autocast="float32", at=TOP, out=False)
def cdist(x1: Array, x2: Array, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Array:
    """The p-norm distance from each row of `x1` to each row of `x2`."""
    if compute_mode not in _PRODUCT_ABOVE:
        raise BadValue(f"compute_mode must be one of {list(_PRODUCT_ABOVE)}, not {compute_mode!r}")
    if x1.ndim < 2 or x2.ndim < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError(f"expected matrices with equally long rows, but got {list(x1.shape)} and {list(x2.shape)}")
    _require_order(p)
    if p != 2 or max(x1.shape[-2], x2.shape[-2]) <= _PRODUCT_ABOVE[compute_mode]:
        return _length(x1[..., :, None, :] - x2[..., None, :, :], p)
    squares = (x1 * x1).sum(-1)[..., :, None] + (x2 * x2).sum(-1)[..., None, :] - 2 * (x1 @ x2.mT)
    return jnp.where(squares <= 0, 0, jnp.sqrt(jnp.where(squares <= 0, 1, squares)))


@op(promote=MATCHING_FLOAT, refuse="complex", autocast="float32", at=TOP | FUNCTIONAL, out=False)
def pdist(input: Array, p: float = 2) -> Array:
    """The p-norm distance between each pair of rows: the upper triangle of `cdist(input, input)`, flattened."""
    if input.ndim != 2:
        raise RuntimeError(f"expected a 2D tensor, but got a {input.ndim}D one")
    _require_order(p)
    first, second = np.triu_indices(input.shape[0], 1)
    return _length(input[first] - input[second], p)
