"""Raising to a power, and splitting or scaling by powers of two."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core import loops
from facade.core.autocasting import FLOAT32_ON_CUDA, suspended
from facade.core.declare import METHOD, composite, named_results, op
from facade.core.kernels import Array, DType, Number, Operand, Raw
from facade.core.promotion import COMMON, FLOATING
from facade.core.tensor import Tensor
from facade.core.writes import update
from facade.functions.operands import check_fits, check_tensor, checked, is_inexact, some_tensor
from facade.functions.python_operators import binary_operator
from facade.functions.tangents import only_where, with_tangents
from facade.runtime import dtypes


def _integer_power(base: Array, exponent: Array) -> Array:
    """By repeated squaring, wrapping on overflow."""

    def take_bit(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        result, square, bits = state
        return jnp.where(bits & 1, result * square, result), square * square, bits >> 1

    ones = jnp.ones(jnp.broadcast_shapes(base.shape, exponent.shape), base.dtype)
    start = ones, base, jnp.where(exponent < 0, exponent & 1, exponent)
    result, _, _ = loops.while_loop(lambda state: state[2].any(), take_bit, start)
    return jnp.where((exponent < 0) & (jnp.abs(base) != 1), 0, result)


def _tangent_of_base(tangent: Array, result: Array, base: Array, exponent: Array) -> Array:
    return only_where(exponent != 0, tangent) * (exponent * power(base, jnp.where(exponent == 0, 1, exponent - 1)))


def _tangent_of_exponent(tangent: Array, result: Array, base: Array, exponent: Array) -> Array:
    flat = (base == 0) & (exponent.real >= 0) & (exponent.imag == 0)
    return tangent * jnp.where(flat, 0, result * jnp.log(jnp.where(flat, 1, base)))


@with_tangents(_tangent_of_base, _tangent_of_exponent)
def power(base: Array, exponent: Array) -> Array:
    result = jnp.power(base, exponent)
    return jnp.where((base == 0) & (exponent.real > 0), 0, result) if jnp.iscomplexobj(result) else result


@op(promote=checked(COMMON, some_tensor), refuse="bool", autocast=FLOAT32_ON_CUDA, node="PowBackward1")
def _pow(input: Operand, exponent: Operand, dtype: DType | None = None) -> Array:
    return power(input, exponent) if is_inexact(input) else _integer_power(input, exponent)


@op(promote=COMMON, autocast=FLOAT32_ON_CUDA, node="PowBackward0")
def _pow_number(input: Array, exponent: Operand, dtype: DType | None = None) -> Array:
    if input.dtype == bool:
        return input | ~exponent
    if not is_inexact(input):
        return _integer_power(input, exponent)
    result = power(input, exponent)
    if jnp.iscomplexobj(input):
        return result
    # PyTorch takes square roots for these exponents, which differs from a power at minus infinity.
    return jnp.where((jnp.abs(exponent) == 0.5) & (input == -jnp.inf), jnp.nan, result)


@op(promote=COMMON, autocast=FLOAT32_ON_CUDA, node="PowBackward0")
def _pow_small(input: Array, exponent: Operand, times: int) -> Array:
    return lax.integer_pow(input, times)  # `exponent` is there to take part in promotion.


@composite(inplace=True, out=True)
def pow(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """Raise `input` to the power `exponent`. Squares and cubes compile to plain products."""
    if not (isinstance(input, Tensor) and isinstance(exponent, (int, float, complex))):
        return _pow(input, exponent)
    if exponent in (2, 3):
        return _pow_small(input, exponent, int(exponent.real))
    if isinstance(exponent, int) and not dtypes.is_inexact(input.dtype):
        if exponent < 0:
            raise RuntimeError("pow: integers cannot be raised to a negative integer power; convert them to floats")
        check_fits("pow", exponent, input.dtype)
    return _pow_number(input, exponent)


@composite(inplace=True, out=True)
def square(input: Tensor) -> Tensor:
    """The square of each element."""
    return _pow_small(input, 2, 2)


@composite(out=True)
def float_power(input: Tensor | Number, exponent: Tensor | Number) -> Tensor:
    """`pow`, in double precision."""
    is_complex = any(x.dtype.is_complex if isinstance(x, Tensor) else isinstance(x, complex) for x in (input, exponent))
    raise_to = _pow if isinstance(exponent, Tensor) else _pow_number
    return raise_to(input, exponent, dtypes.complex128 if is_complex else dtypes.float64)


@composite(at=METHOD)
def float_power_(self: Tensor, exponent: Tensor | Number) -> Tensor:
    """`float_power`, in place. The tensor must already have the result's dtype."""
    result = float_power(self, exponent)
    if result.dtype is not self.dtype:
        raise RuntimeError(f"float_power_: the result is {result.dtype}, but the tensor is {self.dtype}")
    return update(self, result, "float_power_")


_FREXP = named_results("frexp", "mantissa exponent")


def _split_bits(x: Array) -> tuple[Array, Array]:
    """The mantissa and the exponent, from the bits alone: XLA's arithmetic takes a subnormal number for zero."""
    info = jnp.finfo(x.dtype)
    integer = np.dtype(f"int{info.bits}")
    size = x.view(integer) & np.iinfo(integer).max
    # A subnormal number's bits, read as an integer, count the least positive number.
    is_subnormal = size < 1 << info.nmant
    normal = jnp.where(is_subnormal, size.astype(x.dtype).view(integer), size)
    exponent = (normal >> info.nmant) + info.minexp
    mantissa = jnp.copysign((normal - (exponent << info.nmant)).view(x.dtype), x)
    exponent = jnp.where(is_subnormal, exponent + (info.minexp - info.nmant), exponent)
    is_split = jnp.isfinite(x) & (size != 0)
    return jnp.where(is_split, mantissa, x), jnp.where(is_split, exponent, 0).astype(jnp.int32)


@with_tangents(lambda t, y, x, mantissa, exponent: t / jnp.power(2, exponent.astype(x.dtype)), None, None)
def _as_mantissa_of(x: Array, mantissa: Array, exponent: Array) -> Array:
    return mantissa


@op(promote=FLOATING, refuse="complex")
def frexp(input: Array) -> Any:
    """Split each element into a mantissa, of magnitude from 0.5 up to 1, and an exponent of two."""
    mantissa, exponent = _split_bits(lax.stop_gradient(input))
    return _FREXP(_as_mantissa_of(input, mantissa, exponent), exponent)


@op(promote=FLOATING, node="LdexpBackward0")
def _scale_by_integer_power(input: Array, other: Raw) -> Array:
    # In two steps, because the power itself may be out of range when the result is not.
    exponent, two = other.astype(input.dtype), jnp.full((), 2, input.dtype)
    half = jnp.trunc(exponent / 2)
    scaled = input * jnp.power(two, half) * jnp.power(two, exponent - half)
    return jnp.where(jnp.isnan(scaled), input, scaled)


@composite(inplace=True, out=True)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """Multiply by two to the power `other`."""
    check_tensor("ldexp", input)
    check_tensor("ldexp", other)
    if input.dtype.is_floating_point and not dtypes.is_inexact(other.dtype):
        return _scale_by_integer_power(input, other)
    with suspended():
        return input * _pow(2.0, other)


binary_operator("pow", pow)
