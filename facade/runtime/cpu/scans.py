"""Scans that write each step's results over the slices that it has just read, and share their batch between two cores.

Left alone, XLA fills a new array with zeros for each stacked result, and the loop then misses the cache on every write.
It also keeps to one core unless a step's products are large.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu import lanes
from facade.runtime.cpu.layouts import Laid, noting_memory, store
from facade.runtime.cpu.products import prefers_transposed_weight
from facade.runtime.cpu.rows import narrowed
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Listing, Step, Variable, listing_of, multiplications, scan_counts

# A step with fewer multiplications is not worth sharing. With more, or a larger weight, XLA shares its products itself.
_SHARED, _MAX_WEIGHT = range(1 << 19, (1 << 23) + 1), 3 << 16
# The steps that a lane takes before it waits for the other. More gain little, and take longer to compile.
_STRIDE = 2

Replay = Callable[[Listing, Sequence[Array | Laid]], list[Array]]


def scan(step: Step, operands: Sequence[Laid], spent: Container[Variable], replay: Replay) -> list[Array] | None:
    """A scan's results, or None if it cannot be improved. Nothing needs the `spent` operands afterwards."""
    loop = _Loop(step, operands, spent, replay)
    with noting_memory():  # An enclosing loop's lanes cannot hold this one's arrays.
        if halves := loop.halves():
            return loop.in_lanes(halves)
        return loop.whole() if loop.homes else None


class _Loop:
    def __init__(self, step: Step, operands: Sequence[Laid], spent: Container[Variable], replay: Replay) -> None:
        self._body, self._replay = listing_of(step.params["jaxpr"]), replay
        self._length, self._reverse = step.params["length"], step.params["reverse"]
        fixed, carried = scan_counts(step, self._body)
        arrays = [operand.plain() for operand in operands[fixed:]]
        self._fixed, self._initial = operands[:fixed], arrays[:carried]
        self._sliced = [*zip(step.operands[fixed:], arrays, strict=True)][carried:]
        # XLA makes one kernel of a loop with tiny steps, and then aborts at the barrier in `whole`.
        free = {x: array for x, array in self._sliced if x in spent and x.size >= max(self._length, 1) * SMALL // 4}

        self._stacks: list[Array] = []
        self.homes: dict[Variable, int] = {}
        """For each operand that is overwritten, its place among the stacks."""
        for result in step.results[carried:]:
            if reused := next((x for x in free if (x.shape, x.dtype) == (result.shape, result.dtype)), None):
                self.homes[reused] = len(self._stacks)
            self._stacks.append(free.pop(reused) if reused else jnp.zeros(result.shape, result.dtype))

    def _time(self, count: Array) -> Array:
        return self._length - 1 - count if self._reverse else count

    def _sources(self, stacks: Sequence[Array]) -> list[Array]:
        return [stacks[self.homes[x]] if x in self.homes else array for x, array in self._sliced]

    def _fixed_for(self, body: Listing) -> list[Laid]:
        """The fixed operands, with each weight lying as the body's products like it."""
        turned = {step.operands[1] for step in body.steps if prefers_transposed_weight(step)}
        turned.difference_update(*(step.operands for step in body.steps if step.name != "dot_general"), body.outputs)
        orders = [(1, 0) if x in turned else range(len(x.shape)) for x in body.inputs]
        return [Laid(operand.to(order), order) for operand, order in zip(self._fixed, orders, strict=False)]

    def whole(self) -> list[Array]:
        fixed = self._fixed_for(self._body)

        def advance(count: Array, state: Any) -> Any:
            (carry, stacks), now = state, self._time(count)
            slices = [_read(source, now) for source in self._sources(stacks)]
            results = self._replay(self._body, [*fixed, *carry, *slices])
            # Unless every write waits for every read, XLA may copy a whole array at each step.
            results, stacks = lax.optimization_barrier((results, stacks))
            return results[: len(carry)], [*map(partial(_write, now), stacks, results[len(carry) :])]

        carry, stacks = lax.fori_loop(0, self._length, advance, (self._initial, self._stacks))
        return [*carry, *stacks]

    def halves(self) -> dict[range, Listing] | None:
        """The body for each half of the batch, if those are independent and worth a core each."""
        body, varying = self._body, self._body.inputs[len(self._fixed) :]
        carries = varying[: len(self._initial)]
        work = sum(map(multiplications, body.steps))
        if not (self._length and carries and work in _SHARED and lanes.are_available()):
            return None
        if any(operand.array.size > _MAX_WEIGHT for operand in self._fixed):
            return None
        batch = carries[0].shape[0] if carries[0].shape else 0
        if batch < 4 or any(x.shape[:1] != (batch,) for x in varying) or any(x.dtype != np.float32 for x in carries):
            return None
        found = {rows: narrowed(body, varying, rows) for rows in (range(batch // 2), range(batch // 2, batch))}
        return {rows: half for rows, half in found.items() if half} if all(found.values()) else None

    def in_lanes(self, halves: dict[range, Listing]) -> list[Array]:
        stride = next(steps for steps in range(_STRIDE, 0, -1) if self._length % steps == 0)
        fixed = {rows: self._fixed_for(half) for rows, half in halves.items()}

        def run_lane(rows: range, carry: list[Array], stacks: list[Array], count: Array) -> Any:
            carry, made = [store(jnp.where(count >= 0, array, 0)) for array in carry], []  # It is never negative.
            for ahead in range(stride):
                slices = [_read(source, self._time(count * stride + ahead), rows) for source in self._sources(stacks)]
                results = self._replay(halves[rows], [*fixed[rows], *carry, *slices])
                stored = {id(result): store(result) for result in results}
                results = [stored[id(result)] for result in results]
                carry = results[: len(carry)]
                made.append(results[len(carry) :])
            return carry, made

        def advance(count: Array, state: Any) -> Any:
            carries, stacks = state
            both = [partial(run_lane, rows, carry, stacks) for rows, carry in zip(halves, carries, strict=True)]
            results, stacks = lanes.side_by_side(count, both, stacks)
            for rows, (_, made) in zip(halves, results, strict=True):
                for ahead, slices in enumerate(made):
                    now = self._time(count * stride + ahead)
                    stacks = [*map(partial(_write, now, first=rows.start), stacks, slices)]
            return [carry for carry, _ in results], stacks

        initial = [[array[rows.start : rows.stop] for array in self._initial] for rows in halves]
        carries, stacks = lax.fori_loop(0, self._length // stride, advance, (initial, self._stacks))
        return [*map(jnp.concatenate, zip(*carries, strict=True)), *stacks]


def _corner(stack: Array, now: Array, first: int) -> list[Any]:
    return [now, *(np.array(place, now.dtype) for place in (first, *[0] * stack.ndim))][: stack.ndim]


def _read(stack: Array, now: Array, rows: range | None = None) -> Array:
    sizes = (1, *stack.shape[1:]) if rows is None else (1, len(rows), *stack.shape[2:])
    corner = _corner(stack, now, rows.start if rows else 0)
    return lax.squeeze(lax.dynamic_slice(stack, corner, sizes, allow_negative_indices=False), [0])


def _write(now: Array, stack: Array, part: Array, first: int = 0) -> Array:
    return lax.dynamic_update_slice(stack, part[None], _corner(stack, now, first), allow_negative_indices=False)
