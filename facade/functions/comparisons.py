"""Comparisons, and choosing elements by a condition."""

from __future__ import annotations

import jax.numpy as jnp

from facade.core.declare import op
from facade.core.kernels import Array, Operand, Raw, Scalar
from facade.core.promotion import EXACT
from facade.functions.python_operators import binary_operator


@op(promote=EXACT, inplace=True)
def eq(input: Operand, other: Operand) -> Array:
    """Whether elements are equal."""
    return input == other


@op(promote=EXACT, inplace=True, aliases=["not_equal"])
def ne(input: Operand, other: Operand) -> Array:
    """Whether elements differ."""
    return input != other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["less"])
def lt(input: Operand, other: Operand) -> Array:
    """Whether each element is less than `other`'s."""
    return input < other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["less_equal"])
def le(input: Operand, other: Operand) -> Array:
    """Whether each element is at most `other`'s."""
    return input <= other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["greater"])
def gt(input: Operand, other: Operand) -> Array:
    """Whether each element is greater than `other`'s."""
    return input > other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["greater_equal"])
def ge(input: Operand, other: Operand) -> Array:
    """Whether each element is at least `other`'s."""
    return input >= other


@op(promote=EXACT, linear=True, inplace=True)
def masked_fill(input: Array, mask: Raw, value: Scalar) -> Array:
    """Replace the elements where `mask` is true with `value`."""
    if mask.dtype != bool:
        raise RuntimeError(f"the mask must be a bool tensor, not {mask.dtype}")
    return jnp.where(mask, value.astype(input.dtype), input)


for _comparison in (eq, ne, lt, le, gt, ge):
    binary_operator(_comparison.__name__, _comparison, comparison=True)
