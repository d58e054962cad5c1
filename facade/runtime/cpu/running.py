"""Running sums, products and extremes, in loops that are vectorised. XLA's own go through a window for each element.

The axis is cut into blocks. Each element takes the earlier ones of its block, and the running total of earlier blocks.
"""

from __future__ import annotations

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, store
from facade.runtime.cpu.reductions import identity_of
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Step

PAIRWISE = {"cumsum": lax.add, "cumprod": lax.mul, "cummax": lax.max, "cummin": lax.min}
_BLOCK = 8


def accumulated(step: Step, x: Laid) -> Laid | None:
    if x.array.dtype.kind not in "fiu" or x.array.dtype.itemsize < 4:
        return None
    return Laid(_running(step, x.array, x.order.index(step.params["axis"])), x.order)


def _running(step: Step, x: Array, axis: int) -> Array:
    size, reverse, combine = x.shape[axis], step.params["reverse"], PAIRWISE[step.name]
    if x.size < SMALL or size == 1:
        return step.bind(x, axis=axis)
    identity, length = identity_of(combine, x.dtype), min(size, _BLOCK)

    def padded(array: Array, before: int, after: int) -> Array:
        config = [(before, after, 0) if each == axis else (0, 0, 0) for each in range(array.ndim)]
        return store(lax.pad(array, identity, config))

    blocks = padded(x, 0, -size % length).reshape(*x.shape[:axis], -1, length, *x.shape[axis + 1 :])
    parts, places = jnp.split(blocks, length, axis + 1), lax.broadcasted_iota(np.int32, blocks.shape, axis + 1)
    found = reduce(
        combine, (jnp.where(places <= i if reverse else places >= i, part, identity) for i, part in enumerate(parts))
    )
    if size > length:
        totals = _running(step, store(reduce(combine, parts).squeeze(axis + 1)), axis)
        found = combine(found, lax.expand_dims(padded(totals, *((-1, 1) if reverse else (1, -1))), [axis + 1]))
    return lax.slice_in_dim(store(lax.collapse(found, axis, axis + 2)), 0, size, axis=axis)
