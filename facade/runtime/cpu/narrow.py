"""Convolutions of images with too few channels to fill a vector, as in LeNet. The batch lies innermost, and fills it.

Every shifted copy then moves long runs of memory, and the pools and activations that follow are vectorised too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from jax import Array, lax

from facade.runtime.cpu import sweeps
from facade.runtime.cpu.layouts import Laid, store
from facade.runtime.cpu.sweeps import Axes, Axis, padded, patches, shifted_sum, slices

_ORDER = (1, 2, 3, 0)
# A batch must be whole vectors of this many, or so large that the images left over are a small part of it.
_LANES = 8
# With so few channels on both sides, it pays to move the batch innermost. Without a stride, there may be some outputs.
# Once it lies there, it pays to stay while one side has some and the other not many.
_FEW, _SOME, _MANY = 7, 12, 16
# The program grows with the number of terms that a sum is written as.
_MAX_TERMS = 81
# Neighbouring patches overlap enough to be copied as one, if the filter is this long.
_LONG_FILTER = 4


def suits(x: Laid, outputs: int, axes: Axes, window: Sequence[int], is_innermost: bool) -> bool:
    """For `x` of (batch, inputs, *space). `is_innermost` says that an operand's batch lies so already."""
    (batch, inputs, *_), stride = x.shape, max(axis.stride for axis in axes)
    if len(axes) != 2 or x.array.dtype != np.float32 or stride > 2 or math.prod(window) > _MAX_TERMS:
        return False
    if batch % _LANES and batch < 2 * _LANES:
        return False
    if batch * _scratch(inputs, outputs, axes, window) > sweeps.MAX_PATCH_ELEMENTS:
        return False
    if is_innermost:
        return min(inputs, outputs) <= _SOME and max(inputs, outputs) <= _MANY
    return inputs <= _FEW and outputs <= (_SOME if stride == 1 else _FEW)


def _scratch(inputs: int, outputs: int, axes: Axes, window: Sequence[int]) -> int:
    """About the elements for each image in the largest array, of the convolution or of its filters' gradient."""
    tile, reach = _tile_and_reach(axes, window)
    copies = math.prod(reach) // math.prod(tile)
    return max(inputs * copies, outputs * window[1] * axes[1].stride) * axes[0].size * axes[1].size


def convolved(x: Laid, filters: Array, axes: Axes) -> Laid:
    """From (batch, inputs, height, width) and (*window, inputs, outputs) to (batch, outputs, *places)."""
    (*window, inputs, outputs), batch = filters.shape, x.shape[0]
    images = padded(x.to(_ORDER), 1, axes, window)
    down, across = (axis._replace(padding=0, spacing=1) for axis in axes)
    if across.stride == 1:  # A row of all the images is then one run, which fills vectors whatever the batch's size.
        images, across = lax.collapse(images, 2), Axis(across.size * batch, dilation=across.dilation * batch)
    method = _term_by_term if inputs <= _FEW and inputs * math.prod(window) <= _MAX_TERMS else _down_then_across
    return Laid(store(method(images, filters, down, across)).reshape(outputs, down.size, -1, batch), _ORDER)


def _term_by_term(x: Array, filters: Array, down: Axis, across: Axis) -> Array:
    planes = (plane for part in slices(x, 1, [down, across], filters.shape[:2]) for plane in part)
    weights = store(filters.reshape(-1, filters.shape[-1], *[1] * (x.ndim - 1)))
    return reduce(lax.add, (plane * weight for plane, weight in zip(planes, weights, strict=True)))


def _down_then_across(x: Array, filters: Array, down: Axis, across: Axis) -> Array:
    """One product gives the share of each of the filter's columns, and the shares are then shifted and added."""
    height, width, _, outputs = filters.shape
    columns = patches(x, 1, [down], [height])
    bank = store(filters.transpose(1, 3, 0, 2)).reshape(width * outputs, -1)
    shares = store(bank @ lax.collapse(columns, 1)).reshape(width, outputs, *columns.shape[1:])
    return shifted_sum(shares, 3, [across], [width])


def filter_gradient(x: Laid, change: Laid, axes: Axes, window: Sequence[int]) -> Laid:
    """From (batch, inputs, height, width) and (batch, outputs, *places) to (inputs, outputs, *window).

    The places are taken in tiles, each with one patch that covers them all. The product pairs each place in a tile with
    each element of that patch, and the pairs that a tap joins are then picked out. For 5 x 5 filters and 2 x 2 tiles,
    the input is copied 9 times in place of 25.
    """
    tile, reach = _tile_and_reach(axes, window)
    tiles = [Axis(axis.size // count, count) for axis, count in zip(axes, tile, strict=True)]
    sweep = [axis._replace(size=by.size, stride=axis.stride * by.stride) for axis, by in zip(axes, tiles, strict=True)]
    left = patches(x.to(_ORDER), 1, sweep, reach)
    right = patches(change.to(_ORDER), 1, tiles, tile) if max(tile) > 1 else change.to(_ORDER)
    pairs = store(lax.collapse(left, 1) @ lax.collapse(right, 1).T).reshape(*reach, -1, *tile, change.shape[1])
    parts = (pairs[i : i + window[0], j : j + window[1], :, i, j] for i, j in np.ndindex(*tile))
    return Laid(reduce(lax.add, parts), (2, 3, 0, 1))


def _tile_and_reach(axes: Axes, window: Sequence[int]) -> tuple[list[int], list[int]]:
    """The size of a tile of places, and that of the patch that covers them."""
    tile = [*map(_places_in_a_tile, axes, window)]
    return tile, [taps + count - 1 for taps, count in zip(window, tile, strict=True)]


def _places_in_a_tile(axis: Axis, taps: int) -> int:
    return 2 if taps >= _LONG_FILTER and axis.stride == axis.dilation == 1 and axis.size % 2 == 0 else 1
