"""Arrays whose axes lie in memory in any order, and the steps that can work on them as they lie.

XLA keeps every array of a CPU program in row-major order, and fuses each transposition into its neighbours, whose loops
then cannot be vectorised. Here a transposition only relabels the axes, until a step really needs another order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from jax import Array, lax

from facade.runtime.cpu import elementary
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Step

Order = tuple[int, ...]
"""The program's axes, from the outermost in memory to the innermost."""


def store(array: Array) -> Array:
    """Have XLA write the array to memory, and look no further back from the steps that use it."""
    return lax.optimization_barrier(array)


class Laid:
    """A variable as `array`, whose axes are in `order`. A `loose` one is a broadcast, which suits any order."""

    def __init__(self, array: Any, order: Sequence[int] | None = None, loose: bool = False) -> None:
        self.array, self.loose = array, loose
        self.order: Order = tuple(range(array.ndim) if order is None else order)
        self.shape = tuple(array.shape[self.order.index(axis)] for axis in range(array.ndim))
        self._forms = {self.order: array}

    def long_axes(self, order: Sequence[int] | None = None) -> Order:
        """An order without the axes of size 1, whose place makes no difference."""
        return tuple(axis for axis in (self.order if order is None else order) if self.shape[axis] != 1)

    def lies_in(self, order: Sequence[int]) -> bool:
        return self.long_axes(order) == self.long_axes()

    def has_innermost(self, axis: int) -> bool:
        return self.long_axes()[-1:] == (axis,)

    def places(self, axes: Sequence[int]) -> Order:
        return tuple(map(self.order.index, axes))

    def to(self, order: Sequence[int]) -> Array:
        order = tuple(order)
        if order not in self._forms:
            self._forms[order] = self._rearranged(order)
        return self._forms[order]

    def plain(self) -> Array:
        return self.to(range(len(self.shape)))

    def permuted(self, permutation: Order) -> Laid:
        return Laid(self.array, [permutation.index(axis) for axis in self.order], self.loose)

    def _rearranged(self, order: Order) -> Array:
        if self.lies_in(order):
            return lax.reshape(self.array, arranged(self.shape, order))
        if self.loose or self.array.size < SMALL:
            return lax.transpose(self.array, self.places(order))
        keeps_rows = self.long_axes(order)[-1] == self.long_axes()[-1]
        moved = lax.transpose(self.array if keeps_rows else store(self.array), self.places(order))
        # The reshape keeps XLA from putting off the move until after the barrier.
        return lax.squeeze(store(lax.expand_dims(moved, [0])), [0])


class _Broadcast(Laid):
    """It takes another order by moving its source. Otherwise each loop that uses it would read that with a stride."""

    def __init__(self, source: Laid, shape: tuple[int, ...], kept: Order) -> None:
        self._source, self._kept, self.shape = source, kept, shape
        order = _completed(arranged(kept, source.order), len(shape))
        super().__init__(self._rearranged(order), order, loose=True)

    def _rearranged(self, order: Order) -> Array:
        places = [place for place, axis in enumerate(order) if axis in self._kept]
        source = self._source.to([self._kept.index(order[place]) for place in places])
        return lax.broadcast_in_dim(source, arranged(self.shape, order), places)


def arranged(values: Sequence[Any], order: Order) -> tuple[Any, ...]:
    return tuple(values[axis] for axis in order)


def _completed(some: Sequence[int], rank: int) -> Order:
    """An order of all the axes, given that of some. Each of the others follows the axis before it."""
    order = list(some)
    for axis in range(rank):
        if axis not in order:
            order.insert(order.index(axis - 1) + 1 if axis else 0, axis)
    return tuple(order)


def elementwise(step: Step, *operands: Laid, order: Order | None = None) -> Laid:
    """Works in `order`, or else in the one that moves the least."""
    shape = step.results[0].shape
    firm = [operand for operand in operands if operand.shape == shape and not operand.loose]
    votes: Counter[Order] = Counter()
    for operand in firm or operands:
        votes[operand.order] += operand.array.size * (len(operand.shape) == len(shape))
    # In a tie, the unusual order is the one that a convolution chose, and will want again.
    order = order or max(votes, key=lambda order: (votes[order], order))
    arrays = [operand.to(order) if operand.shape else operand.array for operand in operands]
    if elementary.replaces(step):  # It gets a loop of its own, since a neighbour might not be vectorised.
        arrays = [store(array) if operand in firm else array for operand, array in zip(operands, arrays, strict=True)]
        return Laid(store(elementary.evaluate(step, arrays)), order)
    return Laid(step.bind(*arrays), order, loose=not firm)


