"""The path of a filter over its input, and the elements that each of its taps meets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, store

# Patches hold the input once for each tap.
MAX_PATCH_ELEMENTS = 1 << 25


class Axis(NamedTuple):
    """One spatial dimension. The padding after the input is whatever gives the result its size."""

    size: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    spacing: int = 1
    """The input's dilation."""

    def pads(self, length: int, taps: int) -> tuple[int, int]:
        reach = (self.size - 1) * self.stride + (taps - 1) * self.dilation
        return self.padding, reach - (length - 1) * self.spacing - self.padding

    def spaced_out(self, length: int) -> Axis:
        """An input of one element may have any spacing. With the widest, each result is a phase with one tap."""
        return self._replace(spacing=self.size) if length == self.stride == self.dilation == 1 else self

    def exchanged(self, taps: int) -> Axis:
        """The same sweep, with the roles of the filter's positions and the result's exchanged."""
        return self._replace(size=taps, stride=self.dilation, dilation=self.stride)

    def mirrored(self) -> Axis:
        """The sweep of the input over an undilated filter, which gives the result backwards."""
        return Axis(self.size, self.stride, (self.size - 1) * self.stride - self.padding, dilation=self.spacing)


Axes = Sequence[Axis]


def without_idle_taps(filters: Laid, axes: Axes, space: Sequence[int]) -> tuple[Laid, list[Axis]]:
    """Crop (outputs, inputs, *window) to the taps that reach the input. The others meet only padding."""
    array, kept = filters.array, []
    for number, (axis, length) in enumerate(zip(axes, space, strict=True), 2):
        taps = range(filters.shape[number])
        reach = range(axis.padding - (axis.size - 1) * axis.stride, axis.padding + (length - 1) * axis.spacing + 1)
        busy = [tap for tap in taps if tap * axis.dilation in reach] or taps
        array = lax.slice_in_dim(array, busy[0], busy[-1] + 1, axis=filters.order.index(number))
        kept.append(axis._replace(padding=axis.padding - busy[0] * axis.dilation))
    return (filters if array.shape == filters.array.shape else Laid(store(array), filters.order)), kept


def padded(x: Array, first: int, axes: Axes, taps: Sequence[int]) -> Array:
    """The spatial dimensions start at `first`."""
    config = [(0, 0, 0)] * x.ndim
    for number, (axis, count) in enumerate(zip(axes, taps, strict=True), first):
        config[number] = (*axis.pads(x.shape[number], count), axis.spacing - 1)
    if max(map(max, config)) > 0 or any(low for low, _, _ in config):
        return store(lax.pad(x, np.zeros((), x.dtype), config))
    return x


def slices(x: Array, first: int, axes: Axes, taps: Sequence[int]) -> Iterator[Array]:
    """For each position of the filter, the elements that it meets."""
    x = padded(x, first, axes, taps)
    starts, limits, strides = [0] * x.ndim, list(x.shape), [1] * x.ndim
    for position in itertools.product(*map(range, taps)):
        for number, (axis, tap) in enumerate(zip(axes, position, strict=True), first):
            starts[number], strides[number] = tap * axis.dilation, axis.stride
            limits[number] = starts[number] + (axis.size - 1) * axis.stride + 1
        yield lax.slice(x, starts, limits, strides)


def shifted_sum(shares: Array, first: int, axes: Axes, taps: Sequence[int]) -> Array:
    """From (taps, ...), each tap's share at every position, to the sum of the shares where each tap meets the input."""
    shifted = slices(shares, first, axes, taps)
    return reduce(lax.add, (lax.index_in_dim(each, tap, keepdims=False) for tap, each in enumerate(shifted)))


def patches(x: Array, first: int, axes: Axes, taps: Sequence[int]) -> Array:
    """From (channels, ...), an array of (taps * channels, ...). The spatial dimensions start at `first`."""
    positions = itertools.product(*(range(0, n * a.dilation, a.dilation) for a, n in zip(axes, taps, strict=True)))
    x, space = padded(x, first, axes, taps), tuple(range(first, first + len(axes)))
    sizes, strides = list(x.shape), [1] * x.ndim
    for number, axis in zip(space, axes, strict=True):
        sizes[number], strides[number] = (axis.size - 1) * axis.stride + 1, axis.stride
    numbers = lax.GatherDimensionNumbers(tuple(range(1, x.ndim + 1)), (), space)
    shifted = lax.gather(x, np.array([*positions], np.int32), numbers, sizes, mode="promise_in_bounds")
    return lax.collapse(store(lax.slice(shifted, [0] * shifted.ndim, shifted.shape, [1, *strides])), 0, 2)


def patch_rows(x: Array, axes: Axes, taps: Sequence[int]) -> Array:
    """The transpose of `patches`, from (batch, *space, channels). The last axis must be undilated.

    Along that axis a patch is one run of memory, which is copied whole.
    """
    x, rank = padded(x, 1, axes, taps), len(axes)
    shape = (len(x), *(axis.size for axis in axes), *taps[:-1])
    positions = partial(lax.broadcasted_iota, np.int32 if x.size < 1 << 31 else np.int64, shape)
    starts = positions(0)
    for number, axis in enumerate(axes, 1):
        starts = starts * x.shape[number] + positions(number) * axis.stride
        if number < rank:
            starts += positions(rank + number) * axis.dilation
    channels, numbers = x.shape[-1], lax.GatherDimensionNumbers((1,), (), (0,))
    column = store(starts.reshape(-1, 1) * channels)
    runs = lax.gather(x.ravel(), column, numbers, (taps[-1] * channels,), mode="promise_in_bounds")
    return store(runs).reshape(-1, math.prod(taps) * channels)
