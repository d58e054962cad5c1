"""Steps that XLA gets wrong on the CPU, or cannot compile or run, each written another way."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.jaxprs import bind
from facade.runtime.paddings import padded_in_advance

_Replacement = Callable[..., Any] | None


def around_faults(equation: Any, in_any_release: bool = False) -> _Replacement:
    """A `Rewrite`. A program that is stored may be run by any release of JAX, and so avoids the faults of them all."""
    rule, mended_in = _RULES.get(equation.primitive.name, (None, None))
    if rule is None or (mended_in and jax.__version_info__ >= mended_in and not in_any_release):
        return None
    return rule(equation)


def _in_row_order(equation: Any) -> _Replacement:
    """A Fourier transform fails on arrays that lie column by column, as XLA lays out those near a call of LAPACK.

    A flat array can lie only one way. The other barrier keeps the flattening out of the loop before it.
    """

    def fixed(x: Array) -> Array:
        flat: Array = lax.optimization_barrier(lax.optimization_barrier(x).reshape(x.size))
        return flat.reshape(x.shape)

    return lambda x: fixed(bind(equation, [fixed(x)]))


def _kept_in_form(equation: Any) -> _Replacement:
    """Only YNNPACK multiplies bfloat16 into float32, and it needs the left factor's contracted axes innermost.

    XLA settles on YNNPACK first, and may then fold a transposition into the product, or exchange its factors.
    """
    if [atom.aval.dtype for atom in equation.invars + equation.outvars] != [jnp.bfloat16, jnp.bfloat16, np.float32]:
        return None
    (contracted, _), (batch, _) = equation.params["dimension_numbers"]
    axes = [*range(equation.invars[0].aval.ndim)]
    if [*batch, *contracted] != axes[: len(batch)] + axes[len(axes) - len(contracted) :]:
        return lambda *factors: bind(equation, [factor.astype(np.float32) for factor in factors])
    return lambda left, right: lax.optimization_barrier(bind(equation, [lax.optimization_barrier(left), right]))


def _unsigned(equation: Any) -> _Replacement:
    """The compiler crashes on `&` or `|` of two signed arrays, if one was narrowed in the same loop."""
    dtype = equation.outvars[0].aval.dtype
    if dtype.kind != "i" or not all(atom.aval.shape for atom in equation.invars):
        return None
    unsigned = partial(lax.bitcast_convert_type, new_dtype=np.dtype(f"u{dtype.itemsize}"))
    return lambda *operands: lax.bitcast_convert_type(bind(equation, [*map(unsigned, operands)]), dtype)


# The rule for each primitive, and the first release of JAX that is known not to need it.
_RULES: dict[str, tuple[Callable[[Any], _Replacement], tuple[int, ...] | None]] = {
    "conv_general_dilated": (padded_in_advance, None),
    "fft": (_in_row_order, (0, 12, 2)),
    "dot_general": (_kept_in_form, (0, 12, 2)),
    "and": (_unsigned, (0, 11, 2)),
    "or": (_unsigned, (0, 11, 2)),
}
