"""What collectives compute. Each function takes one process's vector, and runs under `shard_map`."""

from __future__ import annotations

from enum import Enum

import jax.numpy as jnp
from jax import Array, lax

AXIS = "ranks"


class ReduceOp(Enum):
    """How the processes' tensors are combined, element by element."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    BAND = 5
    BOR = 6
    BXOR = 7


_REDUCED_BY_XLA = {ReduceOp.SUM: lax.psum, ReduceOp.MIN: lax.pmin, ReduceOp.MAX: lax.pmax}
_REDUCED_AFTER_GATHERING = {
    ReduceOp.PRODUCT: jnp.multiply,
    ReduceOp.BAND: jnp.bitwise_and,
    ReduceOp.BOR: jnp.bitwise_or,
    ReduceOp.BXOR: jnp.bitwise_xor,
}


def gather(vector: Array) -> Array:
    """A row for each process."""
    return lax.all_gather(vector, AXIS)


def reduce(vector: Array, op: ReduceOp) -> Array:
    if op is ReduceOp.AVG:  # Dividing first keeps half-precision gradients from overflowing.
        return lax.psum(vector / lax.axis_size(AXIS), AXIS)
    numbers = vector.astype(jnp.int32) if vector.dtype == bool else vector
    if op in _REDUCED_BY_XLA:
        return _REDUCED_BY_XLA[op](numbers, AXIS).astype(vector.dtype)
    return _REDUCED_AFTER_GATHERING[op].reduce(gather(numbers), axis=0).astype(vector.dtype)


def broadcast(vector: Array, source: int) -> Array:
    """XLA has no broadcast on the CPU, so the others add zeros. They add them to the bits, which is exact."""
    if jnp.iscomplexobj(vector):
        return lax.complex(*broadcast(jnp.stack([vector.real, vector.imag]), source))
    bits = vector.view(f"uint{8 * vector.dtype.itemsize}")
    return lax.psum(jnp.where(lax.axis_index(AXIS) == source, bits, 0), AXIS).view(vector.dtype)
