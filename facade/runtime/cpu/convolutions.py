"""Convolutions with the channels innermost, recast where Eigen would run them far below the processor's peak.

The gradient of a filter bank is a convolution too. Its "filters" are the large gradient of the result, its "batch" is
the input's channels, and its result is small.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, Order, arranged, noting_memory, rev, store
from facade.runtime.cpu.phases import by_phases, has_phases
from facade.runtime.cpu.reductions import reduced
from facade.runtime.cpu.storing import SMALL
from facade.runtime.cpu.sweeps import Axes, Axis, padded, patches, slices, without_idle_taps
from facade.runtime.listings import Step

# Eigen needs about this many channels, going in and coming out, to fill its vectors.
_ENOUGH_CHANNELS = 8
# In the gradient of filters, the images are the channels that go in. There patches gain less.
_ENOUGH_IMAGES = 3
# A patch of this many elements is long. With a stride, Eigen gathers those faster than XLA does.
_DEEP = 32
# The program grows with the number of slices that a convolution is written as.
_MAX_SLICES = 49
# A matrix of patches holds the input once for each tap.
_MAX_PATCH_ELEMENTS, _MAX_PATCH_TAPS = 1 << 25, 256
# An input of any size may be copied this many times.
_MAX_COPIES = 5


def conv_general_dilated(step: Step, x: Laid, filters: Laid) -> Laid | None:
    params, result = step.params, step.results[0]
    images, banks, (rows, features, *places) = params["dimension_numbers"]
    if not places or max(x.array.size, result.size) < SMALL:
        return None
    if x.array.dtype in (jnp.float16, jnp.bfloat16):
        x, filters = (Laid(laid.array.astype(np.float32), laid.order) for laid in (x, filters))
    if np.promote_types(result.dtype, np.float32) != x.array.dtype:
        return None
    settings = params["window_strides"], params["padding"], params["rhs_dilation"], params["lhs_dilation"]
    axes = [Axis(result.shape[p], s, low, *gaps) for p, s, (low, _), *gaps in zip(places, *settings, strict=True)]
    x, filters, groups = x.permuted(images), filters.permuted(banks), params["batch_group_count"]
    filters, axes = without_idle_taps(filters, axes, x.shape[2:])
    has_small_result = math.prod(axis.size for axis in axes) < math.prod(filters.shape[2:])
    if groups > 1 or (params["feature_group_count"] == 1 and has_small_result):
        found = _filter_gradient(step, x, filters, axes, groups)
    else:
        found = _convolved(step, x, filters, axes)
    return Laid(found.array.astype(result.dtype), arranged((rows, features, *places), found.order))


def is_grouped(step: Step) -> bool:
    """Whether its rewrite may be a loop."""
    return step.params.get("feature_group_count", 1) * step.params.get("batch_group_count", 1) > 1


def reversed_operand(convolution: Step, step: Step, x: Laid) -> Laid:
    """Filters are reversed once they have been moved. Before, their short rows would make that a slow loop."""
    outputs, inputs, *window = convolution.params["dimension_numbers"][1]
    order = (*window, inputs, outputs) if step.results[0] is convolution.operands[1] else x.order
    return rev(step, Laid(x.to(order), order))


def _convolved(step: Step, x: Laid, filters: Laid, axes: Axes) -> Laid:
    """From (batch, channels, *space) and (outputs, inputs, *window) to (batch, outputs, *places)."""
    (_, channels, *lengths), (outputs, inputs, *taps) = x.shape, filters.shape
    space, sizes = range(2, len(x.shape)), [axis.size for axis in axes]
    order, groups = (0, *space, 1), channels // inputs
    is_depthwise = 1 < groups == channels == outputs and math.prod(taps) <= _MAX_SLICES
    if groups > 1 and not is_depthwise:
        return _by_groups(partial(_convolved, step, axes=axes), groups, x, 1, filters)
    bank, spaced = filters.to((*space, 1, 0)), [*map(Axis.spaced_out, axes, lengths)]

    def convolve_phase(images: Array, part: Array, dense: Axes) -> Array:
        return _convolved(step, Laid(images, order), Laid(part, (*space, 1, 0)), dense).to(order)

    if has_phases(spaced):
        return Laid(by_phases(_depthwise if is_depthwise else convolve_phase, x.to(order), bank, spaced), order)
    if is_depthwise:
        return Laid(_depthwise(x.to(order), bank, axes), order)
    is_shallow = inputs * math.prod(taps) < _DEEP or all(axis.stride == 1 for axis in axes)
    if math.prod(taps) <= _MAX_PATCH_TAPS and _needs_patches(x, taps, sizes, is_shallow and inputs < _ENOUGH_CHANNELS):
        return _from_patches(patches(x.to((1, 0, *space)), axes, taps), bank, sizes, order)
    return Laid(_dense(step, x.to(order), bank, axes), order)


def _filter_gradient(step: Step, x: Laid, change: Laid, axes: Axes, groups: int = 1) -> Laid:
    """From (channels, batch, *space) and (outputs, batch, *places) to (inputs, outputs, *window)."""
    (channels, batch, *_), (outputs, _, *places) = x.shape, change.shape
    space, taps = range(2, len(x.shape)), [axis.size for axis in axes]
    is_depthwise = groups == channels == outputs and math.prod(taps) <= _MAX_SLICES
    if groups > 1 and not is_depthwise:
        return _by_groups(partial(_filter_gradient, step, axes=axes), groups, x, 0, change)
    if any(axis.spacing > 1 for axis in axes) and all(axis.dilation == 1 for axis in axes):
        # This is a transposed convolution's. With the operands exchanged, the gaps in its input become a stride.
        found = _filter_gradient(step, change, x, [axis.mirrored() for axis in axes], groups)
        found = Laid(store(lax.rev(found.array, found.places(space))), found.order)
        return found if is_depthwise else found.permuted((1, 0, *space))
    forward = [*map(Axis.exchanged, axes, places)]
    if is_depthwise:
        grads = change.to((1, *space, 0))
        sums = [reduced(part * grads, range(grads.ndim - 1)) for part in slices(x.to((1, *space, 0)), 1, forward, taps)]
        return Laid(jnp.stack(sums).reshape(1, *taps, -1), (0, *space, 1))
    if _needs_patches(x, taps, places, channels < _ENOUGH_CHANNELS or batch < _ENOUGH_IMAGES):
        product = _deep_product(patches(x.plain(), forward, taps), change.to((1, *space, 0)).reshape(-1, outputs))
        return Laid(product.reshape(*taps, -1, outputs), (*space, 0, 1))
    return _convolved(step, x, change, axes)


def _needs_patches(x: Laid, taps: Sequence[int], places: Sequence[int], is_narrow: bool) -> bool:
    """Eigen is slow on narrow operands, and is used only for float32."""
    fits = math.prod([*x.shape[:2], *taps, *places]) <= _MAX_PATCH_ELEMENTS
    return fits and (is_narrow or x.array.dtype != np.float32)


def _by_groups(convolve: Callable[[Laid, Laid], Laid], groups: int, x: Laid, axis: int, filters: Laid) -> Laid:
    """A loop over the groups, which share `x` along `axis`, and the filters' outputs. Each works within the cache."""
    order: Order = ()

    def share(whole: Laid, axis: int, group: Array) -> Laid:
        size = whole.shape[axis] // groups
        part = lax.dynamic_slice_in_dim(whole.array, group * size, size, whole.order.index(axis))
        return Laid(store(part), whole.order)

    def convolve_group(group: Array) -> Array:
        nonlocal order
        found = convolve(share(x, axis, group), share(filters, 0, group))
        order = found.order
        return store(found.array)

    with noting_memory():  # An enclosing loop's lanes cannot hold this one's arrays.
        stack = lax.map(convolve_group, np.arange(groups, dtype=np.uint32))
    place = order.index(1)
    beside_outputs = Laid(stack).to((*range(1, place + 1), 0, *range(place + 1, stack.ndim)))
    return Laid(lax.collapse(beside_outputs, place, place + 2), order)


