"""Distances between every pair of rows."""

from __future__ import annotations

import math

import jax.numpy as jnp
import numpy as np

from facade.core.autocasting import FLOAT32
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, BadValue, Scalar
from facade.core.promotion import MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.functions.tangents import with_tangents
from facade.functions.vector_norms import split_order

# For each `compute_mode`, the number of rows above which Euclidean distances come from a matrix product.
_PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": -1,
    "donot_use_mm_for_euclid_dist": math.inf,
}


def _length(difference: Array, special: float | None, order: Array | None) -> Array:
    """The norm along the last axis. Its order comes as `split_order` gives it."""

    def value(difference: Array, p: Array) -> Array:
        size = jnp.abs(difference)
        if special == 0:
            return jnp.sign(size).sum(-1)
        if special == 1:
            return size.sum(-1)
        if special == 2:
            return jnp.sqrt((size * size).sum(-1))
        return size.max(-1, initial=0) if special == math.inf else (size**p).sum(-1) ** (1 / p)

    def tangent(change: Array, length: Array, difference: Array, p: Array) -> Array:
        # Coincident points get no gradient, and with p=inf each of several largest differences gets all of it.
        size, divisor = jnp.abs(difference), jnp.where(length == 0, 1, length)[..., None]
        if special == 0:
            slope = jnp.zeros_like(difference)
        elif special == 1:
            slope = jnp.sign(difference)
        elif special == 2:
            slope = difference / divisor
        elif special == math.inf:
            slope = jnp.where(size == length[..., None], jnp.sign(difference), 0)
        else:
            slope = jnp.sign(difference) * (jnp.where(size == 0, divisor, size) / divisor) ** (p - 1)
        return (slope * change).sum(-1)

    p = jnp.asarray(special if order is None else order, difference.dtype)
    return with_tangents(tangent, None)(value)(difference, p)


def _order(name: str, p: float) -> tuple[float | None, float | None]:
    order = split_order(name, p)
    if not p >= 0:
        raise RuntimeError(f"{name}: p must not be negative, but got {p}")
    return order


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32)
def _cdist(x1: Array, x2: Array, special: float | None, order: Scalar | None, compute_mode: str) -> Array:
    if compute_mode not in _PRODUCT_ABOVE:
        raise BadValue(f"compute_mode must be one of {list(_PRODUCT_ABOVE)}, not {compute_mode!r}")
    if x1.ndim < 2 or x2.ndim < 2 or x1.shape[-1] != x2.shape[-1]:
        raise RuntimeError(f"expected matrices with equally long rows, but got {list(x1.shape)} and {list(x2.shape)}")
    if special != 2 or max(x1.shape[-2], x2.shape[-2]) <= _PRODUCT_ABOVE[compute_mode]:
        return _length(x1[..., :, None, :] - x2[..., None, :, :], special, order)
    squares = (x1 * x1).sum(-1)[..., :, None] + (x2 * x2).sum(-1)[..., None, :] - 2 * (x1 @ x2.mT)
    return jnp.where(squares <= 0, 0, jnp.sqrt(jnp.where(squares <= 0, 1, squares)))


@composite(at=TOP)
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The p-norm distance from each row of `x1` to each row of `x2`."""
    return _cdist(x1, x2, *_order("cdist", p), compute_mode)


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32)
def _pdist(input: Array, special: float | None, order: Scalar | None) -> Array:
    if input.ndim != 2:
        raise RuntimeError(f"expected a 2D tensor, but got a {input.ndim}D one")
    # The whole square fuses into one loop. Gathering the pairs of rows would store them, and scatter their gradients.
    rows = jnp.arange(len(input))
    differences = jnp.where((rows[:, None] < rows)[..., None], input[:, None] - input, 0)
    return _length(differences, special, order)[np.triu_indices(len(input), 1)]


@composite(at=TOP | FUNCTIONAL)
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The p-norm distance between each pair of rows: the upper triangle of `cdist(input, input)`, flattened."""
    return _pdist(input, *_order("pdist", p))
