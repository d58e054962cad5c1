"""Sorting and ranking by way of the two forms that XLA has quick code for.

Those are the sort of a single array of integers, and the `top_k` of float32. For any other it calls a compiled
comparison for each pair of elements, and even for `top_k` it sorts the whole row.
"""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import Laid, Order, store
from facade.runtime.listings import Step

# With fewer elements, too little is gained for the time that the rewrite takes to compile.
_MANY = 1 << 14
_RANKED_AS_FLOAT32 = frozenset(map(np.dtype, (jnp.float32, jnp.float16, jnp.bfloat16)))
_KEYED = _RANKED_AS_FLOAT32.union(map(np.dtype, "f8 i1 i2 i4 i8 u1 u2 u4 u8".split()))
# A float32 holds a digit of so many bits exactly, and three of them make up any key.
_DIGIT_BITS = 22
# Picking one element in so many takes as long as sorting them all.
_SHARE = 4


def sort(step: Step, *operands: Laid) -> list[Laid]:
    order = _ending_with(step.params["dimension"], operands[0])
    arrays: Sequence[Array] = [operand.to(order) for operand in operands]
    if len(arrays) > 1 and step.params["num_keys"] == 1 and _has_keys(arrays[0]):
        places = _stable_order(_sort_keys(arrays[0]))
        arrays = [_taken(array, places) for array in arrays]
    else:
        arrays = step.bind(*arrays, dimension=len(order) - 1)
    return [Laid(array, order) for array in arrays]


def top_k(step: Step, x: Laid) -> list[Laid] | None:
    axis, k, dtype = step.params.get("axis", -1) % len(x.shape), step.params["k"], x.array.dtype
    shifts = [0] if dtype in _RANKED_AS_FLOAT32 else range(0, 8 * dtype.itemsize, _DIGIT_BITS)
    are_few = k * _SHARE * len(shifts) <= x.shape[axis]
    if not _has_keys(x.array) or (are_few and dtype in _RANKED_AS_FLOAT32):
        return None
    rows = x.to(order := _ending_with(axis, x))
    places = _greatest(_keys(rows), k, shifts) if are_few else _stable_order(~_keys(rows))[..., :k]
    return [Laid(_taken(rows, places), order), Laid(places, order)]


def _ending_with(axis: int, x: Laid) -> Order:
    """XLA sorts neighbours in memory several times faster than elements that lie apart."""
    return (*(other for other in x.order if other != axis), axis)


def _has_keys(x: Array) -> bool:
    return x.dtype in _KEYED and _MANY <= x.size < 1 << 31


def _taken(rows: Array, places: Array) -> Array:
    return jnp.take_along_axis(rows, places, -1, mode="promise_in_bounds", wrap_negative_indices=False)


def _sign_bit(x: Array) -> np.uint64:
    return np.uint64(1 << 8 * x.dtype.itemsize - 1)


def _keys(x: Array) -> Array:
    """Unsigned integers in the order that `top_k` gives the elements, where the sign of a zero or a NaN counts."""
    bits, sign = lax.bitcast_convert_type(x, np.dtype(f"u{x.dtype.itemsize}")).astype(np.uint64), _sign_bit(x)
    if x.dtype.kind in "iu":
        return bits ^ sign if x.dtype.kind == "i" else bits
    return jnp.where(bits < sign, bits | sign, ~bits & (sign - 1))


def _sort_keys(x: Array) -> Array:
    """The same for `sort`, where the zeros are equal and every NaN is highest."""
    keys, zero = _keys(x), _sign_bit(x)
    if x.dtype.kind in "iu":
        return keys
    return jnp.where(jnp.isnan(x), zero | (zero - 1), jnp.where(keys == zero - 1, zero, keys))


def _stable_order(keys: Array) -> Array:
    """A radix sort, whose digits fill what an element's place leaves of 64 bits. Keys that lie close have one digit."""
    place_bits, axis = (keys.shape[-1] - 1).bit_length(), keys.ndim - 1

    def by_lowest_digit(state: tuple[Array, Array]) -> tuple[Array, Array]:
        rest, order = state
        packed = rest << place_bits | lax.broadcasted_iota(np.uint64, keys.shape, axis)
        moves = (lax.sort(packed, is_stable=False) & (1 << place_bits) - 1).astype(np.int32)
        return _taken(rest, moves) >> 64 - place_bits, _taken(order, moves)

    start = keys - keys.min(), lax.broadcasted_iota(np.int32, keys.shape, axis)
    return lax.while_loop(lambda state: state[0].max() > 0, by_lowest_digit, start)[1]


def _greatest(keys: Array, k: int, shifts: Sequence[int]) -> Array:
    """Digit by digit from the highest, of which each decides only among the keys that have so far tied for last."""
    scores, *digits = ((keys >> shift & (1 << _DIGIT_BITS) - 1).astype(np.float32) for shift in reversed(shifts))
    for digit in digits:
        last = store(lax.top_k(scores, k)[0])[..., -1:]
        scores = jnp.where(scores == last, digit, jnp.where(scores > last, np.float32(np.inf), np.float32(-np.inf)))
    places: Array = store(lax.top_k(scores, k)[1])
    return lax.sort((~_taken(keys, places), places), num_keys=2)[1] if digits else places