def _from_patches(matrix: Array, filters: Array, sizes: Sequence[int], order: Order) -> Laid:
    """Convolve by a matrix product, transposing whichever is smaller of the patches and the result."""
    bank = filters.reshape(len(matrix), -1)
    depth, outputs = bank.shape
    if outputs >= depth:
        return Laid((Laid(matrix).to((1, 0)) @ bank).reshape(-1, *sizes, outputs), order)
    planes = Laid(store(store(bank.T) @ matrix).reshape(outputs, -1, *sizes), (order[-1], *order[:-1]))
    return planes if outputs < _ENOUGH_CHANNELS else Laid(planes.to(order), order)


def _deep_product(a: Array, b: Array) -> Array:
    """`a @ b`. With too few rows to share among threads, only as a convolution does XLA share the sum."""
    if len(a) >= _DEEP or a.dtype != np.float32:
        return a @ b
    layout = ("NHWC", "HWIO", "NHWC")
    found = lax.conv_general_dilated(a[:, None, None], b[None, None], (1, 1), "VALID", dimension_numbers=layout)
    return found.reshape(len(a), -1)


def _depthwise(x: Array, filters: Array, axes: Axes) -> Array:
    """Convolve each channel of (batch, *space, channels) with its own filters, of (*window, 1, phases * channels)."""
    window = filters.shape[:-2]
    weights = lax.squeeze(store(filters.reshape(1, math.prod(window), -1, x.shape[-1])), [0])
    terms = (part[..., None, :] * weight for part, weight in zip(slices(x, 1, axes, window), weights, strict=True))
    return lax.collapse(store(reduce(lax.add, terms)), -2)


