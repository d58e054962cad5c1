"""Scans that write each step's results over the slices that it has just read.

Left alone, XLA fills a new array with zeros for each stacked result, and the loop then misses the cache on every write.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Listing, Step, Variable, listing_of, scan_counts

_read = partial(lax.dynamic_index_in_dim, axis=0, keepdims=False, allow_negative_indices=False)
_write = partial(lax.dynamic_update_index_in_dim, axis=0, allow_negative_indices=False)

Replay = Callable[[Listing, Sequence[Array]], list[Array]]


def scan(step: Step, arrays: Sequence[Array], spent: Container[Variable], replay: Replay) -> list[Array] | None:
    """A scan's results, or None if it has no operand to overwrite. Nothing needs the `spent` ones afterwards."""
    body, length = listing_of(step.params["jaxpr"]), step.params["length"]
    fixed, carried = scan_counts(step, body)
    unsliced = fixed + carried
    sliced = step.operands[unsliced:]
    # XLA makes one kernel of a loop with tiny steps, and then aborts at the barrier below.
    free = [x for x in sliced if x in spent and length and x.size // length >= SMALL // 4]

    stacks: list[Array] = []
    homes: dict[Variable, int] = {}  # For each operand that is overwritten, its place in `stacks`.
    sources = dict(zip(sliced, arrays[unsliced:], strict=True))
    for result in step.results[carried:]:
        alike = (x for x in free if (x.shape, x.dtype) == (result.shape, result.dtype) and x not in homes)
        if reused := next(alike, None):
            homes[reused] = len(stacks)
        stacks.append(sources[reused] if reused else jnp.zeros(result.shape, result.dtype))
    if not homes:
        return None

    def advance(count: Array, state: Any) -> Any:
        (carry, stacks), now = state, length - 1 - count if step.params["reverse"] else count
        slices = [_read(stacks[homes[x]] if x in homes else sources[x], now) for x in sliced]
        # Unless every write waits for every read, XLA may copy a whole array at each step.
        results, stacks = lax.optimization_barrier((replay(body, [*arrays[:fixed], *carry, *slices]), stacks))
        return results[:carried], [_write(stack, y, now) for stack, y in zip(stacks, results[carried:], strict=True)]

    carry, stacks = lax.fori_loop(0, length, advance, ([*arrays[fixed:unsliced]], stacks))
    return [*carry, *stacks]
