"""Joining tensors, and making grids and combinations of their elements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import TOP, composite, op
from facade.core.kernels import Array, BadValue, wrap_dim
from facade.core.promotion import EXACT
from facade.core.tensor import Tensor
from facade.functions.parts import MAX_PARTS, in_groups
from facade.functions.shapes import atleast_1d, atleast_2d, atleast_3d, check_tensors, expand, reshape, view


def _distinct_shapes(tensors: Sequence[Array]) -> str:
    return " and ".join(dict.fromkeys(str(list(tensor.shape)) for tensor in tensors))


def _go_in_groups(tensors: Sequence[Tensor]) -> bool:
    """Not if their dtypes are mixed, because each must be rounded just once, to the type of the whole."""
    return len(tensors) > MAX_PARTS and len({tensor.dtype for tensor in tensors}) == 1


@op(promote=EXACT, linear=True)
def _cat(tensors: Sequence[Array], dim: int) -> Array:
    if not tensors:
        raise BadValue("expected a non-empty list of Tensors")
    if any(tensor.ndim == 0 for tensor in tensors):
        raise RuntimeError("a zero-dimensional tensor cannot be concatenated; use stack()")
    # An empty vector can join tensors of any shape, which is how loops often start.
    parts = [tensor for tensor in tensors if tensor.shape != (0,)]
    if not parts:
        return jnp.concatenate(tensors)
    dim = wrap_dim(dim, parts[0].ndim)
    if len({(part.ndim, part.shape[:dim], part.shape[dim + 1 :]) for part in parts}) > 1:
        raise RuntimeError(f"Sizes of tensors must match except in dimension {dim}, but got {_distinct_shapes(parts)}")
    return jnp.concatenate(parts, dim)


@composite(at=TOP, out=True, aliases=["concat", "concatenate"])
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an existing dimension."""
    check_tensors("cat", tensors)
    if _go_in_groups(tensors):
        return cat([_cat(group, dim) for group in in_groups(tensors)], dim)
    return _cat(tensors, dim)


@op(promote=EXACT, linear=True)
def _stack(tensors: Sequence[Array], dim: int) -> Array:
    if len({tensor.shape for tensor in tensors}) > 1:
        raise RuntimeError(f"expects each tensor to be equal size, but got {_distinct_shapes(tensors)}")
    return jnp.stack(tensors, wrap_dim(dim, tensors[0].ndim + 1))


@composite(at=TOP, out=True)
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    if _go_in_groups(_some("stack", tensors)) and len({tensor.shape for tensor in tensors}) == 1:
        return cat([_stack(group, dim) for group in in_groups(tensors)], dim)
    return _stack(tensors, dim)


def _some(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    check_tensors(name, tensors)
    if not tensors:
        raise RuntimeError(f"{name} expects a non-empty list of Tensors")
    return tensors


@composite(at=TOP, out=True)
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, and other tensors along their second dimension."""
    parts = atleast_1d(_some("hstack", tensors))
    return cat(parts, 0 if parts[0].ndim == 1 else 1)


@composite(at=TOP, out=True, aliases=["row_stack"])
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their first dimension, with vectors as rows."""
    return cat(atleast_2d(_some("vstack", tensors)), 0)


@composite(at=TOP, out=True)
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their third dimension, after `atleast_3d`."""
    return cat(atleast_3d(_some("dstack", tensors)), 2)


@composite(at=TOP, out=True)
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their second dimension, with vectors as columns."""
    return cat([part if part.ndim > 1 else reshape(part, -1, 1) for part in _some("column_stack", tensors)], 1)


@op(promote=EXACT, linear=True)
def _block_diag(tensors: Sequence[Array]) -> Array:
    if any(tensor.ndim > 2 for tensor in tensors):
        raise RuntimeError(f"the tensors must have 2 or fewer dimensions, but got {_distinct_shapes(tensors)}")
    blocks = [jnp.atleast_2d(tensor) for tensor in tensors]
    edges = [0, *itertools.accumulate(block.shape[1] for block in blocks)]
    zero = jnp.zeros((), blocks[0].dtype)
    margins = [(left, edges[-1] - right, 0) for left, right in itertools.pairwise(edges)]
    return jnp.concatenate([lax.pad(b, zero, [(0, 0, 0), margin]) for b, margin in zip(blocks, margins, strict=True)])


@composite(at=TOP)
def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere."""
    check_tensors("block_diag", tensors)
    if _go_in_groups(tensors):
        return block_diag(*map(_block_diag, in_groups(tensors)))
    return _block_diag(tensors or [Tensor(1, 0)])


@composite(at=TOP)
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Views of each vector, repeated over the grid that they all span. "xy" swaps the grid's first two dimensions."""
    vectors = _some("meshgrid", tensors[0] if len(tensors) == 1 and not isinstance(tensors[0], Tensor) else tensors)
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}')
    if any(v.ndim > 1 or v.dtype is not vectors[0].dtype for v in vectors):
        raise RuntimeError(f"meshgrid expects vectors of the same dtype, but got {[v._spec for v in vectors]}")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis]._spec.numel for axis in axes]
    return tuple(
        expand(view(vector, [n if axis == own else 1 for axis, n in enumerate(shape)]), shape)
        for vector, own in zip(vectors, axes, strict=True)
    )


@composite(at=TOP)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from every vector. A single vector is returned as it is."""
    if any(tensor.ndim != 1 for tensor in _some("cartesian_prod", tensors)):
        raise RuntimeError(f"cartesian_prod expects vectors, but got {[tensor._spec for tensor in tensors]}")
    return tensors[0] if len(tensors) == 1 else stack(meshgrid(tensors), -1).flatten(0, -2)


@op(linear=True, at=TOP, out=False)
def combinations(input: Array, r: int = 2, with_replacement: bool = False) -> Array:
    """A row for each way to choose `r` elements of a vector, in their order."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"expects a vector and a count of at least 0, but got {list(input.shape)} and {r}")
    if r == 0:
        return input[:0]
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return input[np.fromiter(choose(range(len(input)), r), np.dtype((np.int64, (r,))))]
