"""On a complex function's branch cut, the sign of a zero says which side is meant: `sqrt(-1 - 0j)` is `-1j`."""

from __future__ import annotations

from collections.abc import Callable

import jax.numpy as jnp

from facade.core.kernels import Array


def heeding_the_cut(function: Callable[[Array], Array], z: Array, on_real_axis: bool = True) -> Array:
    """Apply a function that is symmetric about its cut's axis, and for which XLA takes every zero as positive."""
    if not jnp.iscomplexobj(z):
        return function(z)
    is_beyond = jnp.signbit(z.imag if on_real_axis else z.real)

    def mirrored(w: Array) -> Array:
        return jnp.where(is_beyond, w.conj() if on_real_axis else -w.conj(), w)

    return mirrored(function(mirrored(z)))
