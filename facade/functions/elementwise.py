"""Signs, roots, exponentials and logarithms."""

from __future__ import annotations

import math

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import METHOD, SPECIAL, TOP, composite, op, publish
from facade.core.kernels import Array, Operand, Scalar
from facade.core.promotion import COMMON, EXACT, FLOATING, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.core.writes import update
from facade.functions.branch_cuts import heeding_the_cut
from facade.functions.operands import check_tensor, checked, is_inexact, same_dtype
from facade.functions.tangents import flat, only_where, quotient_or_zero, with_tangents
from facade.runtime import dtypes


@op(promote=COMMON, refuse="bool", linear=True, inplace=True, aliases=["negative"])
def neg(input: Array) -> Array:
    """Negate each element."""
    return -input


@composite()
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    check_tensor("positive", input)
    if input.dtype is dtypes.bool:
        raise RuntimeError("positive: bool tensors are not supported")
    return input


@with_tangents(lambda t, y, z: 1j * y * (jnp.conj(y) * t).imag / jnp.where(z == 0, 1, magnitude(z)))
def _unit(z: Array) -> Array:
    size = jnp.abs(z)
    return lax.complex(quotient_or_zero(z.real, size), quotient_or_zero(z.imag, size))


def direction(input: Array) -> Array:
    """The sign of a real number, with 0 for NaN, or the unit number that points the way a complex one does."""
    if jnp.iscomplexobj(input):
        return _unit(input)
    return input if input.dtype == bool else (input > 0).astype(input.dtype) - (input < 0).astype(input.dtype)


@with_tangents(lambda t, y, x: (t * jnp.conj(direction(x))).real)
def magnitude(input: Array) -> Array:
    """The absolute value, whose gradient at zero is zero."""
    return jnp.abs(input)


@op(promote=COMMON, refuse="bool", aliases=["absolute"])
def abs(input: Array) -> Array:
    """The magnitude of each element. Its gradient at zero is zero."""
    return magnitude(input)


@composite(at=METHOD, aliases=["absolute_"])
def abs_(self: Tensor) -> Tensor:
    """`abs`, in place."""
    if self.dtype.is_complex:
        raise RuntimeError("abs_: a complex tensor cannot hold its real magnitudes; use abs()")
    return update(self, abs(self), "abs_")


@op(promote=COMMON, refuse="complex", linear=True, inplace=True)
def sign(input: Array) -> Array:
    """-1, 0 or 1, by the sign of each element. NaN gives 0."""
    return direction(input)


@op(promote=COMMON, inplace=True)
def sgn(input: Array) -> Array:
    """`sign`, extended to complex numbers as `input / abs(input)`."""
    return direction(input)


@composite()
def is_signed(input: Tensor) -> bool:
    """Whether the dtype can hold negative numbers."""
    return input.dtype.is_signed


@op(refuse="complex")
def signbit(input: Array) -> Array:
    """Whether each element's sign bit is set, as it is for -0.0."""
    return jnp.signbit(input)


@with_tangents(lambda t, y, a, b: t * quotient_or_zero(y, a), flat)
def _copysign(a: Array, b: Array) -> Array:
    return jnp.copysign(a, b)


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True)
def copysign(input: Array, other: Operand) -> Array:
    """The magnitude of `input` with the sign of `other`."""
    return _copysign(input, other)


@op(promote=checked(EXACT, same_dtype), refuse="complex", inplace=True)
def heaviside(input: Array, values: Array) -> Array:
    """The step function: 0 below zero, 1 above it, and `values` at zero."""
    return with_tangents(None, None)(lambda x, at_zero: jnp.where(x == 0, at_zero, x > 0))(input, values)


@op(promote=EXACT, refuse="bool integer complex", inplace=True)
def nextafter(input: Array, other: Array) -> Array:
    """The floating-point number next to `input` in the direction of `other`."""
    return with_tangents(lambda t, y, a, b: only_where(a != b, t), flat)(jnp.nextafter)(input, other)


