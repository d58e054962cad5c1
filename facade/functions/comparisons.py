"""Comparisons, and choosing elements by a condition."""

from __future__ import annotations

import warnings
from typing import Any

import jax.numpy as jnp

from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, DType, Number, Operand, Raw, Scalar
from facade.core.promotion import COMMON, EXACT, MATCHING
from facade.core.tensor import Tensor
from facade.functions.operands import check_fits, check_tensor, checked, is_inexact, no_bools
from facade.functions.python_operators import binary_operator
from facade.functions.tangents import only_where, with_tangents
from facade.runtime import dtypes

# Up to this many candidates, comparing with each is cheaper than sorting them.
_FEW_CANDIDATES = 64


@op(promote=EXACT, inplace=True)
def eq(input: Array, other: Operand) -> Array:
    """Whether elements are equal."""
    return input == other


@op(promote=EXACT, inplace=True, aliases=["not_equal"])
def ne(input: Array, other: Operand) -> Array:
    """Whether elements differ."""
    return input != other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["less"])
def lt(input: Array, other: Operand) -> Array:
    """Whether each element is less than `other`'s."""
    return input < other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["less_equal"])
def le(input: Array, other: Operand) -> Array:
    """Whether each element is at most `other`'s."""
    return input <= other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["greater"])
def gt(input: Array, other: Operand) -> Array:
    """Whether each element is greater than `other`'s."""
    return input > other


@op(promote=EXACT, refuse="complex", inplace=True, aliases=["greater_equal"])
def ge(input: Array, other: Operand) -> Array:
    """Whether each element is at least `other`'s."""
    return input >= other


@op(out=False)
def isnan(input: Array) -> Array:
    """Whether each element is NaN."""
    return jnp.isnan(input)


@op(out=False)
def isinf(input: Array) -> Array:
    """Whether each element is infinite."""
    return jnp.isinf(input)


@op(out=False)
def isfinite(input: Array) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return jnp.isfinite(input)


@op(refuse="complex")
def isposinf(input: Array) -> Array:
    """Whether each element is plus infinity."""
    return jnp.isposinf(input)


@op(refuse="complex")
def isneginf(input: Array) -> Array:
    """Whether each element is minus infinity."""
    return jnp.isneginf(input)


@op(promote=MATCHING)
def _isclose(input: Array, other: Array, rtol: Scalar, atol: Scalar, equal_nan: bool, real: DType) -> Array:
    same = input == other
    if equal_nan:
        same |= jnp.isnan(input) & jnp.isnan(other)
    if not is_inexact(input):
        input, other = input.astype(real), other.astype(real)
    error = jnp.abs(input - other)
    allowed = (atol + (rtol * jnp.abs(other)).astype(error.dtype)).astype(error.dtype)
    return same | (jnp.isfinite(error) & (error <= allowed))


@composite()
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Whether elements differ by at most `atol + rtol * abs(other)`."""
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"isclose: rtol and atol cannot be negative, but got {rtol} and {atol}")
    return _isclose(input, other, rtol, atol, equal_nan, dtypes.get_default_dtype())


@composite()
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@composite()
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    check_tensor("equal", input)
    check_tensor("equal", other)
    return input.shape == other.shape and bool(eq(input, other).all())


@composite()
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is not zero."""
    check_tensor("is_nonzero", input)
    return bool(input)


@composite()
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape."""
    return input.shape == other.shape


@op(promote=checked(EXACT, no_bools), refuse="complex", at=TOP)
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False) -> Array:
    """Whether each of `elements` is among `test_elements`. `assume_unique` is only a hint."""
    method = "compare_all" if test_elements.size <= _FEW_CANDIDATES else "binary_search"
    return jnp.isin(elements, test_elements, invert=invert, method=method)


def _share(tangent: Array, loses: Array, ties: Array) -> Array:
    """A tie splits the gradient, and NaN passes it to both sides."""
    return only_where(~loses, jnp.where(ties, tangent / 2, tangent))


@with_tangents(lambda t, y, a, b: _share(t, a < b, a == b), lambda t, y, a, b: _share(t, b < a, a == b))
def _larger(a: Array, b: Array) -> Array:
    return jnp.maximum(a, b)


@with_tangents(lambda t, y, a, b: _share(t, a > b, a == b), lambda t, y, a, b: _share(t, b > a, a == b))
def _smaller(a: Array, b: Array) -> Array:
    return jnp.minimum(a, b)


@op(promote=EXACT, refuse="complex")
def maximum(input: Array, other: Array) -> Array:
    """The larger of each pair of elements. NaN wins."""
    return _larger(input, other)


@op(promote=EXACT, refuse="complex")
def minimum(input: Array, other: Array) -> Array:
    """The smaller of each pair of elements. NaN wins."""
    return _smaller(input, other)


@op(promote=EXACT, refuse="complex")
def fmax(input: Array, other: Array) -> Array:
    """The larger of each pair of elements. NaN loses."""
    return jnp.where((input >= other) | jnp.isnan(other), input, other)


@op(promote=EXACT, refuse="complex")
def fmin(input: Array, other: Array) -> Array:
    """The smaller of each pair of elements. NaN loses."""
    return jnp.where((input <= other) | jnp.isnan(other), input, other)


@op(promote=COMMON, linear=True)
def _where(condition: Raw, input: Operand, other: Operand) -> Array:
    if condition.dtype not in (bool, jnp.uint8):
        raise RuntimeError(f"the condition must be a bool tensor, not {condition.dtype}")
    return jnp.where(condition, input, other)


@composite(at=TOP, out=True)
def where(condition: Tensor, input: Tensor | Number | None = None, other: Tensor | Number | None = None) -> Any:
    """`input` where `condition` holds, and `other` elsewhere. With a condition alone, the indices where it holds."""
    check_tensor("where", condition)
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if condition.dtype is dtypes.uint8:
        warnings.warn("where: a uint8 condition is deprecated; use a bool tensor", stacklevel=3)
    return _where(condition, input, other)


@composite(at=METHOD, name="where")
def _where_method(self: Tensor, condition: Tensor, other: Tensor | Number) -> Tensor:
    """This tensor where `condition` holds, and `other` elsewhere."""
    return where(condition, self, other)


@op(promote=EXACT, linear=True)
def _masked_fill(input: Array, mask: Raw, value: Scalar) -> Array:
    if mask.dtype != bool:
        raise RuntimeError(f"the mask must be a bool tensor, not {mask.dtype}")
    if jnp.iscomplexobj(value) and not jnp.iscomplexobj(input):
        raise RuntimeError(f"a complex value cannot be converted to {input.dtype}")
    return jnp.where(mask, value.astype(input.dtype), input)


@composite(inplace=True)
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """Replace the elements where `mask` is true with `value`."""
    check_tensor("masked_fill", input)
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(
            f"masked_fill: the value must be a number or a 0-dim tensor, not of shape {list(value.shape)}"
        )
    check_fits("masked_fill", value, input.dtype)
    return _masked_fill(input, mask, value)


for _comparison in (eq, ne, lt, le, gt, ge):
    binary_operator(_comparison.__name__, _comparison, comparison=True)
