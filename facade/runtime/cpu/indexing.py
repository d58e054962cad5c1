"""Gathers and scatters as moves of whole rows, which work on an array as it lies.

Unless the indexed axes come first, XLA transposes the slices so that they do, and then strides through memory for each.
Here the array is a matrix whose rows are its innermost whole axes, and every other axis joins the index.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, Order, arranged, store
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Listing, Step, Variable

_Mode = lax.GatherScatterMode
_GATHER_ROWS = lax.GatherDimensionNumbers((1, 2), (), (0,))
_SCATTER_ROWS = lax.ScatterDimensionNumbers((1, 2), (), (0,))
# A shorter row cannot fill a vector.
_LONG_ROW = 8
# Gathering shorter rows is not reliably quicker than copying the array twice.
_ROLLED_ROW = 32
_MAX_ELEMENTS = np.iinfo(np.int32).max


class _Lookup:
    """How the axes of a step's array, of its indices and of its slices, which have this shape, correspond."""

    def __init__(self, step: Step, shape: tuple[int, ...]) -> None:
        self._step, self._shape, self._sizes = step, shape, step.operands[0].shape
        self._window, self._collapsed, self._indexed, self._batched, batches = step.params["dimension_numbers"]
        self._whole = [axis for axis in range(len(self._sizes)) if axis not in (*self._collapsed, *self._batched)]
        self._of_indices = [axis for axis in range(len(shape)) if axis not in self._window]
        pairs = zip((*self._whole, *self._batched), (*self._window, *arranged(self._of_indices, batches)), strict=True)
        self._twins = dict(pairs)
        """The slices' axis for each of the array's that is not indexed."""

    def moves_rows(self) -> bool:
        """Whether it is large, and each slice takes either one position or the whole of each axis."""
        return (
            bool(self._indexed)
            and sorted(self._indexed) == sorted(self._collapsed)
            and arranged(self._shape, self._window) == arranged(self._sizes, tuple(self._whole))
            and SMALL <= math.prod(self._shape) <= _MAX_ELEMENTS
            and math.prod(self._sizes) <= _MAX_ELEMENTS
        )

    def suits_xla(self, order: Order) -> bool:
        return (*self._indexed, *self._batched) == (0,) and list(order) == sorted(order)

    def _outer(self, order: Order) -> Order:
        return order[: max(map(order.index, (*self._indexed, *self._batched))) + 1]

    def row_length(self, order: Order) -> int:
        return math.prod(arranged(self._sizes, order[len(self._outer(order)) :]))

    def slices_order(self, order: Order) -> Order:
        """How the slices lie if they are rows of an array in this order."""
        found = [self._twins[axis] for axis in order if axis in self._twins]
        place = min(map(order.index, self._indexed))
        return (*found[:place], *(axis for axis in self._of_indices if axis not in found), *found[place:])

    def array_order(self, slices: Order) -> Order:
        """The inverse of `slices_order`, as far as it has one."""
        sources = {twin: (axis,) for axis, twin in self._twins.items()}
        found = [axis for twin in slices for axis in sources.get(twin, self._collapsed)]
        return tuple(dict.fromkeys([*found, *self._collapsed]))

    def rows(self, order: Order, indices: Array) -> Array:
        """A column with the number of each slice's row. For one that is to be dropped, that is past the last."""
        outer = self._outer(order)
        front = self.slices_order(order)[: len(self._shape) - len(order) + len(outer)]
        sizes, places = arranged(self._shape, front), [*map(front.index, self._of_indices)]
        numbers, inside = jnp.zeros(sizes, np.int32), jnp.ones(sizes, bool)
        for axis in outer:
            if axis in self._twins:
                position = lax.broadcasted_iota(np.int32, sizes, front.index(self._twins[axis]))
            else:
                given = indices[..., self._indexed.index(axis)]
                clipped = jnp.clip(given, 0, min(self._sizes[axis] - 1, np.iinfo(given.dtype).max))
                inside &= _spread(clipped == given, sizes, places)
                position = clipped.astype(np.int32)
                position = _spread(store(position) if given.size < numbers.size else position, sizes, places)
            numbers = numbers * np.int32(self._sizes[axis]) + position
        if self._step.params["mode"] is not _Mode.CLIP and self._step.name != "gather":
            numbers = jnp.where(inside, numbers, np.int32(math.prod(arranged(self._sizes, outer))))
        return numbers.reshape(-1, 1)


def _spread(array: Array, shape: Sequence[int], axes: Sequence[int]) -> Array:
    return lax.broadcast_in_dim(array.transpose(np.argsort(axes)), shape, sorted(axes))


def gather(step: Step, x: Laid, indices: Laid) -> Laid | None:
    result, order, plain = step.results[0], x.order, tuple(range(len(x.shape)))
    lookup = _Lookup(step, result.shape)
    if not lookup.moves_rows() or step.params["mode"] is _Mode.FILL_OR_DROP:
        return None
    if x.array.size < result.size and lookup.row_length(order) < _LONG_ROW <= lookup.row_length(plain):
        order = plain
    if lookup.suits_xla(order):
        return None
    length, slices = lookup.row_length(order), lookup.slices_order(order)
    found = _gathered(x.to(order), length, lookup.rows(order, indices.plain()))
    return Laid(found.reshape(arranged(result.shape, slices)), slices)


def _gathered(array: Array, length: int, rows: Array) -> Array:
    return lax.gather(store(array).reshape(-1, length), rows, _GATHER_ROWS, (1, length), mode=_Mode.PROMISE_IN_BOUNDS)


def doublings(listing: Listing) -> dict[Variable, Step]:
    """The steps that join an array to itself, by their results. A `roll` cuts its result from one."""
    pairs = (step for step in listing.steps if step.name == "concatenate" and len(step.operands) == 2)
    return {step.results[0]: step for step in pairs if step.operands[0] is step.operands[1]}


def rolled(step: Step, x: Laid, axis: int, start: Array) -> Laid | None:
    """A `dynamic_slice` of `x` joined to itself along `axis`, without writing the two copies."""
    count, length = x.shape[axis], math.prod(x.array.shape[x.order.index(axis) + 1 :])
    pays = not x.loose and length >= _ROLLED_ROW and SMALL <= x.array.size <= _MAX_ELEMENTS
    if step.results[0].shape != x.shape or not pays:
        return None
    first = jnp.clip(start, 0, min(count, np.iinfo(start.dtype).max)).astype(np.int32)
    positions = store(lax.rem(lax.iota(np.int32, count) + first, np.int32(count)))
    rows = jnp.arange(0, x.array.size // length, count, np.int32)[:, None] + positions
    return Laid(_gathered(x.array, length, rows.reshape(-1, 1)).reshape(x.array.shape), x.order)


def scatter(step: Step, x: Laid, indices: Laid, updates: Laid) -> Laid | None:
    lookup = _Lookup(step, updates.shape)
    if not lookup.moves_rows():
        return None
    order = lookup.array_order(updates.order) if x.loose else x.order
    if lookup.suits_xla(order):
        return None
    length, rows = lookup.row_length(order), lookup.rows(order, indices.plain())
    matrix, slices = x.to(order).reshape(-1, length), store(updates.to(lookup.slices_order(order)))
    settings = {"dimension_numbers": _SCATTER_ROWS, "indices_are_sorted": False, "mode": _Mode.FILL_OR_DROP}
    found = step.bind(matrix, rows, slices.reshape(-1, 1, length), **settings)
    return Laid(found.reshape(arranged(x.shape, order)), order)
