"""Sums, products, quotients and remainders of elements."""

from __future__ import annotations

import warnings
from functools import partial

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA, WIDEST_ON_CUDA
from facade.core.declare import TOP, composite, op
from facade.core.dispatch import apply
from facade.core.kernels import Array, Number, Operand, Scalar, require
from facade.core.promotion import COMMON, FLOATING, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.functions.operands import Operands, checked, dtype_of, is_inexact, no_bools, same_dtype, some_tensor
from facade.functions.points import has_added
from facade.functions.python_operators import binary_operator
from facade.functions.tangents import with_tangents
from facade.runtime import dtypes
from facade.runtime.values import Spec


def _scaled(other: Array, alpha: Array | None) -> Array:
    if alpha is None:
        return other
    if is_inexact(alpha) and not is_inexact(other):
        raise RuntimeError("alpha must be an integer when the tensors are")
    return other * _factor(alpha, other)


def _factor(number: Array, like: Array) -> Array:
    if jnp.iscomplexobj(number) and not jnp.iscomplexobj(like):
        raise RuntimeError("the factor can be complex only when the tensors are")
    return number.astype(like.dtype)


def _warn_of_leading_factor(name: str, keyword: str) -> None:
    """Many published optimizers still write `x.add_(alpha, y)` and `x.addcmul_(value, y, z)`."""
    warnings.warn(f"{name}: passing the factor before the tensors is deprecated; use {keyword}=", stacklevel=4)


@op(promote=COMMON, linear=True)
def _add(input: Operand, other: Operand, alpha: Scalar | None = None) -> Array:
    return input + _scaled(other, alpha)


@op(promote=checked(COMMON, no_bools), linear=True)
def _sub(input: Operand, other: Operand, alpha: Scalar | None = None) -> Array:
    return input - _scaled(other, alpha)


# `add` and `sub` are on the hot path, so they apply these themselves.
_ADD, _SUB = vars(_add)["operator"], vars(_sub)["operator"]


@composite(inplace=True, out=True)
def add(
    input: Tensor | Number,
    other: Tensor | Number,
    scaled: Tensor | None = None,
    *,
    alpha: Tensor | Number | None = None,
) -> Tensor:
    """Add `other`, times `alpha` if it is given. `add(input, alpha, scaled)` is the deprecated spelling."""
    if scaled is not None:
        other, alpha = _from_old_order("add", other, scaled, alpha)
    return apply(_ADD, (input, other, alpha), ())


@composite(inplace=True, out=True, aliases=["subtract"])
def sub(
    input: Tensor | Number,
    other: Tensor | Number,
    scaled: Tensor | None = None,
    *,
    alpha: Tensor | Number | None = None,
) -> Tensor:
    """Subtract `other`, times `alpha` if it is given. `sub(input, alpha, scaled)` is the deprecated spelling."""
    if scaled is not None:
        other, alpha = _from_old_order("sub", other, scaled, alpha)
    return apply(_SUB, (input, other, alpha), ())


def _from_old_order(
    name: str, factor: Tensor | Number, scaled: Tensor, alpha: object
) -> tuple[Tensor, Tensor | Number]:
    if alpha is not None or not isinstance(scaled, Tensor):
        raise TypeError(f"{name}() takes two operands; give the factor as alpha=")
    _warn_of_leading_factor(name, "alpha")
    return scaled, factor


@op(promote=checked(COMMON, no_bools), linear=True, at=TOP, out=False, node="RsubBackward1")
def rsub(input: Array, other: Operand, alpha: Scalar | None = None) -> Array:
    """Subtract `input`, times `alpha` if it is given, from `other`."""
    return other - _scaled(input, alpha)


@op(promote=COMMON, inplace=True, aliases=["multiply"])
def mul(input: Operand, other: Operand) -> Array:
    """Multiply elementwise."""
    return input * other


# JAX's own rule squares the divisor, which overflows. The barrier keeps XLA from doing the same.
@with_tangents(lambda t, y, a, b: t / b, lambda t, y, a, b: -t * (lax.optimization_barrier(y) / b))
def exact_divide(a: Array, b: Array) -> Array:
    """`a / b`, hidden from XLA's simplifier. On the CPU the barriers go before fusion, so they cost nothing.

    XLA would multiply by the reciprocal of a divisor that any earlier operator broadcast, which makes 41 / 41 less
    than 1, and would turn `a / b / c` into `a / (b * c)`, which overflows.
    """
    shape = jnp.broadcast_shapes(a.shape, b.shape)
    return lax.optimization_barrier(a) / lax.optimization_barrier(jnp.broadcast_to(b, shape))


def divide_by_constant(array: Array, constant: float) -> Array:
    """`exact_divide` for a divisor that is compiled in, which XLA would invert whatever its shape."""
    return array / lax.optimization_barrier(jnp.full(array.shape, constant, array.dtype))


def _require_divisor(other: Array) -> None:
    if not is_inexact(other):
        require(other != 0, RuntimeError, "ZeroDivisionError")


@op(promote=INT_TO_FLOAT, inplace=True, node="DivBackward0")
def true_divide(input: Operand, other: Operand) -> Array:
    """Divide elementwise. Integers give floats."""
    return exact_divide(input, other)


