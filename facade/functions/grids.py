"""Sampling images at arbitrary points."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.autocasting import Autocast
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, BadValue
from facade.core.promotion import FLOATING, MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.functions.interpolation import cubic_weights
from facade.functions.tangents import only_where

_MODES = ("bilinear", "nearest", "bicubic")
_PADDING_MODES = ("zeros", "border", "reflection")


def _brought_inside(x: Array, size: np.ndarray, padding_mode: str, align_corners: bool) -> Array:
    """Apply the padding mode to pixel coordinates. A point that is moved onto an edge has no gradient."""
    if padding_mode == "zeros":
        return x
    if padding_mode == "reflection":
        low, span = (0, np.maximum(size - 1, 1)) if align_corners else (-0.5, size)
        phase = lax.rem(jnp.abs(x - low), jnp.broadcast_to(2 * span, x.shape))
        x = low + lax.min(phase, 2 * span - phase)
    return only_where(x > 0, jnp.where(x >= size - 1, size - 1, x))


def _taps(points: Array, size: np.ndarray, mode: str, padding_mode: str, align_corners: bool) -> tuple[Array, Array]:
    """The positions that each point reads along each dimension, and their weights, on a new first axis."""
    x = (points + 1) / 2 * (size - 1) if align_corners else ((points + 1) * size - 1) / 2
    if mode == "bicubic":
        below = jnp.floor(x)
        positions = below + np.arange(-1, 3, dtype=x.dtype).reshape(4, 1, 1, 1)
        return _brought_inside(positions, size, padding_mode, align_corners), jnp.stack(cubic_weights(x - below))
    x = _brought_inside(x, size, padding_mode, align_corners)
    if mode == "nearest":
        return jnp.round(x)[None], jnp.ones_like(x)[None]
    below = jnp.floor(x)
    return jnp.stack([below, below + 1]), jnp.stack([below + 1 - x, x - below])


def _across_dimensions(combine: Callable[[int, Array, Array], Array], taps: Array) -> Array:
    """Fold the second axis away. Each dimension adds a leading axis of taps, and a grid lists the last one first."""
    total, *others = reversed(jnp.unstack(taps, axis=1))
    for done, part in enumerate(others, 1):
        total = combine(done, total, lax.expand_dims(part, range(1, 1 + done)))
    return total


@op(
    promote=MATCHING_FLOAT,
    refuse="complex",
    autocast=Autocast(cpu="float32", cuda="widest"),
    node="GridSampler2DBackward0",
)
def _grid_sample(input: Array, grid: Array, mode: str, padding_mode: str, align_corners: bool) -> Array:
    if mode not in _MODES or padding_mode not in _PADDING_MODES:
        raise BadValue(f"mode must be one of {_MODES} and padding_mode one of {_PADDING_MODES}")
    sizes = input.shape[2:]
    if len(sizes) not in (2, 3) or grid.ndim != input.ndim or (len(grid), grid.shape[-1]) != (len(input), len(sizes)):
        raise RuntimeError(f"a grid of size {list(grid.shape)} does not fit a 4D or 5D input, {list(input.shape)}")
    if 0 in sizes or (mode == "bicubic" and len(sizes) == 3):
        raise RuntimeError(f"mode {mode!r} cannot sample an input of size {list(input.shape)}")

    points = grid.reshape(len(grid), math.prod(grid.shape[1:-1]), len(sizes)).transpose(2, 0, 1)
    size = np.array(sizes[::-1], input.dtype).reshape(-1, 1, 1)
    positions, weights = _taps(points, size, mode, padding_mode, align_corners)
    nearest = lax.min(lax.max(positions, size.dtype.type(0)), size[None] - 1)
    index = _across_dimensions(lambda done, a, b: a * np.int32(sizes[done]) + b, nearest.astype(jnp.int32))
    inside = _across_dimensions(lambda _, a, b: a & b, lax.eq(positions, nearest))
    weight = _across_dimensions(lambda _, a, b: a * b, weights)

    pixels = input.reshape(*input.shape[:2], math.prod(sizes)).mT
    values = pixels.at[jnp.arange(len(input))[:, None], index].get(mode="clip", wrap_negative_indices=False)
    sampled = lax.reduce_sum(only_where(inside[..., None], values) * weight[..., None], range(len(sizes)))
    return sampled.mT.reshape(*input.shape[:2], *grid.shape[1:-1])


def _aligned(align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn("align_corners is False by default; old programs may expect True", stacklevel=3)
    return bool(align_corners)


@composite(at=FUNCTIONAL)
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Read images or volumes at the points in `grid`, whose coordinates run from -1 to 1, with x first."""
    return _grid_sample(input, grid, mode, padding_mode, _aligned(align_corners))


@composite(at=TOP)
def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`nn.functional.grid_sample`, with the modes given by number."""
    for name, number, modes in (
        ("interpolation", interpolation_mode, _MODES),
        ("padding", padding_mode, _PADDING_MODES),
    ):
        if not 0 <= number < len(modes):
            raise RuntimeError(f"grid_sampler: {name}_mode must be one of {dict(enumerate(modes))}, not {number}")
    return _grid_sample(input, grid, _MODES[interpolation_mode], _PADDING_MODES[padding_mode], align_corners)


def _of_rank(rank: int, input: Tensor) -> Tensor:
    if input.ndim != rank + 2:
        raise RuntimeError(f"grid_sampler_{rank}d: expected a {rank + 2}D input, but got {input._spec}")
    return input


@composite(at=TOP)
def grid_sampler_2d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler`, for images only."""
    return grid_sampler(_of_rank(2, input), grid, interpolation_mode, padding_mode, align_corners)


@composite(at=TOP)
def grid_sampler_3d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler`, for volumes only."""
    return grid_sampler(_of_rank(3, input), grid, interpolation_mode, padding_mode, align_corners)


@op(promote=FLOATING, refuse="complex", linear=True, at=TOP, out=False)
def affine_grid_generator(theta: Array, size: Sequence[int], align_corners: bool) -> Array:
    """`nn.functional.affine_grid`."""
    sizes = size[2:]
    if len(sizes) not in (2, 3):
        raise NotImplementedError(f"size must be that of a batch of images or volumes, but got {list(size)}")
    if theta.shape[1:] != (len(sizes), len(sizes) + 1) or min(size) < 1:
        raise BadValue(f"matrices of size {list(theta.shape)} cannot make a grid for size {list(size)}")
    if len(theta) != size[0]:
        raise RuntimeError(f"expected {size[0]} matrices, but got {len(theta)}")
    reaches = [n > 1 if align_corners else (n - 1) / n for n in sizes]
    lines = [np.linspace(-1, 1, n) * reach for n, reach in zip(sizes, reaches, strict=True)]
    coordinates = jnp.meshgrid(*(line.astype(theta.dtype) for line in lines), indexing="ij")
    points = jnp.stack([*reversed(coordinates), jnp.ones(sizes, theta.dtype)], -1)
    return jnp.einsum("...j,nij->n...i", points, theta)


@composite(at=FUNCTIONAL)
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid with which `grid_sample` applies a batch of affine matrices, to give images of `size`."""
    if not theta.is_floating_point():
        raise ValueError(f"affine_grid: theta must be floating point, not {theta.dtype}")
    return affine_grid_generator(theta, size, _aligned(align_corners))