@op(promote=EXACT, inplace=True)
def nan_to_num(
    input: Array, nan: Scalar | None = 0.0, posinf: Scalar | None = None, neginf: Scalar | None = None
) -> Array:
    """Replace NaN and the infinities, by default with zero and the largest finite numbers."""
    if not is_inexact(input):
        return input

    def replace(part: Array) -> Array:
        limits = jnp.finfo(part.dtype)
        cases = (part != part, nan, 0), (part == jnp.inf, posinf, limits.max), (part == -jnp.inf, neginf, limits.min)
        for found, given, default in cases:
            part = jnp.where(found, jnp.asarray(default if given is None else given).astype(part.dtype), part)
        return part

    return lax.complex(replace(input.real), replace(input.imag)) if jnp.iscomplexobj(input) else replace(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def reciprocal(input: Array) -> Array:
    """One over each element."""
    return with_tangents(lambda t, y, x: -t * (y * y))(lambda x: 1 / x)(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def sqrt(input: Array) -> Array:
    """The square root of each element."""
    hidden = lax.optimization_barrier(input)  # Or XLA cancels a square, and with it an overflow.
    return heeding_the_cut(jnp.sqrt, hidden)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def rsqrt(input: Array) -> Array:
    """One over the square root of each element."""
    return lax.rsqrt(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def exp(input: Array) -> Array:
    """Raise e to each element."""
    return lax.optimization_barrier(jnp.exp(input))  # Or XLA cancels it with a later `log`, or merges two in a product.


@with_tangents(lambda t, y, x: t * (y * math.log(2)))
def _two_to_the(x: Array) -> Array:
    # `jnp.exp2` goes through `exp`, and misses the powers of two.
    return jnp.exp2(x) if jnp.iscomplexobj(x) else jnp.power(jnp.full((), 2, x.dtype), x)


@op(promote=INT_TO_FLOAT, inplace=True, at=TOP | METHOD | SPECIAL)
def exp2(input: Array) -> Array:
    """Raise 2 to each element."""
    return _two_to_the(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True, at=TOP | METHOD | SPECIAL)
def expm1(input: Array) -> Array:
    """`exp(input) - 1`, accurate near zero."""
    return jnp.expm1(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def log(input: Array) -> Array:
    """The natural logarithm of each element."""
    return jnp.log(input)


def _logarithm(input: Array, base: int) -> Array:
    """Exact at the powers of `base`, where a result that is off in its last digit would spoil `floor` and `ceil`."""
    if jnp.iscomplexobj(input):
        natural = jnp.log(input)
        return lax.complex(natural.real / math.log(base), natural.imag / math.log(base))

    @with_tangents(lambda t, y, x: t / (x * math.log(base)))
    def exact(x: Array) -> Array:
        estimate = jnp.log(x) / math.log(base)
        whole = jnp.round(estimate)
        return jnp.where(jnp.power(jnp.full((), base, x.dtype), whole) == x, whole, estimate)

    return exact(input)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def log2(input: Array) -> Array:
    """The logarithm of each element, to base 2."""
    return _logarithm(input, 2)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True)
def log10(input: Array) -> Array:
    """The logarithm of each element, to base 10."""
    return _logarithm(input, 10)


@op(promote=INT_TO_FLOAT, autocast=FLOAT32_ON_CUDA, inplace=True, at=TOP | METHOD | SPECIAL, node="Log1PBackward0")
def log1p(input: Array) -> Array:
    """`log(1 + input)`, accurate near zero."""
    return jnp.log1p(input)


@with_tangents(lambda t, y, a, b: t * lax.logistic(a - b), lambda t, y, a, b: t * lax.logistic(b - a))
def log_add_exp(a: Array, b: Array) -> Array:
    if not jnp.iscomplexobj(a):
        return jnp.logaddexp(a, b)
    larger, smaller = jnp.where(a.real > b.real, a, b), jnp.where(a.real > b.real, b, a)
    return larger + jnp.log1p(jnp.exp(smaller - larger))


@op(promote=FLOATING)
def logaddexp(input: Array, other: Array) -> Array:
    """`log(exp(input) + exp(other))`, without overflow."""
    return log_add_exp(input, other)


@op(promote=FLOATING, refuse="complex")
def logaddexp2(input: Array, other: Array) -> Array:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
    return with_tangents(
        lambda t, y, a, b: t * lax.logistic((a - b) * math.log(2)),
        lambda t, y, a, b: t * lax.logistic((b - a) * math.log(2)),
    )(jnp.logaddexp2)(input, other)


@op(promote=INT_TO_FLOAT, inplace=True)
def tanh(input: Array) -> Array:
    """The hyperbolic tangent of each element."""
    return jnp.tanh(input)


@op(promote=INT_TO_FLOAT, inplace=True)
def sigmoid(input: Array) -> Array:
    """The logistic function of each element."""
    return lax.logistic(input)


@with_tangents(lambda t, y, p: t * jnp.where((p < 0) | (p > 1), jnp.nan, 1 / (p * (1 - p))))
def _log_odds(p: Array) -> Array:
    return jnp.log(p / (1 - p))


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True, at=TOP | METHOD | SPECIAL)
def logit(input: Array, eps: Scalar | None = None) -> Array:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to the range from `eps` to `1 - eps`."""
    if eps is not None:
        low = jnp.where(eps < 0, -jnp.inf, eps)
        input = jnp.where(input < low, low, jnp.where(input > 1 - low, 1 - low, input))
    return _log_odds(input)


publish(neg, "__neg__", METHOD)
publish(positive, "__pos__", METHOD)
publish(abs, "__abs__", METHOD)
publish(sigmoid, "expit", SPECIAL)
