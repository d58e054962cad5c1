"""Finds the element at a rank without sorting, as a JAX primitive of its own, since each tier has its own best way.

XLA counts the keys below a guess, once for each bit. NumPy would be slow at that, and partitions them instead.
"""

from __future__ import annotations

from typing import Any

import jax.core
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import batching, mlir


def by_counting(keys: Array, ranks: Array) -> Array:
    """The place of the key that a stable sort of each row of signed integers would put at its rank, as an int32.

    Both `ranks` and the result have a last axis of 1.
    """
    bits, unsigned = 8 * keys.dtype.itemsize, np.dtype(f"u{keys.dtype.itemsize}").type
    with jax.enable_x64(True):  # The user's own `jit` may be what lowers it.
        keys = lax.bitcast_convert_type(keys, unsigned) ^ unsigned(1 << bits - 1)
        key = _number_at_rank(keys, ranks, bits)
        places = jnp.where(keys == key, lax.broadcasted_iota(np.uint32, keys.shape, keys.ndim - 1), ~np.uint32(0))
        return _number_at_rank(places, ranks - _count(keys < key), keys.shape[-1].bit_length()).astype(np.int32)


def _count(flags: Array) -> Array:
    return jnp.sum(flags, -1, np.int32, keepdims=True)


def _number_at_rank(numbers: Array, ranks: Array, bits: int) -> Array:
    """Find it bit by bit, from the highest: it is the greatest number that has no more than its rank below it."""

    def settle(turn: Array, found: Array) -> Array:
        guess = found | (numbers.dtype.type(1 << bits - 1) >> lax.convert_element_type(turn, numbers.dtype))
        return jnp.where(_count(numbers < guess) <= ranks, guess, found)

    found: Array = lax.fori_loop(0, bits, settle, jnp.zeros(ranks.shape, numbers.dtype))  # noqa: TID251
    return found


def by_partitioning(keys: Any, ranks: Any) -> Any:
    """`by_counting`, for NumPy's arrays."""
    rank, length = ranks.min(), keys.shape[-1]
    key = np.take_along_axis(np.partition(keys, rank) if rank == ranks.max() else np.sort(keys), ranks, -1)
    equals = np.flatnonzero(keys == key)
    firsts = np.searchsorted(equals, np.arange(0, keys.size, length)).reshape(ranks.shape)
    return (equals[firsts + ranks - np.count_nonzero(keys < key, -1, keepdims=True)] % length).astype(np.int32)


def _batched(arrays: Any, axes: Any) -> tuple[Array, int]:
    pairs = zip(arrays, axes, strict=True)
    keys, ranks = (array[None] if axis is None else jnp.moveaxis(array, axis, 0) for array, axis in pairs)
    keys = jnp.broadcast_to(keys, jnp.broadcast_shapes(keys.shape, ranks.shape))
    return select_p.bind(keys, jnp.broadcast_to(ranks, (*keys.shape[:-1], 1))), 0


select_p: Any = type(lax.add_p)("facade_select")
select_p.def_impl(by_counting)
select_p.def_abstract_eval(lambda keys, ranks: jax.core.ShapedArray(ranks.shape, np.int32))
batching.primitive_batchers[select_p] = _batched
mlir.register_lowering(select_p, mlir.lower_fun(by_counting, multiple_results=False))
