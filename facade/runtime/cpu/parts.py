"""Loops over equal parts of arrays, such as a convolution's groups. Each part's work stays in the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, Order, store

Cut = tuple[Laid, int]
"""An array, and the axis along which it is cut."""

# About the elements in a line of the cache.
_LINE = 16


def _cheap_to_cut(whole: Laid, axis: int, count: int) -> Cut:
    """Parts that are short pieces of each row would each pass through all the memory, so that axis goes outermost."""
    if not whole.has_innermost(axis) or whole.shape[axis] // count >= _LINE:
        return whole, axis
    order = (axis, *(other for other in whole.order if other != axis))
    return Laid(whole.to(order), order), axis


class _OnPart:
    """A function of arrays, as one of a part's number. Once traced, it knows the order in which its result lies."""

    order: Order

    def __init__(self, function: Callable[..., Laid], count: int, cuts: Sequence[Cut]) -> None:
        self._function, self._count = function, count
        self._cuts = [_cheap_to_cut(whole, axis, count) for whole, axis in cuts]

    def __call__(self, number: Array) -> Array:
        parts = []
        for whole, axis in self._cuts:
            size = whole.shape[axis] // self._count
            part = lax.dynamic_slice_in_dim(whole.array, number * size, size, whole.order.index(axis))
            parts.append(Laid(store(part), whole.order))
        found = self._function(*parts)
        self.order = found.order
        return store(found.array)


def joined(function: Callable[..., Laid], count: int, *cuts: Cut, along: int) -> Laid:
    """The function's results for each of `count` parts, concatenated."""
    if count == 1:
        return function(*(whole for whole, _ in cuts))
    on_part = _OnPart(function, count, cuts)
    stack = lax.map(on_part, np.arange(count, dtype=np.uint32))
    place = on_part.order.index(along)
    moved = Laid(stack).to((*range(1, place + 1), 0, *range(place + 1, stack.ndim)))
    return Laid(lax.collapse(moved, place, place + 2), on_part.order)


def summed(function: Callable[..., Laid], count: int, *cuts: Cut) -> Laid:
    """The sum of the function's results for each of `count` parts."""
    if count == 1:
        return function(*(whole for whole, _ in cuts))
    on_part, numbers = _OnPart(function, count, cuts), jnp.arange(count, dtype=np.uint32)
    zeros = jnp.zeros_like(jax.eval_shape(on_part, numbers[0]))
    total, _ = lax.scan(lambda total, number: (total + on_part(number), None), zeros, numbers)
    return Laid(total, on_part.order)