def transpose(step: Step, x: Laid) -> Laid:
    return x.permuted(step.params["permutation"])


def broadcast_in_dim(step: Step, x: Laid) -> Laid:
    shape, kept = step.results[0].shape, step.params["broadcast_dimensions"]
    if step.results[0].size == x.array.size and list(kept) == sorted(kept):
        return reshape(step, x)
    return _Broadcast(x, shape, tuple(kept))


def _regrouped(x: Laid, shape: tuple[int, ...]) -> Order | None:
    """The order of `x` reshaped where it lies. There is none if axes that merge are not neighbours in memory."""
    old, new = list(x.long_axes(range(len(x.shape)))), [axis for axis, size in enumerate(shape) if size != 1]
    in_memory, groups = x.long_axes(), {}
    while old:
        sources, targets = [old.pop(0)], [new.pop(0)]
        have, want = x.shape[sources[0]], shape[targets[0]]
        while have != want:
            if have < want:
                sources.append(old.pop(0))
                have *= x.shape[sources[-1]]
            else:
                targets.append(new.pop(0))
                want *= shape[targets[-1]]
        start = in_memory.index(sources[0])
        if list(in_memory[start : start + len(sources)]) != sources:
            return None
        groups[start] = targets
    return _completed([axis for start in sorted(groups) for axis in groups[start]], len(shape))


def reshape(step: Step, x: Laid) -> Laid:
    shape = step.results[0].shape
    if step.name == "reshape" and step.params["dimensions"] is not None:
        x = x.permuted(step.params["dimensions"])
    order = _regrouped(x, shape)
    if order is None:
        return Laid(lax.reshape(x.plain(), shape), loose=x.loose)
    return Laid(lax.reshape(x.array, arranged(shape, order)), order, x.loose)


def slice_(step: Step, x: Laid) -> Laid:
    bounds = {name: given and arranged(given, x.order) for name, given in step.params.items()}
    return Laid(step.bind(x.array, **bounds), x.order, x.loose)


def dynamic_slice(step: Step, x: Laid, *starts: Laid) -> Laid:
    corner, sizes = arranged([start.array for start in starts], x.order), step.params["slice_sizes"]
    return Laid(step.bind(x.array, *corner, slice_sizes=arranged(sizes, x.order)), x.order, x.loose)


def dynamic_update_slice(step: Step, x: Laid, update: Laid, *starts: Laid) -> Laid:
    order = update.order if x.loose else x.order
    if x.loose and order and update.shape[order[-1]] == 1 and order[-1] != len(order) - 1:
        order = (order[-1], *order[:-1])  # Each turn of a loop then writes one block, and not elements that lie apart.
    return Laid(step.bind(x.to(order), update.to(order), *arranged([start.array for start in starts], order)), order)


def split(step: Step, x: Laid) -> list[Laid]:
    # One pass through the whole brings it into the cache sooner than a strided pass for each part.
    whole = x.array if x.loose or x.array.size < SMALL else store(x.array)
    return [Laid(part, x.order, x.loose) for part in step.bind(whole, axis=x.order.index(step.params["axis"]))]


def pad(step: Step, x: Laid, fill: Laid) -> Laid:
    return Laid(lax.pad(x.array, fill.array, arranged(step.params["padding_config"], x.order)), x.order)


def rev(step: Step, x: Laid) -> Laid:
    return Laid(lax.rev(x.array, x.places(step.params["dimensions"])), x.order, x.loose)


def concatenate(step: Step, *parts: Laid) -> Laid:
    order = max(parts, key=lambda part: (not part.loose, part.array.size)).order
    arrays = [part.to(order) for part in parts]
    return Laid(step.bind(*arrays, dimension=order.index(step.params["dimension"])), order)


def stack(step: Step, *parts: Laid) -> Laid:
    axis, inner = step.params["axis"], max(parts, key=lambda part: not part.loose).order
    order = _completed([each + (each >= axis) for each in inner], len(inner) + 1)
    arrays = [part.to(inner) for part in parts]
    return Laid(step.bind(*arrays, axis=order.index(axis)), order)


def unstack(step: Step, x: Laid) -> list[Laid]:
    axis = step.params["axis"]
    order = [each - (each > axis) for each in x.order if each != axis]
    return [Laid(part, order, x.loose) for part in step.bind(x.array, axis=x.order.index(axis))]


def optimization_barrier(step: Step, *operands: Laid) -> list[Laid]:
    arrays = step.bind(*(operand.array for operand in operands))
    return [Laid(array, operand.order) for array, operand in zip(arrays, operands, strict=True)]
