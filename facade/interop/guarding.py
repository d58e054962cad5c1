"""How a pure function shows that a check failed: a float becomes NaN, and an integer, which cannot, raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime import checks

Found = Sequence[tuple[checks.Check, Array, Array]]
_TOO_WIDE = "as_jax: the integer {} does not fit in 32 bits; enable jax_enable_x64"


def as_plain_array(array: Any) -> Array:
    """`jnp.asarray`, which without 64-bit types would wrap a NumPy integer that is too large."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "iu":
        lost = array[array.astype(jax.dtypes.canonicalize_dtype(array.dtype)) != array]
        if lost.size:
            raise OverflowError(_TOO_WIDE.format(lost[0]))
    return jnp.asarray(array)


def _narrowed(array: Array) -> Array:
    if array.dtype != jnp.int64:
        return array
    checks.require_in_range(array, -(2**31), 2**31, _TOO_WIDE, OverflowError)
    return array.astype(jnp.int32)


def _raising(found: Found) -> Array:
    """True, unless computing it raises. It calls the host only after a failure, or under `vmap`."""
    stated = [check for check, _, _ in found]

    def report(holds: Any, halves: Any) -> np.ndarray:
        failed = ~np.asarray(holds)
        if failed.any():
            first = tuple(np.argwhere(failed)[0])
            error, message = stated[first[-1]]
            raise error(message.replace("{}", str(np.array(halves)[first].view(np.int64).item())))
        return np.ones(failed.shape[:-1], bool)

    def ask_host(holds: Array, halves: Array) -> Any:
        answer = jax.pure_callback(report, jax.ShapeDtypeStruct((), bool), holds, halves, vmap_method="broadcast_all")
        return holds.all() | answer  # Under `shard_map`, both branches must vary over the same axes.

    holds = jnp.stack([holds for _, holds, _ in found])
    # A callback's arguments are cut to 32 bits, so the number for each message goes as two halves.
    halves = lax.bitcast_convert_type(jnp.stack([detail for _, _, detail in found]), jnp.int32)
    return jnp.asarray(lax.cond(holds.all(), lambda holds, _: holds.all(), ask_host, holds, halves))


def guarded(results: Sequence[Array], found: Found, sound: Array | None, x64: bool) -> tuple[list[Array], Array | None]:
    """The results in JAX's integer type, and whether the checks hold. `sound` says that of earlier checks, if any."""
    for _, holds, _ in found:
        sound = holds if sound is None else sound & holds
    with checks.collecting() as widths:
        results = results if x64 else [_narrowed(result) for result in results]
    passed = _raising([*found, *widths]) if found or widths else None

    def guard(result: Array) -> Array:
        flag, spoilt = (sound, jnp.nan) if jnp.issubdtype(result.dtype, jnp.inexact) else (passed, False)
        return result if flag is None else jnp.where(flag, result, spoilt)

    return [guard(result) for result in results], sound
