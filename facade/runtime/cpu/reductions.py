"""Sums, maxima and minima, in stages that XLA fuses with their operand, vectorises and shares among threads."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, store
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Step

# One loop takes at most this many neighbours, or this many elements that lie apart. That also bounds rounding errors.
_ROW, _COLUMN = 1024, 32
# Loops of these lengths are unrolled, which lets the loop around them be vectorised.
_UNROLLED = (8, 7, 6, 5, 4, 9, 10, 11, 12, 13)
_PAIRWISE = {"reduce_sum": lax.add, "reduce_max": lax.max, "reduce_min": lax.min}
_WHOLE = {"reduce_sum": lax.reduce_sum, "reduce_max": lax.reduce_max, "reduce_min": lax.reduce_min}


def reduction(step: Step, x: Laid) -> Laid:
    axes, dtype = step.params["axes"], x.array.dtype
    array = x.array.astype(jnp.float32) if dtype in (jnp.float16, jnp.bfloat16) else x.array
    result = reduced(array, sorted(x.places(axes)), step.name).astype(dtype)
    return _laid(store(result) if array.size >= SMALL else result, x, axes)


def position(step: Step, x: Laid) -> Laid | None:
    """`argmax` or `argmin` as two plain reductions. XLA's own carries a pair through a loop that is not vectorised."""
    (axis,) = x.places(step.params["axes"])
    array, length = x.array, x.array.shape[axis]
    if array.size < SMALL or array.dtype not in (np.float32, np.float64) or length >= 1 << 31:
        return None
    array = store(array)
    best = store(reduced(array, [axis], "reduce_max" if step.name == "argmax" else "reduce_min"))
    hits = (array == lax.expand_dims(best, [axis])) | (array != array)
    places = jnp.where(hits, lax.broadcasted_iota(np.int32, array.shape, axis), np.int32(length))
    return _laid(store(reduced(places, [axis], "reduce_min")).astype(step.results[0].dtype), x, step.params["axes"])


def _laid(result: Array, x: Laid, axes: Sequence[int]) -> Laid:
    kept = [axis for axis in x.order if axis not in axes]
    return Laid(result, [sorted(kept).index(axis) for axis in kept])


def sum_of_exponentials(step: Step, exponents: Laid) -> Laid | None:
    """A long row's last few elements are summed apart, and XLA would store all the exponentials for the two loops."""
    x, axes = exponents.array, step.params["axes"]
    if exponents.order[-1] not in axes or x.shape[-1] < _ROW or x.shape[-1] % _ROW == 0 or x.dtype.itemsize < 4:
        return None
    parts = jnp.split(x, [x.shape[-1] // _ROW * _ROW], -1)
    head, tail = (reduction(step, Laid(lax.exp(part), exponents.order)) for part in parts)
    return Laid(head.array + tail.array, head.order)


def is_a_masks_fill(broadcast: Step) -> bool:
    """If LLVM can see that masked elements are infinite, it skips them in a maximum, and cannot vectorise the loop."""
    fill = broadcast.operands[0]
    known = fill.constant is not None and not fill.shape
    return known and broadcast.results[0].size >= SMALL and bool(np.isinf(fill.constant))


def reduced(x: Array, axes: Sequence[int], name: str = "reduce_sum") -> Array:
    shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    row = x.ndim
    while row and (row - 1 in axes or x.shape[row - 1] == 1):
        row -= 1
    if math.prod(x.shape[row:]) > 1:
        x, axes = _rows(name, x, row), [axis for axis in axes if axis < row]
        x = store(x) if axes else x
    return (_columns(name, x, axes) if axes else x).reshape(shape)


def _rows(name: str, x: Array, first: int) -> Array:
    """Reduce the axes from `first` on."""
    if math.prod(x.shape[first:]) <= _ROW:
        return _WHOLE[name](x, tuple(range(first, x.ndim)))
    if x.shape[-1] <= _ROW:
        inner = next(axis for axis in range(first, x.ndim) if math.prod(x.shape[axis:]) <= _ROW)
        if math.prod(x.shape[inner:]) >= _COLUMN:
            return _rows(name, store(_rows(name, x, inner)), first)
        x = x.reshape(*x.shape[:first], -1)
    whole = x.shape[-1] // _ROW * _ROW
    blocks = lax.slice_in_dim(x, 0, whole, axis=-1).reshape(*x.shape[:-1], -1, _ROW)
    result = _rows(name, store(_rows(name, blocks, x.ndim)), first)
    if whole == x.shape[-1]:
        return result
    return _PAIRWISE[name](result, _rows(name, lax.slice_in_dim(x, whole, None, axis=-1), first))


def _columns(name: str, x: Array, axes: Sequence[int]) -> Array:
    """Reduce axes that are not the innermost."""
    if x.size >= SMALL and math.prod(x.shape[axis] for axis in axes) > max(_UNROLLED):
        splits = ((axis, count) for axis in axes for count in _UNROLLED if x.shape[axis] % count == 0)
        if split := next(splits, None):
            axis, count = split
            x = store(_WHOLE[name](x.reshape(*x.shape[:axis], count, -1, *x.shape[axis + 1 :]), (axis,)))
        elif ragged := [axis for axis in axes if x.shape[axis] > _COLUMN]:
            parts = jnp.split(x, [x.shape[ragged[0]] // _UNROLLED[0] * _UNROLLED[0]], ragged[0])
            return _PAIRWISE[name](*(_columns(name, part, axes) for part in parts))
    if list(axes) == list(range(axes[0], axes[-1] + 1)):
        x, axes = x.reshape(*x.shape[: axes[0]], -1, *x.shape[axes[-1] + 1 :]), axes[:1]
    for axis in axes:
        while x.shape[axis] > _COLUMN:
            window = [_COLUMN if each == axis else 1 for each in range(x.ndim)]
            identity = identity_of(_PAIRWISE[name], x.dtype)
            if x.size >= SMALL and x.shape[axis] % _COLUMN:  # The window's own padding would not be vectorised.
                x = store(
                    lax.pad(x, identity, [(0, -size % width, 0) for size, width in zip(x.shape, window, strict=True)])
                )
            x = lax.reduce_window(x, identity, _PAIRWISE[name], window, window, "SAME")
    return _WHOLE[name](x, tuple(axes))


def identity_of(combine: Callable[..., Array], dtype: np.dtype) -> np.ndarray:
    """What `lax.add`, `mul`, `max` or `min` can combine with any number, and leave it as it was."""
    if combine in (lax.add, lax.mul):
        return np.array(combine is lax.mul, dtype)
    if dtype.kind == "b":
        return np.array(combine is lax.min)
    lowest, highest = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
    return np.array(lowest if combine is lax.max else highest, dtype)
