"""Pools that sum over their windows."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CPU
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, Offset, Operand
from facade.core.promotion import COMMON, FLOATING
from facade.core.tensor import Tensor
from facade.functions.arithmetic import exact_divide
from facade.functions.max_pooling import max_pool
from facade.functions.operands import is_inexact
from facade.functions.taps import Taps, blend
from facade.functions.windows import (
    Ints,
    Sweep,
    adaptive_sizes,
    adaptive_windows,
    along,
    each_rank,
    padded,
    pooling_windows,
    split_axis,
    spread,
)

# Up to this width, adding a slice for each element of a window is faster than `reduce_window`.
_MAX_SLICES = 8


def _window_sums(x: Array, sweep: Sweep, axis: int) -> Array:
    """The sum of each window along the negative `axis`, which is already padded."""
    if sweep.tiles:
        return split_axis(x, axis, sweep.steps, sweep.kernel).sum(axis)
    if sweep.kernel <= _MAX_SLICES:
        reach = (sweep.steps - 1) * sweep.stride + 1
        first, *others = (lax.slice_in_dim(x, i, i + reach, sweep.stride, axis) for i in range(sweep.kernel))
        return sum(others, first)
    window, strides = [1] * x.ndim, [1] * x.ndim
    window[axis], strides[axis] = sweep.kernel, sweep.stride
    return lax.reduce_window(x, x.dtype.type(0), lax.add, window, strides, "VALID")


def _element_counts(sweep: Sweep, count_include_pad: bool) -> np.ndarray:
    starts, margin = np.arange(sweep.steps) * sweep.stride - sweep.padding, sweep.padding if count_include_pad else 0
    return np.minimum(starts + sweep.kernel, sweep.size + margin) - np.maximum(starts, -margin)


@op(promote=COMMON, refuse="bool complex", linear=True, node="AvgPool2DBackward0")
def _avg_pool(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: Offset | None,
    rank: int,
) -> Array:
    windows = pooling_windows(input, rank, kernel_size, stride, padding, 1, ceil_mode)
    if rank == 3 and any(sweep.size < sweep.kernel for sweep in windows):
        raise RuntimeError(f"an input of size {list(input.shape)} is smaller than the kernel {kernel_size}")
    sums, counts = padded(input, windows, 0), np.ones((), int)
    for axis, sweep in enumerate(windows, -rank):
        sums = _window_sums(sums, sweep, axis)
        counts = np.multiply.outer(counts, _element_counts(sweep, count_include_pad))
    if divisor_override is not None:
        divide = exact_divide if is_inexact(sums) else lax.div
        return divide(sums, divisor_override.astype(sums.dtype)).astype(input.dtype)
    divisor = counts.max() if counts.min() == counts.max() else counts
    return lax.div(sums, jnp.broadcast_to(np.asarray(divisor, sums.dtype), sums.shape)).astype(input.dtype)


@each_rank("avg_pool{}d", ranks=(2, 3), out=True)
def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each {}D window."""
    if divisor_override is not None and (divisor_override := operator.index(divisor_override)) == 0:
        raise RuntimeError(f"avg_pool{rank}d: divisor_override must not be zero")
    kernel_size, stride, padding = spread(kernel_size, rank), spread(stride, rank), spread(padding, rank)
    if rank == 3:
        (input,) = FLOAT32_ON_CPU.cast(input)
    return _avg_pool(input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override, rank)


@composite(at=TOP | FUNCTIONAL)
def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each 1D window."""
    return avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad)


@op(promote=FLOATING, refuse="complex", linear=True, node="AdaptiveAvgPool2DBackward0")
def _adaptive_avg_pool(input: Array, output_size: Ints, rank: int) -> Array:
    counts, sizes = adaptive_sizes(input, rank, output_size), input.shape[-rank:]
    if max(counts) == min(counts) == 1:
        return input.mean(range(-rank, 0), keepdims=True)
    if 0 in sizes:
        raise RuntimeError(f"the spatial dimensions must not be empty, but the input has size {list(input.shape)}")
    for axis, size, count in zip(range(-rank, 0), sizes, counts, strict=True):
        if count == 0:
            input = lax.slice_in_dim(input, 0, 0, axis=axis)
        elif size % count == 0:
            input = split_axis(input, axis, count, size // count).mean(axis)
        else:
            positions, lengths = adaptive_windows(size, count)
            sums = blend(input, Taps(positions, counted=np.arange(positions.shape[1]) < lengths[:, None]), axis)
            input = sums / along(lengths.astype(sums.dtype), axis)
    return input


@each_rank("adaptive_avg_pool{}d", top=(1,))
def adaptive_avg_pool(rank: int, input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of {}D windows that are chosen to give `output_size`."""
    if rank == 3:
        (input,) = FLOAT32_ON_CPU.cast(input)
    return _adaptive_avg_pool(input, spread(output_size, rank), rank)


@op(promote=FLOATING, refuse="complex", node="PowBackward0")
def _window_root(means: Array, area: int, exponent: Operand) -> Array:
    # The inner `where` keeps the gradient of an all-zero window at zero.
    return jnp.where(means == 0, 0, jnp.where(means == 0, 1, means * area) ** exponent)


@each_rank("lp_pool{}d")
def lp_pool(
    rank: int, input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
) -> Tensor:
    """The `norm_type`-th root of the sum of the `norm_type`-th powers in each {}D window."""
    if not isinstance(norm_type, Tensor) and math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        return sign * max_pool(rank, sign * input.abs(), kernel_size, stride, ceil_mode=ceil_mode)
    means = avg_pool(rank, input**norm_type, kernel_size, stride, 0, ceil_mode)
    return _window_root(means, int(np.broadcast_to(kernel_size, rank).prod()), 1 / norm_type)
