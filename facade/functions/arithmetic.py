"""Elementwise arithmetic on two operands."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.declare import composite, op
from facade.core.kernels import Array, Number, Operand, Scalar, require
from facade.core.promotion import COMMON, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.functions.python_operators import binary_operator


def _scaled(other: Array, alpha: Array | None) -> Array:
    if alpha is None:
        return other
    if jnp.issubdtype(alpha.dtype, jnp.inexact) and not jnp.issubdtype(other.dtype, jnp.inexact):
        raise RuntimeError("alpha must be an integer when the tensors are")
    if jnp.iscomplexobj(alpha) and not jnp.iscomplexobj(other):
        raise RuntimeError("alpha can be complex only when the tensors are")
    return other * alpha.astype(other.dtype)


@op(promote=COMMON, linear=True, inplace=True)
def add(input: Operand, other: Operand, *, alpha: Scalar | None = None) -> Array:
    """Add `other`, times `alpha` if it is given."""
    return input + _scaled(other, alpha)


@op(promote=COMMON, refuse="bool", linear=True, inplace=True, aliases=["subtract"])
def sub(input: Operand, other: Operand, *, alpha: Scalar | None = None) -> Array:
    """Subtract `other`, times `alpha` if it is given."""
    return input - _scaled(other, alpha)


@op(promote=COMMON, inplace=True, aliases=["multiply"])
def mul(input: Operand, other: Operand) -> Array:
    """Multiply elementwise."""
    return input * other


@jax.custom_jvp
def exact_divide(a: Array, b: Array) -> Array:
    """`a / b`. XLA would multiply by the reciprocal of a broadcast divisor, which makes 41 / 41 less than 1."""
    shape = jnp.broadcast_shapes(a.shape, b.shape)
    return a / (b if b.shape == shape else lax.optimization_barrier(jnp.broadcast_to(b, shape)))


def _exact_divide_jvp(primals: tuple[Array, Array], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    (a, b), (da, db) = primals, tangents
    quotient = exact_divide(a, b)
    # JAX's own rule squares the divisor, which overflows. The barrier keeps XLA from doing the same.
    terms = [] if isinstance(da, jax.custom_derivatives.SymbolicZero) else [da / b]
    if not isinstance(db, jax.custom_derivatives.SymbolicZero):
        terms.append(-db * (lax.optimization_barrier(quotient) / b))
    return quotient, jnp.broadcast_to(sum(terms[1:], terms[0]), quotient.shape)


exact_divide.defjvp(_exact_divide_jvp, symbolic_zeros=True)


def _require_divisor(other: Array) -> None:
    if not jnp.issubdtype(other.dtype, jnp.inexact):
        require(other != 0, RuntimeError, "ZeroDivisionError")


@op(promote=INT_TO_FLOAT, inplace=True, node="DivBackward0")
def true_divide(input: Operand, other: Operand) -> Array:
    """Divide elementwise. Integers give floats."""
    return exact_divide(input, other)


@op(promote=COMMON, refuse="bool complex", inplace=True)
def floor_divide(input: Operand, other: Operand) -> Array:
    """Divide and round down."""
    _require_divisor(other)
    return lax.stop_gradient(input // other)


@op(promote=COMMON, refuse="bool complex", node="DivBackward2")
def _trunc_divide(input: Operand, other: Operand) -> Array:
    _require_divisor(other)
    if jnp.issubdtype(input.dtype, jnp.inexact):
        return jnp.trunc(exact_divide(input, other))
    return lax.div(*jnp.broadcast_arrays(input, other))


@composite(inplace=True, out=True, aliases=["divide"])
def div(input: Tensor | Number, other: Tensor | Number, *, rounding_mode: str | None = None) -> Tensor:
    """Divide elementwise. `rounding_mode` is None, "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise RuntimeError(f"div: rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    return {None: true_divide, "floor": floor_divide, "trunc": _trunc_divide}[rounding_mode](input, other)


@op(promote=COMMON, refuse="bool complex", inplace=True)
def remainder(input: Operand, other: Operand) -> Array:
    """The remainder of division, with the sign of `other`."""
    _require_divisor(other)
    return input % other


def _integer_power(base: Array, exponent: Array) -> Array:
    """By repeated squaring over every bit of the exponent, wrapping on overflow."""
    base, exponent = jnp.broadcast_arrays(base, exponent)
    result, square = jnp.ones_like(base), base
    for bit in range(jnp.iinfo(exponent.dtype).bits):
        result = jnp.where((exponent >> bit) & 1, result * square, result)
        square = square * square
    return jnp.where((exponent < 0) & (jnp.abs(base) != 1), 0, result)


@jax.custom_jvp
def _power(base: Array, exponent: Array) -> Array:
    return jnp.power(base, exponent)


def _slope_in_base(tangent: Array, result: Array, base: Array, exponent: Array) -> Array:
    return tangent * jnp.where(exponent == 0, 0, exponent * _power(base, jnp.where(exponent == 0, 1, exponent - 1)))


def _slope_in_exponent(tangent: Array, result: Array, base: Array, exponent: Array) -> Array:
    flat = (base == 0) & (exponent.real >= 0)
    return tangent * jnp.where(flat, 0, result * jnp.log(jnp.where(flat, 1, base)))


_power.defjvps(_slope_in_base, _slope_in_exponent)


@op(promote=COMMON, refuse="bool", node="PowBackward1")
def _pow(input: Operand, exponent: Operand) -> Array:
    if not jnp.issubdtype(input.dtype, jnp.inexact):
        return _integer_power(input, exponent)
    return _power(input, exponent)


@op(promote=COMMON, refuse="bool", node="PowBackward0")
def _pow_number(input: Operand, exponent: Operand) -> Array:
    if not jnp.issubdtype(input.dtype, jnp.inexact):
        require(exponent >= 0, RuntimeError, "integers cannot be raised to a negative integer power")
        return _integer_power(input, exponent)
    result = _power(input, exponent)
    if jnp.iscomplexobj(input):
        return result
    # PyTorch takes square roots for these exponents, which differs from a power at minus infinity.
    return jnp.where((jnp.abs(exponent) == 0.5) & (input == -jnp.inf), jnp.nan, result)


@op(promote=COMMON, refuse="bool", node="PowBackward0")
def _pow_small(input: Operand, exponent: Operand, times: int) -> Array:
    return lax.integer_pow(input, times)  # `exponent` is there to take part in promotion.


@composite(inplace=True, out=True)
def pow(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """Raise `input` to the power `exponent`. Squares and cubes compile to plain products."""
    if isinstance(exponent, Tensor):
        return _pow(input, exponent)
    if isinstance(exponent, (int, float)) and exponent in (2, 3):
        return _pow_small(input, exponent, int(exponent))
    return _pow_number(input, exponent) if isinstance(exponent, (int, float, complex)) else _pow(input, exponent)


binary_operator("add", add)
binary_operator("sub", sub)
binary_operator("mul", mul)
binary_operator("truediv", true_divide)
binary_operator("floordiv", floor_divide)
binary_operator("mod", remainder)
binary_operator("pow", pow)
