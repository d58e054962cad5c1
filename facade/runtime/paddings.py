"""Pads a convolution's input in advance, where XLA would get the padding wrong on the CPU.

- Along an axis that is cropped at its start and padded at its end, the last results are wrong.
- If the filters are longer than the input along some axis, the compiler may exchange the two. With gaps in the input,
  as in a strided convolution's gradient, it can then abort the process, or never finish.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jax import Array, lax

from facade.runtime.jaxprs import bind


def padded_in_advance(equation: Any) -> Callable[..., Array] | None:
    """A `Rewrite`, for a convolution that could meet either fault."""
    if equation.primitive.name != "conv_general_dilated":
        return None
    params, (x, filters) = equation.params, (operand.aval.shape for operand in equation.invars)
    if 0 in x + filters + equation.outvars[0].aval.shape:
        return None
    images, banks, _ = params["dimension_numbers"]
    is_shifted = any(before < 0 < after for before, after in params["padding"])
    has_gaps = any(spacing > 1 for spacing in params["lhs_dilation"])
    if is_shifted or (has_gaps and any(filters[a] > x[b] for a, b in zip(banks[2:], images[2:], strict=True))):
        return partial(_convolved, equation)
    return None


def _convolved(equation: Any, x: Array, filters: Array) -> Array:
    params, config = equation.params, [(0, 0, 0)] * x.ndim
    space = params["dimension_numbers"].lhs_spec[2:]
    for axis, (before, after), spacing in zip(space, params["padding"], params["lhs_dilation"], strict=True):
        config[axis] = (before, after, spacing - 1)
    # Without the barrier, XLA would fold the padding back into the convolution.
    padded = lax.optimization_barrier(lax.pad(x, np.zeros((), x.dtype), config))
    return bind(equation, [padded, filters], padding=((0, 0),) * len(space), lhs_dilation=(1,) * len(space))
