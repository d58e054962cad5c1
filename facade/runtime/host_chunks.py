"""Lends XLA to the NumPy tier for elementwise work that NumPy is slow at: one program for a chunk serves all shapes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np

from facade.runtime import devices, xla
from facade.runtime.host_types import ELEMENTS_PER_COST, Function, cost_of_compiling

CHUNK = 1 << 16
MANY = CHUNK // 4
"""A smaller array would waste too much of its chunk."""


class Demand:
    """What NumPy has spent on large arrays of one function, where an element is worth `slowness` additions."""

    def __init__(self, slowness: int) -> None:
        self._elements_left = 2 * cost_of_compiling(1) * ELEMENTS_PER_COST // slowness

    def repays_a_program(self, count: int) -> bool:
        """Note an array of so many elements, and say whether to give it to XLA."""
        if count < MANY:
            return False
        self._elements_left -= count
        return self._elements_left < 0 and devices.xla_is_usable()


@cache
def program(function: Callable[..., Any], *arguments: jax.ShapeDtypeStruct) -> Function:
    compiled = xla.compile_for(devices.commitment("cpu"), lambda *arrays: [function(*arrays)], arguments)
    return lambda *arrays: compiled(*arrays)[0]


def in_chunks(function: Callable[..., Any], *operands: Any, chunk: int = CHUNK) -> Any:
    """Apply an elementwise JAX function."""
    run = program(function, *(jax.ShapeDtypeStruct((chunk,), x.dtype) for x in operands))
    first, *_ = arrays = np.broadcast_arrays(*operands)
    *results, last = map(run, *(_chunks(x.ravel(), chunk) for x in arrays))
    return np.concatenate([*results, np.asarray(last)[: first.size - chunk * len(results)]]).reshape(first.shape)


def _chunks(flat: Any, chunk: int) -> list[Any]:
    *whole, rest = np.split(flat, range(chunk, flat.size, chunk))
    return [*whole, np.pad(rest, (0, chunk - rest.size))]


def xla_for_large(on_numpy: Function, on_jax: Callable[[Any], Any], demand: Demand) -> Function:
    return lambda x: in_chunks(on_jax, x) if demand.repays_a_program(x.size) else on_numpy(x)
