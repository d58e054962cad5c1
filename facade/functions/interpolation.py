"""Resizing signals and images.

Resizing is done one dimension at a time. For each, a table says which inputs each output reads and with what weights.
The tables depend only on shapes, so NumPy works them out, in the precision in which PyTorch rounds its coordinates.
"""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Shape
from facade.core.promotion import COMMON
from facade.core.tensor import Tensor
from facade.functions.pooling import adaptive_avg_pool
from facade.functions.taps import Taps, blend
from facade.functions.windows import Ints

Factors = float | Sequence[float]

_ANY_RANK = ("nearest", "nearest-exact", "area")
_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


def cubic_weights(fraction: Any, a: float = -0.75) -> list[Any]:
    """The weights of the four neighbours of a point that lies `fraction` of the way from the second to the third."""
    return [
        _cubic_tail(1 + fraction, a),
        _cubic_peak(fraction, a),
        _cubic_peak(1 - fraction, a),
        _cubic_tail(2 - fraction, a),
    ]


def _cubic_peak(distance: Any, a: float) -> Any:
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def _cubic_tail(distance: Any, a: float) -> Any:
    return a * (((distance - 5) * distance + 8) * distance - 4)


# For antialiasing: each filter's radius, and its weight at a distance within that.
_FILTERS: dict[str, tuple[int, Any]] = {
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, lambda d: np.where(d < 1, _cubic_peak(d, -0.5), _cubic_tail(d, -0.5))),
    "lanczos": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
}


def _step(size: int, count: int, factor: float | None, align_corners: bool, real: Any) -> Any:
    """The distance between neighbouring outputs, in inputs."""
    if align_corners:
        return real(size - 1) / real(count - 1) if count > 1 else real(0)
    return real(1 / factor) if factor else real(size) / real(count)


def _point_taps(outputs: np.ndarray, size: int, step: Any, mode: str, align_corners: bool) -> Taps:
    points = outputs * step if align_corners else (outputs + 0.5) * step - 0.5
    if mode != "bicubic":
        points = np.maximum(points, 0)
    below = np.minimum(np.floor(points), size - 1)
    fraction = np.clip(points - below, 0, 1)
    if mode == "bicubic":
        return Taps(below[:, None] + np.arange(-1, 3), np.stack(cubic_weights(fraction), 1))
    return Taps(below[:, None] + np.arange(2), np.stack([1 - fraction, fraction], 1))


def _antialiased_taps(outputs: np.ndarray, size: int, step: Any, mode: str) -> Taps:
    """When shrinking, the filter widens so that every input counts."""
    (radius, weight_at), stretch, centres = _FILTERS[mode], max(step, 1), (outputs[:, None] + 0.5) * step
    starts = np.maximum(np.trunc(centres - radius * stretch + 0.5), 0)
    ends = np.minimum(np.trunc(centres + radius * stretch + 0.5), size)
    positions = starts + np.arange(max((ends - starts).max(), 1), dtype=outputs.dtype)
    distances = np.abs(positions - centres + 0.5) / stretch
    weights = np.where((positions < ends) & (distances < radius), weight_at(distances), 0)
    totals = weights.sum(1, keepdims=True)
    return Taps(np.minimum(positions, ends - 1), weights / np.where(totals == 0, 1, totals))