def _dense(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    """Convolve (batch, *space, inputs) with (*window, inputs, outputs)."""
    *window, inputs, outputs = filters.shape
    taps = math.prod(window)
    if taps == 1 and all(axis.spacing == 1 for axis in axes):
        return next(slices(x, 1, axes, window)) @ filters.reshape(-1, outputs)
    fits = taps <= _MAX_SLICES and x.size // inputs * taps * outputs <= _MAX_PATCH_ELEMENTS
    if fits and all(axis.stride == axis.spacing == 1 for axis in axes) and outputs < _ENOUGH_CHANNELS <= inputs:
        return _to_few_channels(x, filters, axes)
    return _direct(step, x, filters, axes)


def _to_few_channels(x: Array, filters: Array, axes: Axes) -> Array:
    """One product gives each tap's share at every position, and the shares are then shifted and added."""
    *window, inputs, outputs = filters.shape
    shares = store(filters.mT).reshape(-1, inputs) @ x.reshape(-1, inputs).T
    shifted = slices(store(shares).reshape(-1, outputs, *x.shape[:-1]), 3, axes, window)
    planes = reduce(lax.add, (lax.index_in_dim(each, tap, keepdims=False) for tap, each in enumerate(shifted)))
    return Laid(planes).to((*range(1, x.ndim), 0))


def _direct(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    rank = len(axes)
    if rank > 2:
        copies = axes[0].size * len(filters) / x.shape[1]
        if copies <= _MAX_COPIES or copies * x.size <= _MAX_PATCH_ELEMENTS:
            return _by_planes(step, x, filters, axes)
    if math.prod(filters.shape[:-2]) > math.prod(x.shape[1:-1]):  # XLA would exchange the two, and lose Eigen.
        x, axes = padded(x, 1, axes, filters.shape[:-2]), [axis._replace(padding=0, spacing=1) for axis in axes]
    images = (0, rank + 1, *range(1, rank + 1))
    return step.bind(
        x,
        filters,
        window_strides=tuple(axis.stride for axis in axes),
        padding=tuple(map(Axis.pads, axes, x.shape[1:], filters.shape)),
        lhs_dilation=tuple(axis.spacing for axis in axes),
        rhs_dilation=tuple(axis.dilation for axis in axes),
        dimension_numbers=lax.ConvDimensionNumbers(images, (rank + 1, rank, *range(rank)), images),
        feature_group_count=1,
        batch_group_count=1,
        preferred_element_type=None,
    )


def _by_planes(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    """Eigen is slow in three dimensions. So the first one's results join the batch, and its taps join the channels."""
    first, taps, rank = axes[0], len(filters), len(axes)
    places = np.add.outer(np.arange(first.size) * first.stride, np.arange(taps) * first.dilation).astype(np.int32)
    planes = store(jnp.moveaxis(padded(x, 1, [first], [taps]).at[:, places].get(mode="promise_in_bounds"), 2, -2))
    bank = store(jnp.moveaxis(filters, 0, rank - 1)).reshape(*filters.shape[1:-2], -1, filters.shape[-1])
    found = _direct(step, planes.reshape(len(x) * first.size, *x.shape[2:-1], -1), bank, axes[1:])
    return found.reshape(-1, first.size, *found.shape[1:])
