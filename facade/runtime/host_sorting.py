"""NumPy rules for the primitives that put elements in order."""

from __future__ import annotations

from typing import Any

import numpy as np

from facade.runtime.host_types import Function
from facade.runtime.listings import Step

_PLACE_BITS = 31


def sort_rule(step: Step) -> Function:
    axis, keys = step.params["dimension"], step.params["num_keys"]
    if len(step.operands) == 1 and step.operands[0].dtype.kind in "iu":  # Equal integers cannot be told apart.
        return lambda x: [np.sort(x, axis)]

    def sort(*arrays: Any) -> list[Any]:
        order = np.lexsort(arrays[:keys][::-1], axis)
        return [np.take_along_axis(array, order, axis) for array in arrays]

    return sort


def top_k_rule(step: Step) -> Function:
    k, axis = step.params["k"], step.params.get("axis", -1)

    def top_k(x: Any) -> list[Any]:
        keys = x.swapaxes(axis, -1)
        if x.dtype.kind == "f":  # XLA orders floats by their bits, so the sign of a NaN or a zero counts.
            bits = keys.view(f"i{x.itemsize}")
            keys = bits ^ ((bits >> 8 * x.itemsize - 1) & np.iinfo(bits.dtype).max)
        order = _places_of_least(~keys, k).swapaxes(axis, -1)
        return [np.take_along_axis(x, order, axis), order.astype(np.int32)]

    return top_k


def _places_of_least(keys: Any, k: int) -> Any:
    """The start of a stable `argsort`. Short keys carry their places, so that the rest need not be sorted."""
    if keys.itemsize > 4 or k == 0:
        return np.argsort(keys, kind="stable")[..., :k]
    packed = keys.astype(np.int64, order="C")
    packed <<= _PLACE_BITS
    packed |= np.arange(keys.shape[-1])
    packed.partition(k - 1)
    return np.sort(packed[..., :k]) & (1 << _PLACE_BITS) - 1
