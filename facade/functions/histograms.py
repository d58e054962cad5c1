"""Counting elements in bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import TOP, composite, named_results, op
from facade.core.kernels import Array, Scalar, Shape, require
from facade.core.promotion import EXACT, FLOATING
from facade.core.tensor import Tensor
from facade.functions.arithmetic import exact_divide
from facade.functions.operands import check_tensor, checked, same_dtype
from facade.functions.sorting import insertion_points
from facade.functions.tangents import only_where

_HISTOGRAM = named_results("histogram", "hist bin_edges")
_HISTOGRAMDD = named_results("histogramdd", "hist bin_edges")
# Comparing with each of so many runs as fast as a search, and is far quicker to trace.
_FEW_FENCES = 8


def _span(values: Array) -> tuple[Array, Array]:
    """The least and the greatest along the first axis."""
    if values.size == 0:
        return jnp.zeros(values.shape[1:], values.dtype), jnp.ones(values.shape[1:], values.dtype)
    return values.min(0), values.max(0)


def _outer_edges(low: Array, high: Array, bins: int, margin: float) -> tuple[Array, Array]:
    """Check ranges, and widen one by `margin` if it is a single point."""
    if bins < 1:
        raise RuntimeError(f"the number of bins must be positive, but got {bins}")
    require(jnp.isfinite(low) & jnp.isfinite(high), RuntimeError, "the range of the bins is not finite")
    require(~(low > high), RuntimeError, "the range of the bins must not end before it starts")
    return jnp.where(low == high, low - margin, low), jnp.where(low == high, high + margin, high)


def _totals(positions: Array, inside: Array, weights: Array | None, size: int, dtype: Any) -> Array:
    """Plain counts are kept as integers, because a float32 stops growing at 2 ** 24."""
    weights = inside.astype(jnp.int64) if weights is None else only_where(inside, weights)
    totals = jnp.zeros(size, weights.dtype).at[positions].add(weights, mode="clip", wrap_negative_indices=False)
    return totals.astype(dtype)


@op(promote=FLOATING, refuse="complex", differentiable=False)
def histc(input: Array, bins: int = 100, min: Scalar = 0, max: Scalar = 0) -> Array:
    """Count the elements in equal bins from `min` to `max`. If those are equal, the bins span the elements."""
    values = input.ravel()
    least, most = _span(values)
    low, high = _outer_edges(jnp.where(min == max, least, min), jnp.where(min == max, most, max), bins, 1)
    positions = exact_divide((values - low) * bins, high - low).astype(jnp.int64)
    return _totals(positions, (values >= low) & (values <= high), None, bins, input.dtype)


@op(promote=FLOATING, refuse="complex", differentiable=False)
def _even_edges(points: Array, bins: Shape, limits: Sequence[Scalar]) -> tuple[Array, ...]:
    low, high = (jnp.stack(limits[0::2]), jnp.stack(limits[1::2])) if limits else _span(points.reshape(-1, len(bins)))
    low, high = _outer_edges(low[:, None], high[:, None], min(bins), 0.5)
    counts, steps = np.array(bins, points.dtype)[:, None], jnp.arange(max(bins) + 1, dtype=points.dtype)
    step = exact_divide(high - low, jnp.asarray(counts))
    # Each half is measured from its own end, so that both ends are exact.
    rows = jnp.where(steps < (counts + 1) // 2, low + step * steps, high - step * (counts - steps))
    return tuple(lax.slice(row, [0], [count + 1]) for row, count in zip(jnp.unstack(rows), bins, strict=True))


def _fences_passed(fences: Array, values: Array) -> Array:
    if len(fences) > _FEW_FENCES:
        return insertion_points(fences, values, right=True)
    return lax.reduce_sum(lax.le(lax.expand_dims(fences, [1]), lax.expand_dims(values, [0])).astype(jnp.int64), [0])


@op(promote=checked(EXACT, same_dtype), refuse="bool integer complex", differentiable=False)
def _histogram(points: Array, edges: Sequence[Array], weight: Array | None, density: bool) -> Array:
    if weight is not None and weight.shape != points.shape[:-1]:
        raise RuntimeError(f"weight must have shape {list(points.shape[:-1])}, not {list(weight.shape)}")
    points = points.reshape(-1, len(edges))
    for fences in edges:
        if fences.ndim != 1 or fences.size < 2:
            raise RuntimeError(f"bin edges must be a vector of at least 2 numbers, not of shape {list(fences.shape)}")
    shape = [fences.size - 1 for fences in edges]
    firsts, inner, lasts = zip(*(lax.split(fences, [1, fences.size - 2, 1]) for fences in edges), strict=True)
    inside = ((points >= lax.concatenate(firsts, 0)) & (points <= lax.concatenate(lasts, 0))).all(1)
    positions, *others = map(_fences_passed, inner, jnp.unstack(points, axis=1))
    for bins, position in zip(shape[1:], others, strict=True):
        positions = lax.add(lax.mul(positions, np.int64(bins)), position)
    weights = None if weight is None else weight.ravel()
    totals = _totals(positions, inside, weights, math.prod(shape), points.dtype).reshape(shape)
    if not density:
        return totals
    widths = (
        lax.broadcast_in_dim(lax.sub(fences[1:], fences[:-1]), shape, [axis]) for axis, fences in enumerate(edges)
    )
    return totals / totals.sum() / reduce(lax.mul, widths)


def _in_bins(
    name: str, points: Tensor, bins: Sequence[Any], range: Sequence[float] | None, weight: Tensor | None, density: bool
) -> tuple[Tensor, tuple[Tensor, ...]]:
    axes = points.shape[-1]
    if len(bins) != axes or (range is not None and len(range) != 2 * axes):
        raise RuntimeError(f"{name}: expected bins, and a pair of numbers in any range, for each of {axes} dimensions")
    if not any(isinstance(edges, Tensor) for edges in bins):
        edges = _even_edges(points, bins, () if range is None else range)
    elif range is None:
        edges = tuple(given.detach().clone() for given in bins)
    else:
        raise TypeError(f"{name}: give either the edges of the bins or a range, not both")
    return _histogram(points, edges, weight, density), edges


@composite(out=True)
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    """The counts in each bin, and the edges. `bins` is their number or their edges. It has no gradient."""
    check_tensor("histogram", input)
    weights = None if weight is None else weight.reshape(-1)
    counts, (edges,) = _in_bins("histogram", input.reshape(-1, 1), [bins], range, weights, density)
    return _HISTOGRAM(counts, edges)


@composite(at=TOP)
def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    """`histogram` for points whose coordinates lie along the last dimension."""
    check_tensor("histogramdd", input)
    if input.ndim < 2:
        raise RuntimeError(f"histogramdd: the tensor needs at least 2 dimensions, but it has {input.ndim}")
    each = bins if isinstance(bins, Sequence) else [bins] * input.shape[-1]
    return _HISTOGRAMDD(*_in_bins("histogramdd", input, each, range, weight, density))
