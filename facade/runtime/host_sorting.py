"""NumPy rules for the primitives that put elements in order.

NumPy sorts plain integers ten times faster than it finds a stable order, so keys carry their places in their low bits.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from facade.runtime.host_types import Function
from facade.runtime.listings import Step

_PLACE_BITS = 31
# That pays for an array of so many elements, in rows of so many.
_MANY, _LONG_ROW = 2048, 32


def sort_rule(step: Step) -> Function:
    axis, keys = step.params["dimension"], step.params["num_keys"]
    if len(step.operands) == 1 and step.operands[0].dtype.kind in "iu":  # Equal integers cannot be told apart.
        return lambda x: [np.sort(x, axis)]

    def sort(*arrays: Any) -> list[Any]:
        rows = [array.swapaxes(axis, -1) for array in arrays]
        order = _stable_order(rows[0]) if keys == 1 else np.lexsort(rows[:keys][::-1])
        return [_taken(array, order).swapaxes(axis, -1) for array in rows]

    return sort


def top_k_rule(step: Step) -> Function:
    k, axis = step.params["k"], step.params.get("axis", -1)

    def top_k(x: Any) -> list[Any]:
        order = _places_of_least(~_as_integers(x.swapaxes(axis, -1)), k).swapaxes(axis, -1)
        return [np.take_along_axis(x, order, axis), order.astype(np.int32)]

    return top_k


def _taken(rows: Any, places: Any) -> Any:
    return np.take_along_axis(rows, places, -1)


def _as_integers(x: Any) -> Any:
    """In the order that `top_k` gives the elements, where the sign of a zero or a NaN counts."""
    if x.dtype.kind != "f":
        return x
    bits = x.view(f"i{x.itemsize}")
    return bits ^ ((bits >> 8 * x.itemsize - 1) & np.iinfo(bits.dtype).max)


def _stable_order(rows: Any) -> Any:
    if rows.size < _MANY or rows.shape[-1] < _LONG_ROW:
        return np.argsort(rows, kind="stable")
    keys = _as_integers(np.where(np.isnan(rows), np.nan, rows + 0)) if rows.dtype.kind == "f" else rows
    least, place_bits = int(keys.min()), (keys.shape[-1] - 1).bit_length()
    dropped = max((int(keys.max()) - least).bit_length() + place_bits - 64, 0)
    packed = keys.astype(np.uint64, order="C")
    packed -= least % 2**64
    packed >>= dropped
    packed <<= place_bits
    packed |= np.arange(keys.shape[-1], dtype=np.uint64)
    packed.sort()
    packed &= (1 << place_bits) - 1
    order = packed.view(np.int64)
    # Only the keys that differ in the dropped bits alone are left out of order, and this sort is quick if they are few.
    return _taken(order, np.argsort(_taken(keys, order), kind="stable")) if dropped else order


def _places_of_least(keys: Any, k: int) -> Any:
    """The start of a stable `argsort`, without sorting the rest."""
    if k == 0 or keys.shape[-1] < _LONG_ROW:
        return np.argsort(keys, kind="stable")[..., :k]
    if keys.itemsize > 4:  # These have no room for their places, but the side that each lies on has.
        last = np.partition(keys, k - 1)[..., k - 1 : k]
        places = _places_of_least((keys > last).view(np.int8) - (keys < last), k)
        return _taken(places, _stable_order(_taken(keys, places)))
    packed = keys.astype(np.int64, order="C")
    packed <<= _PLACE_BITS
    packed |= np.arange(keys.shape[-1])
    packed.partition(k - 1)
    return np.sort(packed[..., :k]) & (1 << _PLACE_BITS) - 1
