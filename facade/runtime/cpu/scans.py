"""Scans that write each step's results over the slices that they have just read.

Left alone, XLA fills a new array with zeros for each stacked result, and the loop then misses the cache on every write.
A result that nothing uses is not written.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from facade.runtime.cpu import lanes
from facade.runtime.cpu.layouts import Laid
from facade.runtime.cpu.products import prefers_transposed_weight
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Listing, Step, Variable, listing_of, pruned, scan_counts

Replay = Callable[[Listing, Sequence[Array | Laid]], list[Array]]


def scan(step: Step, operands: Sequence[Laid], needed: Container[Variable], replay: Replay) -> list[Array] | None:
    """A scan's results, or None if it cannot be improved. Later steps use only the `needed` arrays."""
    loop = _Loop(step, listing_of(step.params["jaxpr"]), operands, needed, replay)
    if not loop.spent:
        return None
    stacks = [*map(_filled, loop.stacks)]
    return loop.results(*lax.fori_loop(0, step.params["length"], loop.turn, (loop.carry, stacks)))


def twin_scans(step: Step, operands: Sequence[Laid], needed: Container[Variable], replay: Replay) -> list[Array]:
    """The results of `halves.Twins`."""
    given, made = len(operands) // 2, len(step.results) // 2
    loops = []
    for number, body in enumerate(step.params["bodies"]):
        own = slice(number * given, (number + 1) * given)
        half = step._replace(operands=step.operands[own], results=step.results[number * made :][:made])
        loops.append(_Loop(half, body, operands[own], needed, replay))
    ends = lanes.side_by_side(step.params["length"], [lanes.Loop(x.turn, x.carry, x.stacks) for x in loops])
    return [result for loop, end in zip(loops, ends, strict=True) for result in loop.results(*end)]


class _Loop:
    def __init__(
        self, step: Step, body: Listing, operands: Sequence[Laid], needed: Container[Variable], replay: Replay
    ) -> None:
        self._length, self._reverse, self._replay = step.params["length"], step.params["reverse"], replay
        fixed, carried = scan_counts(step, body)
        arrays = [operand.plain() for operand in operands[fixed:]]
        self._fixed, self.carry = _as_products_like(body, operands[:fixed]), arrays[:carried]
        self._sliced = [*zip(step.operands[fixed:], arrays, strict=True)][carried:]
        self._stacked = step.results[carried:]
        self._kept = {x: part for x, part in zip(self._stacked, body.outputs[carried:], strict=True) if x in needed}
        self._body = pruned(body._replace(outputs=[*body.outputs[:carried], *self._kept.values()]))
        # XLA makes one kernel of a loop with tiny steps, and then aborts at the barrier in `turn`.
        least = max(self._length, 1) * SMALL // 4
        self.spent = {x: array for x, array in self._sliced if x not in needed and x.size >= least}

        self.stacks: list[Array | jax.ShapeDtypeStruct] = []
        self._homes: dict[Variable, int] = {}
        """For each operand that is overwritten, its place among the stacks."""
        for result in self._kept:
            free = (
                x for x in self.spent if x not in self._homes and (x.shape, x.dtype) == (result.shape, result.dtype)
            )
            if reused := next(free, None):
                self._homes[reused] = len(self.stacks)
            self.stacks.append(self.spent[reused] if reused else jax.ShapeDtypeStruct(result.shape, result.dtype))

    def turn(self, count: Array, state: lanes.State) -> lanes.State:
        (carry, stacks), now = state, self._length - 1 - count if self._reverse else count
        slices = [_read(stacks[self._homes[x]] if x in self._homes else array, now) for x, array in self._sliced]
        results = self._replay(self._body, [*self._fixed, *carry, *slices])
        # Unless every write waits for every read, XLA may copy a whole array at each step.
        results, stacks = lax.optimization_barrier((results, stacks))
        return results[: len(carry)], [*map(partial(_write, now), stacks, results[len(carry) :])]

    def results(self, carry: list[Array], stacks: list[Array]) -> list[Array]:
        written = dict(zip(self._kept, stacks, strict=True))
        return [*carry, *(_filled(written.get(x, x)) for x in self._stacked)]


def _filled(stack: Array | Variable | jax.ShapeDtypeStruct) -> Array:
    return stack if isinstance(stack, Array) else jnp.zeros(stack.shape, stack.dtype)


def _as_products_like(body: Listing, fixed: Sequence[Laid]) -> list[Laid]:
    """The fixed operands, with each weight lying as the body's products like it."""
    turned = {step.operands[1] for step in body.steps if prefers_transposed_weight(step)}
    turned.difference_update(*(step.operands for step in body.steps if step.name != "dot_general"), body.outputs)
    orders = [(1, 0) if x in turned else range(len(x.shape)) for x in body.inputs]
    return [Laid(operand.to(order), order) for operand, order in zip(fixed, orders, strict=False)]


def _read(stack: Array, now: Array) -> Array:
    return lax.dynamic_index_in_dim(stack, now, keepdims=False, allow_negative_indices=False)


def _write(now: Array, stack: Array, part: Array) -> Array:
    return lax.dynamic_update_index_in_dim(stack, part, now, 0, allow_negative_indices=False)