def _nearest(x: Array, axis: int, positions: np.ndarray) -> Array:
    repeats, left_over = divmod(len(positions), x.shape[axis])
    if not left_over and np.array_equal(positions, np.arange(len(positions)) // repeats):
        return jnp.repeat(x, repeats, axis)  # A broadcast needs no table.
    return blend(x, Taps(positions[:, None]), axis)


def _blend_bytes(x: Array, taps: Taps, axis: int) -> Array:
    """In fixed point, with as many bits as let the largest weight fit in an int16."""
    weights = np.asarray(taps.weights)
    bits = next((bits for bits in range(22) if int(0.5 + weights.max() * 2 ** (bits + 1)) >= 2**15), 22)
    whole = np.trunc(weights * 2**bits + np.copysign(0.5, weights)).astype(np.int32)
    sums = taps._replace(weights=whole).summed(x.astype(jnp.int32), axis)
    return jnp.clip((sums + 2 ** (bits - 1)) >> bits, 0, 255).astype(jnp.uint8)


@op(promote=COMMON, refuse="bool complex", linear=True, autocast=FLOAT32_ON_CUDA)
def _upsample(
    input: Array, size: Shape, factors: Sequence[float | None], mode: str, align_corners: bool, antialias: bool
) -> Array:
    nearest, rank = mode.startswith("nearest"), len(size)
    if jnp.issubdtype(input.dtype, jnp.integer) and not (input.dtype == jnp.uint8 and (nearest or rank == 2)):
        raise NotImplementedError(f"mode {mode!r} is not implemented for {input.dtype}")
    if 0 in input.shape[1:] or min(size) < 1:
        raise RuntimeError(f"cannot resize {list(input.shape)} to {list(size)}: only the batch may be empty")
    # PyTorch has a second "nearest" for small images: always in float32, and exact when it keeps or doubles a size.
    small = nearest and rank == 2 and sum(size) <= 128
    real: Any = (
        np.float32 if input.dtype == jnp.float32 or small or (nearest and input.dtype == jnp.uint8) else np.float64
    )
    for axis in range(-1, -rank - 1, -1):
        old, outputs = input.shape[axis], np.arange(size[axis], dtype=real)
        exact = small and mode == "nearest" and size[axis] in (old, 2 * old)
        step = _step(old, size[axis], None if exact else factors[axis], align_corners, real)
        if nearest:
            points = ((outputs + 0.5 * (mode == "nearest-exact")) * step).astype(np.float32)
            input = _nearest(input, axis, np.minimum(points.astype(int), old - 1))
        elif old != size[axis] or (mode == "bicubic" and not antialias and step != 1):
            taps = (
                _antialiased_taps(outputs, old, step, mode)
                if antialias
                else _point_taps(outputs, old, step, mode, align_corners)
            )
            input = (_blend_bytes if input.dtype == jnp.uint8 else blend)(input, taps, axis)
    return input


def _listed(given: Any, rank: int, name: str) -> list[Any]:
    if isinstance(given, Tensor) and given.ndim:
        given = given.tolist()
    values = list(given) if isinstance(given, (list, tuple)) else [given] * rank
    if len(values) != rank:
        raise ValueError(f"interpolate: the input has {rank} spatial dimensions, but {name} is {given}")
    return [value.item() if isinstance(value, Tensor) else value for value in values]


def _check_mode(mode: str, rank: int, align_corners: bool | None, antialias: bool) -> None:
    if mode in _ANY_RANK and align_corners is not None:
        raise ValueError(f"interpolate: align_corners has no meaning in mode {mode!r}")
    if antialias and (mode not in _FILTERS or rank != 2):
        raise ValueError("interpolate: antialias needs a 4D input, and mode 'bilinear', 'bicubic' or 'lanczos'")
    if not (1 <= rank <= 3 if mode in _ANY_RANK else _RANKS.get(mode) == rank):
        modes = ", ".join([*_ANY_RANK, *(f"{name} ({needed + 2}D)" for name, needed in _RANKS.items())])
        raise NotImplementedError(f"interpolate: got a {rank + 2}D input and mode {mode!r}, but the modes are {modes}")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("interpolate: mode 'lanczos' needs antialias=True, and cannot align corners")


@composite(at=FUNCTIONAL)
def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after the batch and the channels, to `size` or by `scale_factor`."""
    rank = input.ndim - 2
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: give exactly one of size and scale_factor")
    factors: list[Any] = [None] * rank
    if size is None:
        given = _listed(scale_factor, rank, "scale_factor")
        sizes = [math.floor(old * factor) for old, factor in zip(input.shape[2:], given, strict=True)]
        factors = factors if recompute_scale_factor else given
    else:
        sizes = _listed(size, rank, "size")
        if not all(isinstance(wanted, numbers.Integral) for wanted in sizes):
            raise TypeError(f"interpolate: size must be an int or a tuple of ints, not {size!r}")
        if recompute_scale_factor:
            raise ValueError("interpolate: recompute_scale_factor has no meaning with an explicit size")
    _check_mode(mode, rank, align_corners, antialias)
    if mode == "area":
        return adaptive_avg_pool(rank, input, tuple(sizes))
    return _upsample(input, tuple(map(int, sizes)), tuple(factors), mode, bool(align_corners), antialias)


def _warn_of_old_name(name: str) -> None:
    warnings.warn(f"nn.functional.{name} is deprecated; use nn.functional.interpolate", stacklevel=3)


@composite(at=FUNCTIONAL)
def upsample(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """An old name for `interpolate`."""
    _warn_of_old_name("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


@composite(at=FUNCTIONAL)
def upsample_nearest(input: Tensor, size: Ints | None = None, scale_factor: Factors | None = None) -> Tensor:
    """An old name for `interpolate` in mode "nearest"."""
    _warn_of_old_name("upsample_nearest")
    return interpolate(input, size, scale_factor)


@composite(at=FUNCTIONAL)
def upsample_bilinear(input: Tensor, size: Ints | None = None, scale_factor: Factors | None = None) -> Tensor:
    """An old name for `interpolate` in mode "bilinear", with aligned corners."""
    _warn_of_old_name("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)
