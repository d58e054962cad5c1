"""Operations on bits, and on truth values."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, op, publish
from facade.core.kernels import Array, Dims, Operand, wrap_dims
from facade.core.promotion import EXACT
from facade.functions.operands import checked, some_tensor
from facade.functions.python_operators import binary_operator

_BITS = checked(EXACT, some_tensor)


@op(promote=_BITS, refuse="floating complex", inplace=True)
def bitwise_not(input: Array) -> Array:
    """Flip every bit. For bools this is `not`."""
    return ~input


@op(promote=_BITS, refuse="floating complex", inplace=True)
def bitwise_and(input: Operand, other: Operand) -> Array:
    """The bits that are set in both."""
    return input & other


@op(promote=_BITS, refuse="floating complex", inplace=True)
def bitwise_or(input: Operand, other: Operand) -> Array:
    """The bits that are set in either."""
    return input | other


@op(promote=_BITS, refuse="floating complex", inplace=True)
def bitwise_xor(input: Operand, other: Operand) -> Array:
    """The bits that are set in just one."""
    return input ^ other


@op(promote=_BITS, refuse="bool floating complex", inplace=True)
def bitwise_left_shift(input: Operand, other: Operand) -> Array:
    """Shift the bits left by `other` places."""
    return input << other


@op(promote=_BITS, refuse="bool floating complex", inplace=True)
def bitwise_right_shift(input: Operand, other: Operand) -> Array:
    """Shift the bits right by `other` places, keeping the sign."""
    return input >> other


def truth(input: Array) -> Array:
    """Whether each element is not zero."""
    return input if input.dtype == bool else input != 0


@op(inplace=True)
def logical_not(input: Array) -> Array:
    """Whether each element is zero."""
    return ~truth(input)


@op(inplace=True)
def logical_and(input: Array, other: Array) -> Array:
    """Whether neither element is zero."""
    return truth(input) & truth(other)


@op(inplace=True)
def logical_or(input: Array, other: Array) -> Array:
    """Whether either element is not zero."""
    return truth(input) | truth(other)


@op(inplace=True)
def logical_xor(input: Array, other: Array) -> Array:
    """Whether just one element is not zero."""
    return truth(input) ^ truth(other)


@op(refuse="complex")
def hash_tensor(input: Array, dim: Dims = None, *, keepdim: bool = False, mode: int = 0) -> Array:
    """The exclusive or, along `dim`, of the elements widened to 64 bits."""
    if mode != 0:
        raise RuntimeError(f"the only mode is 0, but got {mode}")
    axes = wrap_dims(dim, input.ndim)
    if any(input.shape[axis] == 0 for axis in axes):
        raise (RuntimeError if dim in (None, ()) else IndexError)("cannot hash no elements")
    wide = input.astype(jnp.float64 if jnp.issubdtype(input.dtype, jnp.floating) else jnp.int64)
    hashed = lax.reduce_xor(lax.bitcast_convert_type(wide, jnp.uint64), axes)
    return jnp.expand_dims(hashed, axes) if keepdim else hashed


publish(bitwise_not, "__invert__", METHOD)
binary_operator("and", bitwise_and)
binary_operator("or", bitwise_or)
binary_operator("xor", bitwise_xor)
binary_operator("lshift", bitwise_left_shift)
binary_operator("rshift", bitwise_right_shift)