@op(promote=COMMON, refuse="bool complex", inplace=True)
def floor_divide(input: Operand, other: Operand) -> Array:
    """Divide and round down."""
    _require_divisor(other)
    if not is_inexact(input):
        return input // other
    input, other = lax.stop_gradient((input, other))
    return jnp.where(other == 0, input / other, input // other)


@op(promote=COMMON, refuse="bool complex", node="DivBackward2")
def _trunc_divide(input: Operand, other: Operand) -> Array:
    _require_divisor(other)
    return jnp.trunc(exact_divide(input, other)) if is_inexact(input) else lax.div(*jnp.broadcast_arrays(input, other))


_DIVISIONS = {None: true_divide, "floor": floor_divide, "trunc": _trunc_divide}


@composite(inplace=True, out=True, aliases=["divide"])
def div(input: Tensor | Number, other: Tensor | Number, *, rounding_mode: str | None = None) -> Tensor:
    """Divide elementwise. `rounding_mode` is None, "floor" or "trunc"."""
    if rounding_mode not in _DIVISIONS:
        raise RuntimeError(f"div: rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    return _DIVISIONS[rounding_mode](input, other)


@with_tangents(lambda t, y, a, b: t, lambda t, y, a, b: -t * lax.stop_gradient(a // b))
def _remainder(a: Array, b: Array) -> Array:
    return a % b


@op(promote=checked(COMMON, some_tensor), refuse="bool complex", inplace=True)
def remainder(input: Operand, other: Operand) -> Array:
    """The remainder of division, with the sign of `other`."""
    _require_divisor(other)
    return _remainder(input, other)


@op(promote=COMMON, refuse="bool complex", inplace=True)
def fmod(input: Array, other: Operand) -> Array:
    """The remainder of division, with the sign of `input`."""
    _require_divisor(other)
    return jnp.fmod(input, other)


def _common_divisor(a: Array, b: Array) -> Array:
    """In unsigned integers, because `jnp.gcd` never ends on the most negative signed one."""
    unsigned = jnp.dtype(f"uint{8 * a.dtype.itemsize}")
    return jnp.gcd(jnp.abs(a).astype(unsigned), jnp.abs(b).astype(unsigned)).astype(a.dtype)


@op(promote=COMMON, refuse="bool floating complex", inplace=True)
def gcd(input: Array, other: Array) -> Array:
    """The greatest common divisor of each pair of integers."""
    return _common_divisor(input, other)


@op(promote=COMMON, refuse="bool floating complex", inplace=True)
def lcm(input: Array, other: Array) -> Array:
    """The least common multiple of each pair of integers."""
    divisor = _common_divisor(input, other)
    return jnp.abs(input // jnp.where(divisor == 0, 1, divisor) * other)


@op(promote=COMMON, refuse="bool", autocast=WIDEST_ON_CUDA)
def _addcmul(input: Array, tensor1: Array, tensor2: Array, value: Scalar) -> Array:
    return input + _factor(value, input) * tensor1 * tensor2


def _not_integer_division(operands: Operands) -> None:
    if not any(dtypes.is_inexact(dtype_of(operand)) for operand in operands[1:]):
        raise RuntimeError("tensor1 and tensor2 cannot both be integers; convert one of them to a float")


@op(promote=checked(COMMON, _not_integer_division), autocast=WIDEST_ON_CUDA)
def _addcdiv(input: Array, tensor1: Array, tensor2: Array, value: Scalar) -> Array:
    return input + exact_divide(_factor(value, input) * tensor1, tensor2)


@composite(inplace=True, out=True)
def addcmul(
    input: Tensor, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1
) -> Tensor:
    """Add `value * tensor1 * tensor2`. `addcmul(input, value, tensor1, tensor2)` is the deprecated spelling."""
    if last is None:
        return _addcmul(input, tensor1, tensor2, value)
    _warn_of_leading_factor("addcmul", "value")
    return _addcmul(input, tensor2, last, tensor1 * value)


@composite(inplace=True, out=True)
def addcdiv(
    input: Tensor, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1
) -> Tensor:
    """Add `value * tensor1 / tensor2`. `addcdiv(input, value, tensor1, tensor2)` is the deprecated spelling."""
    if last is None:
        return _addcdiv(input, tensor1, tensor2, value)
    _warn_of_leading_factor("addcdiv", "value")
    return _addcdiv(input, tensor2, last, tensor1 * value)


def _ends_and_weights_match(operands: Operands) -> None:
    weight = operands[2]
    same_dtype(operands if isinstance(weight, Spec) and weight.shape else operands[:2])


@with_tangents(
    lambda t, y, start, end, weight: t * (1 - weight),
    lambda t, y, start, end, weight: t * weight,
    lambda t, y, start, end, weight: t * (end - start),
)
def interpolate_between(start: Array, end: Array, weight: Array) -> Array:
    """Measures from the nearer end, so that weights of 0 and 1 give the ends exactly."""
    near_start = jnp.abs(weight) < 0.5
    return jnp.where(near_start, start, end) + jnp.where(near_start, weight, weight - 1) * (end - start)


@op(promote=checked(FLOATING, _ends_and_weights_match), inplace=True)
def lerp(input: Array, end: Array, weight: Operand) -> Array:
    """Move from `input` towards `end` by the fraction `weight`."""
    return interpolate_between(input, end, weight)


binary_operator("add", _add, shortcut=has_added)
binary_operator("sub", _sub, shortcut=partial(has_added, subtracts=True))
binary_operator("mul", mul)
binary_operator("truediv", true_divide, on_the_right=FLOAT32_ON_CUDA)  # PyTorch takes a reciprocal.
binary_operator("div", true_divide)
binary_operator("floordiv", floor_divide)
binary_operator("mod", remainder)
