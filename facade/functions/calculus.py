"""Differences, slopes and integrals of sampled values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import TOP, composite, op
from facade.core.kernels import Array, Dims, Number, Operand, wrap_dim, wrap_dims
from facade.core.promotion import COMMON, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.functions.arithmetic import exact_divide
from facade.functions.operands import check_tensor
from facade.runtime import dtypes


def _axis(input: Array | Tensor, dim: int, error: type[Exception]) -> int:
    if input.ndim == 0:
        raise error("the tensor must have at least 1 dimension")
    return wrap_dim(dim, input.ndim)


def _neighbours(input: Array, axis: int) -> tuple[Array, Array]:
    """All but the last element along `axis`, and all but the first."""
    size = input.shape[axis]
    count = max(size - 1, 0)
    return lax.slice_in_dim(input, 0, count, axis=axis), lax.slice_in_dim(input, size - count, size, axis=axis)


@op(promote=COMMON, linear=True)
def diff(input: Array, n: int = 1, dim: int = -1, prepend: Array | None = None, append: Array | None = None) -> Array:
    """The differences of neighbours along `dim`, taken `n` times, after adding `prepend` and `append`."""
    axis = _axis(input, dim, RuntimeError)
    if n < 0:
        raise RuntimeError(f"n cannot be negative, but got {n}")
    result = jnp.concatenate([part for part in (prepend, input, append) if part is not None], axis)
    for _ in range(min(n, result.shape[axis])):
        before, after = _neighbours(result, axis)
        result = after ^ before if result.dtype == bool else after - before
    return result if n else input


@op(promote=INT_TO_FLOAT)
def _slopes(input: Array, spacing: Operand, dim: int, edge_order: int) -> Array:
    values = jnp.moveaxis(input, dim, -1)
    size = values.shape[-1]
    if size <= edge_order:
        raise RuntimeError(f"each dimension needs at least edge_order + 1 elements, but dimension {dim} has {size}")
    if spacing.shape not in ((), (size,)):
        raise RuntimeError(f"the spacing must be a number or {size} coordinates, not of shape {list(spacing.shape)}")
    steps = jnp.diff(spacing) if spacing.ndim else jnp.broadcast_to(spacing, (size - 1,))
    chords = exact_divide(jnp.diff(values), steps)
    # The parabola through three points has this second coefficient, and its slope at each of them follows.
    bends = jnp.diff(chords) / (steps[:-1] + steps[1:])
    if spacing.ndim:
        inner = chords[..., :-1] + bends * steps[:-1]
    else:
        inner = exact_divide(values[..., 2:] - values[..., :-2], 2 * spacing)
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * steps[0], last + bends[..., -1:] * steps[-1]
    return jnp.moveaxis(jnp.concatenate([first, inner, last], -1), -1, dim)


@composite(at=TOP)
def gradient(
    input: Tensor, *, spacing: float | Sequence[Any] | None = None, dim: Dims = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """Estimate the slope along each of `dim`. `spacing` is a step, or a step or coordinates for each dimension."""
    check_tensor("gradient", input)
    if input.dtype in (dtypes.uint8, dtypes.bool):
        raise RuntimeError(f"gradient: {input.dtype} cannot hold differences; convert the tensor first")
    if edge_order not in (1, 2):
        raise RuntimeError(f"gradient: edge_order must be 1 or 2, not {edge_order}")
    axes = () if dim in ((), []) else wrap_dims(dim, input.ndim)
    spacings = spacing if isinstance(spacing, Sequence) else [1 if spacing is None else spacing] * len(axes)
    if len(spacings) != len(axes):
        raise RuntimeError(f"gradient: expected a spacing for each of {len(axes)} dimensions, but got {len(spacings)}")
    return tuple(_slopes(input, step, axis, edge_order) for step, axis in zip(spacings, axes, strict=True))


def _ends_of_intervals(samples: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    before = (slice(None),) * axis
    return samples[(*before, slice(-1))], samples[(*before, slice(1, None))]


def _widths(name: str, y: Tensor, x: Tensor, axis: int) -> Tensor:
    if x.ndim == 1:
        if len(x) != y.shape[axis]:
            raise RuntimeError(f"{name}: x must have a value for each of the {y.shape[axis]} samples, but has {len(x)}")
        x = x.reshape(len(x), *[1] * (y.ndim - 1 - axis))
    left, right = _ends_of_intervals(x.reshape((1,) * (y.ndim - x.ndim) + x.shape), axis)
    return right - left


def _integrate(name: str, y: Tensor, x: Tensor | None, dx: Number | None, dim: int, cumulative: bool) -> Tensor:
    """Integers stay integers until the halving, so narrow ones wrap around where PyTorch's do."""
    for samples in (y,) if x is None else (y, x):
        check_tensor(name, samples)
        if samples.dtype is dtypes.bool:
            raise RuntimeError(f"{name}: bool tensors are not supported; convert them first")
    if x is not None and dx is not None:
        raise TypeError(f"{name}: give either x or dx, not both")
    if isinstance(dx, complex):
        raise RuntimeError(f"{name}: dx must be a real number, not {dx}")
    axis = _axis(y, dim, IndexError)
    before, after = _ends_of_intervals(y, axis)
    if x is not None:
        doubled = (before + after) * _widths(name, y, x, axis)
        return (doubled.cumsum(axis) if cumulative else doubled.sum(axis)) / 2
    dx = 1 if dx is None else dx
    if cumulative:
        return (dx / 2 * (before + after)).cumsum(axis)
    ends = y.select(axis, 0) + y.select(axis, -1) if y.shape[axis] else y.sum(axis)
    return (y.sum(axis) - ends / 2) * dx


@composite(at=TOP, aliases=["trapz"])
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoidal rule. The samples lie at `x`, or else `dx` apart, by default 1."""
    return _integrate("trapezoid", y, x, dx, dim, cumulative=False)


@composite(at=TOP)
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """`trapezoid`, up to each sample after the first."""
    return _integrate("cumulative_trapezoid", y, x, dx, dim, cumulative=True)
