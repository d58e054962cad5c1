"""Convolutions with the channels innermost, recast where Eigen would run them far below the processor's peak.

The gradient of a filter bank is a convolution too. Its "filters" are the large gradient of the result, its "batch" is
the input's channels, and its result is small.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, Order, store
from facade.runtime.cpu.reductions import reduced
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Step

# Eigen needs about this many channels, going in and coming out, to fill its vectors.
_ENOUGH_CHANNELS = 8
# A patch of this many elements is long. With a stride, Eigen gathers those faster than XLA does.
_DEEP = 32
# The program grows with the number of slices that a convolution is written as.
_MAX_SLICES = 49
# A matrix of patches holds the input once for each tap.
_MAX_PATCH_ELEMENTS = 1 << 25
# An input of any size may be copied this many times.
_MAX_COPIES = 5


class _Axis(NamedTuple):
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

    def exchanged(self, taps: int) -> _Axis:
        """The same sweep, with the roles of the filter's positions and the result's exchanged."""
        return self._replace(size=taps, stride=self.dilation, dilation=self.stride)


Axes = Sequence[_Axis]


def conv_general_dilated(step: Step, x: Laid, filters: Laid) -> Laid | None:
    params, result = step.params, step.results[0]
    (batch, channels, *space), (outputs, inputs, *window), (rows, features, *places) = params["dimension_numbers"]
    if not space or result.dtype != x.array.dtype or max(x.array.size, result.size) < SMALL:
        return None
    settings = params["window_strides"], params["padding"], params["rhs_dilation"], params["lhs_dilation"]
    axes = [_Axis(result.shape[p], s, low, *gaps) for p, s, (low, _), *gaps in zip(places, *settings, strict=True)]
    taps, sizes = [filters.shape[axis] for axis in window], [axis.size for axis in axes]
    exchanged = [axis.exchanged(count) for axis, count in zip(axes, taps, strict=True)]
    groups, batch_groups = params["feature_group_count"], params["batch_group_count"]
    few_taps, few_results = (result.dtype == np.float32 and math.prod(s) <= _MAX_SLICES for s in (taps, sizes))
    fits = x.shape[batch] * x.shape[channels] * math.prod(taps) * math.prod(sizes) <= _MAX_PATCH_ELEMENTS

    if few_results and groups == 1 and math.prod(sizes) < math.prod(taps):  # Probably the gradient of filters.
        if batch_groups == x.shape[batch] == filters.shape[outputs]:
            change = filters.to((inputs, *window, outputs))
            parts = _slices(x.to((channels, *space, batch)), 1, exchanged, sizes)
            sums = jnp.stack([reduced(part * change, range(change.ndim - 1)) for part in parts])
            return Laid(sums.reshape(1, *sizes, -1), (rows, *places, features))
        if batch_groups > 1 or (fits and x.shape[batch] < _ENOUGH_CHANNELS):
            images, change = x.to((batch, channels, *space)), filters.to((inputs, *window, outputs))
            return Laid(_filter_gradient(images, change, exchanged, sizes, batch_groups), (*places, rows, features))

    bank = filters.to((*window, inputs, outputs))
    depth, strided = math.prod(bank.shape[:-1]), any(axis.stride > 1 for axis in axes)
    if few_taps and groups == x.shape[channels] == filters.shape[outputs] and batch_groups == 1:
        found = _by_phases(_depthwise, x.to((batch, *space, channels)), bank, axes)
    elif groups > 1 or batch_groups > 1:
        found = _direct(step, x.to((batch, *space, channels)), bank, axes)
    elif few_taps and fits and x.shape[channels] < _ENOUGH_CHANNELS and (depth < _DEEP or not strided):
        return _from_patches(
            _patches(x.to((channels, batch, *space)), axes, taps), bank, sizes, (rows, *places, features)
        )
    else:
        found = _by_phases(partial(_dense, step), x.to((batch, *space, channels)), bank, axes)
    return Laid(found, (rows, *places, features))


def _padded(x: Array, first: int, axes: Axes, taps: Sequence[int]) -> Array:
    """The spatial dimensions start at `first`."""
    config = [(0, 0, 0)] * x.ndim
    for number, (axis, count) in enumerate(zip(axes, taps, strict=True), first):
        config[number] = (*axis.pads(x.shape[number], count), axis.spacing - 1)
    if max(map(max, config)) > 0 or any(low for low, _, _ in config):
        return store(lax.pad(x, np.zeros((), x.dtype), config))
    return x


def _slices(x: Array, first: int, axes: Axes, taps: Sequence[int]) -> Iterator[Array]:
    """For each position of the filter, the elements that it meets."""
    x = _padded(x, first, axes, taps)
    starts, limits, strides = [0] * x.ndim, list(x.shape), [1] * x.ndim
    for position in itertools.product(*map(range, taps)):
        for number, (axis, tap) in enumerate(zip(axes, position, strict=True), first):
            starts[number], strides[number] = tap * axis.dilation, axis.stride
            limits[number] = starts[number] + (axis.size - 1) * axis.stride + 1
        yield lax.slice(x, starts, limits, strides)


def _patches(x: Array, axes: Axes, taps: Sequence[int]) -> Array:
    """From (channels, batch, *space), a matrix with a row for each tap and channel."""
    positions = itertools.product(*(range(0, n * a.dilation, a.dilation) for a, n in zip(axes, taps, strict=True)))
    space, reach = tuple(range(2, x.ndim)), [(axis.size - 1) * axis.stride + 1 for axis in axes]
    numbers = lax.GatherDimensionNumbers(tuple(range(1, x.ndim + 1)), (), space)
    starts, sizes = np.array([*positions], np.int32), (*x.shape[:2], *reach)
    shifted = lax.gather(_padded(x, 2, axes, taps), starts, numbers, sizes, mode="promise_in_bounds")
    rows = store(shifted[..., *(slice(None, None, axis.stride) for axis in axes)])
    return rows.reshape(len(rows) * len(x), -1)


def _from_patches(patches: Array, filters: Array, sizes: Sequence[int], order: Order) -> Laid:
    """Convolve by a matrix product, transposing whichever is smaller of the patches and the result."""
    bank = filters.reshape(len(patches), -1)
    depth, outputs = bank.shape
    if outputs >= depth:
        return Laid((Laid(patches).to((1, 0)) @ bank).reshape(-1, *sizes, outputs), order)
    planes = Laid(store(store(bank.T) @ patches).reshape(outputs, -1, *sizes), (order[-1], *order[:-1]))
    return planes if outputs < _ENOUGH_CHANNELS else Laid(planes.to(order), order)


def _filter_gradient(x: Array, change: Array, axes: Axes, taps: Sequence[int], groups: int) -> Array:
    """(*window, inputs, outputs), from (channels, batch, *space) and the result's gradient, with its channels last."""
    outputs = change.shape[-1]
    if groups == 1:
        return _deep_product(_patches(x, axes, taps), change.reshape(-1, outputs)).reshape(*taps, -1, outputs)
    right = Laid(change.reshape(-1, groups, outputs // groups)).to((1, 0, 2))
    products = [part.reshape(groups, len(x) // groups, -1) @ right for part in _slices(x, 2, axes, taps)]
    return jnp.stack(products).swapaxes(1, 2).reshape(*taps, -1, outputs)


def _deep_product(a: Array, b: Array) -> Array:
    """`a @ b`. With too few rows to share among threads, only as a convolution does XLA share the sum."""
    if len(a) >= _DEEP:
        return a @ b
    layout = ("NHWC", "HWIO", "NHWC")
    found = lax.conv_general_dilated(a[:, None, None], b[None, None], (1, 1), "VALID", dimension_numbers=layout)
    return found.reshape(len(a), -1)


def _depthwise(x: Array, filters: Array, axes: Axes) -> Array:
    """Convolve each channel of (batch, *space, channels) with its own filter, of (*window, 1, channels)."""
    weights = lax.squeeze(store(filters.reshape(1, -1, x.shape[-1])), [0])
    return store(reduce(lax.add, map(jnp.multiply, _slices(x, 1, axes, filters.shape[:-2]), weights)))


def _dense(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    """Convolve (batch, *space, inputs) with (*window, inputs, outputs), without groups."""
    *window, inputs, outputs = filters.shape
    taps = math.prod(window)
    if taps == 1 and all(axis.spacing == 1 for axis in axes):
        return next(_slices(x, 1, axes, window)) @ filters.reshape(-1, outputs)
    fits = taps <= _MAX_SLICES and x.size // inputs * taps * outputs <= _MAX_PATCH_ELEMENTS
    plain = x.dtype == np.float32 and all(axis.stride == axis.spacing == 1 for axis in axes)
    if fits and plain and outputs < _ENOUGH_CHANNELS <= inputs:
        return _to_few_channels(x, filters, axes)
    return _direct(step, x, filters, axes)


def _to_few_channels(x: Array, filters: Array, axes: Axes) -> Array:
    """One product gives each tap's share at every position, and the shares are then shifted and added."""
    *window, inputs, outputs = filters.shape
    shares = store(filters.mT).reshape(-1, inputs) @ x.reshape(-1, inputs).T
    shifted = _slices(store(shares).reshape(-1, outputs, *x.shape[:-1]), 3, axes, window)
    planes = reduce(lax.add, (lax.index_in_dim(each, tap, keepdims=False) for tap, each in enumerate(shifted)))
    return Laid(planes).to((*range(1, x.ndim), 0))


def _direct(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    rank = len(axes)
    if rank > 2:
        copies = axes[0].size * len(filters) / x.shape[1]
        if copies <= _MAX_COPIES or copies * x.size <= _MAX_PATCH_ELEMENTS:
            return _by_planes(step, x, filters, axes)
    images = (0, rank + 1, *range(1, rank + 1))
    return step.bind(
        x,
        filters,
        window_strides=tuple(axis.stride for axis in axes),
        padding=tuple(map(_Axis.pads, axes, x.shape[1:], filters.shape)),
        lhs_dilation=tuple(axis.spacing for axis in axes),
        rhs_dilation=tuple(axis.dilation for axis in axes),
        dimension_numbers=lax.ConvDimensionNumbers(images, (rank + 1, rank, *range(rank)), images),
    )


def _by_planes(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    """Eigen is slow in three dimensions. So the first one's results join the batch, and its taps join the channels."""
    first, taps, rank = axes[0], len(filters), len(axes)
    places = np.add.outer(np.arange(first.size) * first.stride, np.arange(taps) * first.dilation).astype(np.int32)
    padded = _padded(x, 1, [first], [taps])
    grouped = padded.reshape(*padded.shape[:-1], -1, filters.shape[-2])
    planes = store(jnp.moveaxis(grouped.at[:, places].get(mode="promise_in_bounds"), 2, -2))
    bank = store(jnp.moveaxis(filters, 0, rank - 1)).reshape(*filters.shape[1:-2], -1, filters.shape[-1])
    found = _direct(step, planes.reshape(len(x) * first.size, *x.shape[2:-1], -1), bank, axes[1:])
    return found.reshape(-1, first.size, *found.shape[1:])


def _by_phases(convolve: Callable[[Array, Array, Axes], Array], x: Array, filters: Array, axes: Axes) -> Array:
    """Convolve a dilated input without multiplying by its zeros: each phase of the result meets only some taps."""
    if not 1 < math.prod(axis.spacing for axis in axes) <= 8 or any(a.stride * a.dilation > 1 for a in axes):
        return convolve(x, filters, axes)
    counts = [-(-axis.size // axis.spacing) for axis in axes]
    parts = []
    for phases in itertools.product(*(range(axis.spacing) for axis in axes)):
        leads = [divmod(axis.padding - phase, axis.spacing) for axis, phase in zip(axes, phases, strict=True)]
        taps = filters[tuple(slice(first, None, axis.spacing) for axis, (_, first) in zip(axes, leads, strict=True))]
        dense = [_Axis(count, padding=padding) for count, (padding, _) in zip(counts, leads, strict=True)]
        shape = (len(x), *counts, filters.shape[-1])
        parts.append(convolve(x, taps, dense) if taps.size else jnp.zeros(shape, x.dtype))
    for number, axis in reversed(list(enumerate(axes, 2))):
        parts = [jnp.stack(parts[i : i + axis.spacing], number) for i in range(0, len(parts), axis.spacing)]
    whole = store(parts[0]).reshape(len(x), *(n * axis.spacing for n, axis in zip(counts, axes, strict=True)), -1)
    return whole[:, *(slice(axis.size) for axis in axes)]
