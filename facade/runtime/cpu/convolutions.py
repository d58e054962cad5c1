"""Convolutions, mostly with the channels innermost, recast where Eigen would run them far below the processor's peak.

The gradient of a filter bank is a convolution too. Its "filters" are the large gradient of the result, its "batch" is
the input's channels, and its result is small.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu import narrow, sweeps
from facade.runtime.cpu.layouts import Laid, arranged, rev, store
from facade.runtime.cpu.parts import joined, summed
from facade.runtime.cpu.phases import by_phases, has_phases
from facade.runtime.cpu.reductions import reduced
from facade.runtime.cpu.storing import SMALL
from facade.runtime.cpu.sweeps import Axes, Axis, padded, patch_rows, patches, shifted_sum, slices, without_idle_taps
from facade.runtime.listings import Step

# Eigen needs about this many channels, going in and coming out, to fill its vectors. XLA uses it only for float32.
_ENOUGH_CHANNELS = 8
# In the gradient of filters, the images are the channels that go in. There patches gain less.
_ENOUGH_IMAGES = 3
# A patch of this many elements is long. With a stride, Eigen gathers those faster than XLA does.
_DEEP = 32
# XLA leaves a product to one thread if its result has no more elements than this.
_MAX_UNSHARED_RESULT = 4096
# The program grows with the number of slices that a depthwise convolution is written as, or one to few channels.
_MAX_SLICES, _MAX_SHIFTS = 49, 81
_MAX_PATCH_TAPS = 256
# A batch whose patches have too many elements is taken in parts of this many.
_PART_ELEMENTS = 1 << 22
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


def reversed_operand(convolution: Step, step: Step, x: Laid) -> Laid:
    """Filters are reversed once they have been moved. Before, their short rows would make that a slow loop."""
    outputs, inputs, *window = convolution.params["dimension_numbers"][1]
    order = (*window, inputs, outputs) if step.results[0] is convolution.operands[1] else x.order
    return rev(step, Laid(x.to(order), order))


def _convolved(step: Step, x: Laid, filters: Laid, axes: Axes) -> Laid:
    """From (batch, channels, *space) and (outputs, inputs, *window) to (batch, outputs, *places)."""
    (_, channels, *lengths), (outputs, inputs, *taps) = x.shape, filters.shape
    space, groups = range(2, len(x.shape)), channels // inputs
    is_depthwise = 1 < groups == channels == outputs and math.prod(taps) <= _MAX_SLICES
    if groups > 1 and not is_depthwise:
        return joined(partial(_convolved, step, axes=axes), groups, (x, 1), (filters, 0), along=1)
    order, bank, spaced = (0, *space, 1), filters.to((*space, 1, 0)), [*map(Axis.spaced_out, axes, lengths)]

    def dense_phase(images: Array, part: Array, sweep: Axes) -> Array:
        return _dense(step, Laid(images, order), part, sweep).to(order)

    if has_phases(spaced):
        return Laid(by_phases(_depthwise if is_depthwise else dense_phase, x.to(order), bank, spaced), order)
    if groups == 1 and narrow.suits(x, outputs, axes, taps, x.has_innermost(0)):
        return narrow.convolved(x, bank, axes)
    return Laid(_depthwise(x.to(order), bank, axes), order) if is_depthwise else _dense(step, x, bank, axes)


def _dense(step: Step, x: Laid, filters: Array, axes: Axes) -> Laid:
    """Without groups, and with filters of (*window, inputs, outputs)."""
    (batch, _, *lengths), (*window, inputs, outputs) = x.shape, filters.shape
    taps, order = math.prod(window), (0, *range(2, len(x.shape)), 1)
    is_unstrided = all(axis.stride == 1 for axis in axes)
    is_narrow = inputs < _ENOUGH_CHANNELS and (inputs * taps < _DEEP or is_unstrided)
    if (is_narrow or filters.dtype != np.float32) and taps <= _MAX_PATCH_TAPS:
        if parts := _parts(batch, inputs * taps * math.prod(axis.size for axis in axes)):
            return joined(partial(_from_patches, filters=filters, axes=axes), parts, (x, 0), along=0)
    if taps == 1:
        return Laid(next(slices(x.to(order), 1, axes, window)) @ filters.reshape(inputs, outputs), order)
    if outputs < _ENOUGH_CHANNELS <= inputs and taps <= _MAX_SHIFTS and is_unstrided:
        if parts := _parts(batch, outputs * taps * math.prod(lengths)):
            return joined(partial(_to_few_channels, filters=filters, axes=axes), parts, (x, 0), along=0)
    return Laid(_direct(step, x.to(order), filters, axes), order)


def _filter_gradient(step: Step, x: Laid, change: Laid, axes: Axes, groups: int = 1) -> Laid:
    """From (channels, batch, *space) and (outputs, batch, *places) to (inputs, outputs, *window)."""
    (channels, batch, *_), (outputs, _, *places) = x.shape, change.shape
    space, taps = range(2, len(x.shape)), [axis.size for axis in axes]
    is_depthwise = groups == channels == outputs and math.prod(taps) <= _MAX_SLICES
    if groups > 1 and not is_depthwise:
        return joined(partial(_filter_gradient, step, axes=axes), groups, (x, 0), (change, 0), along=1)
    # Exchanging the operands turns the gaps in a transposed convolution's input into a stride, and outputs into inputs.
    gains = any(axis.spacing > 1 for axis in axes) or outputs < _ENOUGH_CHANNELS <= channels
    if gains and all(axis.dilation == 1 for axis in axes):
        found = _filter_gradient(step, change, x, [axis.mirrored() for axis in axes], groups)
        found = Laid(store(lax.rev(found.array, found.places(space))), found.order)
        return found if is_depthwise else found.permuted((1, 0, *space))
    forward = [*map(Axis.exchanged, axes, places)]
    images, changes = (laid.permuted((1, 0, *space)) for laid in (x, change))
    is_innermost = images.has_innermost(0) or changes.has_innermost(0)
    if groups == 1 and narrow.suits(images, outputs, forward, taps, is_innermost):
        return narrow.filter_gradient(images, changes, forward, taps)
    if is_depthwise:
        grads = change.to((1, *space, 0))
        sums = [reduced(part * grads, range(grads.ndim - 1)) for part in slices(x.to((1, *space, 0)), 1, forward, taps)]
        return Laid(jnp.stack(sums).reshape(1, *taps, -1), (0, *space, 1))
    needs_patches = channels < _ENOUGH_CHANNELS or batch < _ENOUGH_IMAGES or x.array.dtype != np.float32
    if needs_patches and (parts := _parts(batch, math.prod([channels, *taps, *places]))):
        return summed(partial(_gradient_from_patches, axes=forward, taps=taps), parts, (x, 1), (change, 1))
    return _convolved(step, x, change, axes)


def _parts(batch: int, each: int) -> int | None:
    """Into how many equal parts to cut a batch whose images need `each` elements. None if one is too large."""
    if each > sweeps.MAX_PATCH_ELEMENTS:
        return None
    if batch * each <= sweeps.MAX_PATCH_ELEMENTS:
        return 1
    return batch // max(size for size in range(1, max(_PART_ELEMENTS // each, 1) + 1) if batch % size == 0)


def _from_patches(x: Laid, filters: Array, axes: Axes) -> Laid:
    """Convolve by a matrix product. If the patches cannot be gathered as rows, they or the result are transposed."""
    space, sizes = range(2, len(x.shape)), [axis.size for axis in axes]
    (*taps, inputs, outputs), order = filters.shape, (0, *space, 1)
    bank = filters.reshape(-1, outputs)
    if outputs > 2 * _ENOUGH_CHANNELS and taps[-1] * inputs >= _ENOUGH_CHANNELS and axes[-1].dilation == 1:
        return Laid((patch_rows(x.to(order), axes, taps) @ bank).reshape(-1, *sizes, outputs), order)
    matrix = lax.collapse(patches(x.to((1, 0, *space)), 2, axes, taps), 1)
    if outputs >= len(bank):
        return Laid((Laid(matrix).to((1, 0)) @ bank).reshape(-1, *sizes, outputs), order)
    planes = Laid(store(store(bank.T) @ matrix).reshape(outputs, -1, *sizes), (1, 0, *space))
    return planes if outputs < _ENOUGH_CHANNELS else Laid(planes.to(order), order)


def _gradient_from_patches(x: Laid, change: Laid, axes: Axes, taps: Sequence[int]) -> Laid:
    space, outputs = range(2, len(x.shape)), change.shape[0]
    matrix = lax.collapse(patches(x.plain(), 2, axes, taps), 1)
    product = _deep_product(matrix, change.to((1, *space, 0)).reshape(-1, outputs))
    return Laid(product.reshape(*taps, -1, outputs), (*space, 0, 1))


def _deep_product(a: Array, b: Array) -> Array:
    """`a @ b`. With too small a result to share among threads, only as a convolution does XLA share the sum."""
    if (len(a) >= _DEEP and len(a) * b.shape[1] > _MAX_UNSHARED_RESULT) or a.dtype != np.float32:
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


def _to_few_channels(x: Laid, filters: Array, axes: Axes) -> Laid:
    """One product gives each tap's share at every position, and the shares are then shifted and added."""
    (*window, inputs, outputs), space = filters.shape, range(2, len(x.shape))
    images = x.to(order := (0, *space, 1))
    shares = store(filters.mT).reshape(-1, inputs) @ images.reshape(-1, inputs).T
    planes = shifted_sum(store(shares).reshape(-1, outputs, *images.shape[:-1]), 3, axes, window)
    return Laid(Laid(planes, (1, 0, *space)).to(order), order)


def _direct(step: Step, x: Array, filters: Array, axes: Axes) -> Array:
    rank = len(axes)
    if rank > 2:
        copies = axes[0].size * len(filters) / x.shape[1]
        if copies <= _MAX_COPIES or copies * x.size <= sweeps.MAX_PATCH_ELEMENTS:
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
