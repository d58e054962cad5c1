"""Runs two loops on two cores, where XLA would run one after the other.

XLA makes a step wait for any other whose memory it reuses, and a loop is one step. So a lane has no scratch memory to
share: every array that it writes, down to its condition, is part of its state.

XLA's executor passes work to another thread only when more than eight steps are ready at once, and then it passes the
later half of them. So the lanes start from the ends of a row of trivial steps, which waits for all else that they need.

Neither changes a number: if a release of XLA schedules differently, the lanes only take turns.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import store
from facade.runtime.cpu.storing import scratch_arrays
from facade.runtime.listings import Variable, listing_of

_ROW = 10

State = tuple[list[Array], list[Array]]
"""A loop's carry and stacks."""


class Loop(NamedTuple):
    turn: Callable[[Array, State], State]
    """From the number of a turn and the state, to the next state."""
    carry: list[Array]
    stacks: Sequence[Array | jax.ShapeDtypeStruct]
    """Large arrays, which are written in place. A shape stands for one whose first values do not matter."""


def are_available() -> bool:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (cores or 1) > 1


def side_by_side(length: int, loops: Sequence[Loop]) -> Sequence[State]:
    """The last states of two loops. Each takes `length` turns, and at least one."""
    lanes = [_Lane(length, loop) for loop in loops]
    given = {id(array): array for lane in lanes for array in lane.given}
    zeros = _unlike(_zero_after([*map(store, given.values())]))
    starts = lax.optimization_barrier([lane.start(zeros) for lane in lanes])
    copies = store(lax.broadcast(_zero_after(jax.tree.leaves(starts)), [_ROW]))
    row = [lax.index_in_dim(copies, place, keepdims=False) for place in range(_ROW)]
    first, *_, last = lax.optimization_barrier(row)
    results, scratch = zip(*map(_Lane.run, lanes, (first, last), starts), strict=True)
    for _ in range(2):  # XLA drops an array that only one barrier takes.
        results, *_ = lax.optimization_barrier((results, scratch, copies, row))
    return results


def _zero_after(arrays: Sequence[Array]) -> Array:
    """A barrier orders only the compiler's work. At run time, a step waits for what it reads."""
    return jnp.minimum(sum((x[(0,) * x.ndim] != 0).astype(np.int32) for x in arrays if x.size), 0)


def _unlike(value: Array) -> Iterator[Array]:
    """XLA would merge arrays that it knows to be equal, and copy them apart again when the lanes should be starting."""
    while True:
        yield (value := store(value))


class _Lane:
    """Its loop carries the count of turns, whether to go on, the carry, the stacks and the scratch arrays."""

    def __init__(self, length: int, loop: Loop) -> None:
        def counted(done: Array, going: Array, carry: list[Array], stacks: list[Array]) -> Any:
            # The turn reads the new count and copies of the carry. To keep the old ones, XLA would make its own copies.
            done = store(done + 1)
            carry = lax.optimization_barrier([jnp.where(done > 0, array, 0) for array in carry])
            return done, done < length, loop.turn(done - 1, (carry, stacks))

        self._loop, self._body = loop, listing_of(jax.make_jaxpr(counted)(np.int32(0), True, loop.carry, loop.stacks))
        self._scratch = scratch_arrays(self._body)
        constants = [x.constant for step in self._body.steps for x in step.operands]
        self.given = [x for x in (*loop.stacks, *constants) if isinstance(x, jax.core.Tracer)]

    def start(self, zeros: Iterator[Array]) -> list[Array]:
        """What the loop starts with, apart from the count."""
        arrays = (*self._loop.stacks, *self._scratch)
        filled = [x if isinstance(x, Array) else jnp.full(x.shape, next(zeros), x.dtype) for x in arrays]
        return [jnp.bool_(True), *self._loop.carry, *filled]

    def run(self, zero: Array, start: list[Array]) -> tuple[State, list[Array]]:
        """The last state, and the scratch arrays."""
        _, _, *end = lax.while_loop(lambda arrays: arrays[1], self._turn, [zero, *start])
        carried, count = len(self._loop.carry), len(end) - len(self._scratch)
        return (end[:carried], end[carried:count]), end[count:]

    def _turn(self, arrays: list[Array]) -> list[Array]:
        known: dict[Variable, Any] = dict(zip(self._body.inputs, arrays, strict=False))
        for step in self._body.steps:
            results = step.bind(*(known.get(x, x.constant) for x in step.operands))
            known.update(zip(step.results, jax.tree.leaves(results), strict=True))
        return [known.get(x, x.constant) for x in self._body.outputs + self._scratch]
