"""Joining tensors, and rearranging their elements into new ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, BadValue, Offset, Shape, as_shape, wrap_dim
from facade.core.promotion import EXACT
from facade.core.tensor import Tensor


@op(promote=EXACT, linear=True, at=TOP, aliases=["concat", "concatenate"])
def cat(tensors: Sequence[Array], dim: int = 0) -> Array:
    """Join tensors along an existing dimension."""
    if not tensors:
        raise BadValue("expected a non-empty list of Tensors")
    if any(tensor.ndim == 0 for tensor in tensors):
        raise RuntimeError("a zero-dimensional tensor cannot be concatenated; use stack()")
    # An empty vector can join tensors of any shape, which is how loops often start.
    parts = [tensor for tensor in tensors if tensor.shape != (0,)]
    return jnp.concatenate(parts, wrap_dim(dim, parts[0].ndim)) if parts else tensors[0]


@op(promote=EXACT, linear=True, at=TOP)
def stack(tensors: Sequence[Array], dim: int = 0) -> Array:
    """Join tensors of one shape along a new dimension."""
    if not tensors:
        raise RuntimeError("expected a non-empty list of Tensors")
    return jnp.stack(tensors, wrap_dim(dim, tensors[0].ndim + 1))


@op(linear=True)
def _repeat(input: Array, repeats: Shape) -> Array:
    if len(repeats) < input.ndim or min(repeats, default=0) < 0:
        raise RuntimeError(
            f"needs a count of at least 0 for each of the {input.ndim} dimensions, but got {list(repeats)}"
        )
    return jnp.tile(input, repeats)


@composite(at=METHOD)
def repeat(self: Tensor, *counts: Any, repeats: Sequence[int] | None = None) -> Tensor:
    """Tile this tensor the given number of times along each dimension."""
    return _repeat(self, as_shape(counts if repeats is None else (*counts, repeats)))


def _diagonal_numbers(input: Array) -> Array:
    if input.ndim < 2:
        raise RuntimeError("the tensor must have at least 2 dimensions")
    return jnp.arange(input.shape[-1]) - jnp.arange(input.shape[-2])[:, None]


@op(linear=True, inplace=True)
def tril(input: Array, diagonal: Offset = 0) -> Array:
    """Zero the elements above a diagonal of each matrix."""
    return jnp.where(_diagonal_numbers(input) <= diagonal, input, jnp.zeros_like(input))


@op(linear=True, inplace=True)
def triu(input: Array, diagonal: Offset = 0) -> Array:
    """Zero the elements below a diagonal of each matrix."""
    return jnp.where(_diagonal_numbers(input) >= diagonal, input, jnp.zeros_like(input))
