"""Uniform, normal and integer draws."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, composite, op
from facade.core.kernels import Array, DType, Key, Offset, Operand, Scalar, Shape, broadcast_shapes, require
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.core.writes import write
from facade.functions.creation import Device, dtype_or_default, factory, imitator, new_shape
from facade.functions.factories import empty
from facade.functions.generators import Generator, next_key
from facade.functions.operands import check_fits
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype


def standard_uniform(key: Key, size: Shape, dtype: DType) -> Array:
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return lax.complex(*(key.uniform(size, jnp.finfo(dtype).dtype, lane) for lane in range(2)))
    return key.uniform(size, dtype)


def standard_normal(key: Key, size: Shape, dtype: DType) -> Array:
    """In at least float32, for the caller to round once it has scaled it."""
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return lax.complex(*(key.normal(size, jnp.finfo(dtype).dtype, lane) for lane in range(2))) * 0.5**0.5
    return key.normal(size, jnp.promote_types(dtype, jnp.float32))


@op(refuse="bool integer")
def _rand(key: Key, size: Shape, dtype: DType, device: Device) -> Array:
    return standard_uniform(key, size, dtype)


@op(refuse="bool integer")
def _randn(key: Key, size: Shape, dtype: DType, device: Device) -> Array:
    return standard_normal(key, size, dtype).astype(dtype)


@factory()
def rand(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: dtype | None,
    device: Device,
) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    return _rand(next_key(generator), new_shape(sizes, size), dtype_or_default(dtype), device)


@factory()
def randn(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: dtype | None,
    device: Device,
) -> Tensor:
    """Numbers from the standard normal distribution."""
    return _randn(next_key(generator), new_shape(sizes, size), dtype_or_default(dtype), device)


@imitator()
def rand_like(input: Tensor, *, generator: Generator | None = None, dtype: dtype, device: Device) -> Tensor:
    """`rand`, with the shape, dtype and device of `input`."""
    return _rand(next_key(generator), input._spec.shape, dtype, device)


@imitator()
def randn_like(input: Tensor, *, generator: Generator | None = None, dtype: dtype, device: Device) -> Tensor:
    """`randn`, with the shape, dtype and device of `input`."""
    return _randn(next_key(generator), input._spec.shape, dtype, device)


def _start_of(name: str, default: Any, keywords: dict[str, Any]) -> Any:
    """The argument `from`, which Python lets no signature name."""
    if unknown := set(keywords) - {"from"}:
        raise TypeError(f"{name}() got an unexpected keyword argument '{unknown.pop()}'")
    return keywords.get("from", default)


@op(refuse="bool integer", linear=True)
def _uniform(input: Array, key: Key, start: Scalar, width: Scalar, low: Scalar, high: Scalar) -> Array:
    dtype = jnp.finfo(input.dtype).dtype
    low, high = low.astype(dtype), high.astype(dtype)

    def part(lane: int) -> Array:
        # Adding before multiplying leaves nothing for a fused multiply-add to change, so every tier has the same bits.
        drawn = ((key.uniform(input.shape, start.dtype, lane) + start) * width).astype(dtype)
        return jnp.where((drawn < low) | (drawn >= high), low, drawn)

    return lax.complex(part(0), part(1)) if jnp.iscomplexobj(input) else part(0)


@composite(at=METHOD)
def uniform_(
    self: Tensor, from_: float = 0.0, to: float = 1.0, *, generator: Generator | None = None, **keywords: float
) -> Tensor:
    """Fill with numbers spread evenly from `from` up to `to`."""
    low, high = float(_start_of("uniform_", from_, keywords)), float(to)
    width = high - low
    if not 0 <= width < math.inf:
        raise RuntimeError(f"uniform_: [{low}, {high}) must be a finite range that starts at its lower end")
    if dtypes.is_inexact(self.dtype):
        check_fits("uniform_", max(-low, high, width), self.dtype)
    return write(self, _uniform(self, next_key(generator), low / width if width else 0.0, width, low, high))


def _spread(draws: Array, mean: Array, std: Array) -> Array:
    """`draws * std + mean`, with the same bits in every tier: the selects stop XLA from merging the roundings."""

    def rounded(x: Array) -> Array:
        return x if jnp.iscomplexobj(x) else jnp.where(x == x, x, jnp.abs(x))

    return lax.stop_gradient(rounded(rounded(draws) * std) + mean)


@op(refuse="bool integer", linear=True)
def _normal_like(input: Array, key: Key, mean: Scalar, std: Scalar) -> Array:
    centre = mean * (1 + 1j) if jnp.iscomplexobj(input) else mean
    return _spread(standard_normal(key, input.shape, input.dtype), centre, std).astype(input.dtype)


def _check_std(name: str, std: Any) -> None:
    if not isinstance(std, Tensor) and not std >= 0:
        raise RuntimeError(f"{name}: std must not be negative, but got {std}")


@composite(at=METHOD)
def normal_(self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers from a normal distribution."""
    _check_std("normal_", std)
    mean, std = (number.detach() if isinstance(number, Tensor) else number for number in (mean, std))
    return write(self, _normal_like(self, next_key(generator), mean, std))


@op(promote=FLOATING, linear=True)
def _normal(mean: Operand, std: Operand, key: Key) -> Array:
    require(std.real >= 0, RuntimeError, "every element of std must be >= 0")
    return _spread(standard_normal(key, broadcast_shapes(mean.shape, std.shape), mean.dtype), mean, std)


@factory()
def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: dtype | None,
    device: Device,
) -> Tensor:
    """Numbers from normal distributions. Give `mean` or `std` as a tensor, or give a `size`. Its gradient is zero."""
    _check_std("normal", std)
    if size is not None:
        return normal_(empty(size, dtype=dtype, device=device), mean, std, generator=generator)
    if not isinstance(mean, Tensor) and not isinstance(std, Tensor):
        raise TypeError("normal: when mean and std are both numbers, a size is needed")
    if isinstance(std, Tensor) and std.dtype.is_complex:
        raise RuntimeError("normal: std must not be complex")
    like = mean if isinstance(mean, Tensor) else std
    return _normal(mean, std, next_key(generator)).to(device, dtype or like.dtype)


def _whole_numbers(dtype: dtype) -> tuple[int, int]:
    """The first and last of the consecutive integers that `dtype` holds."""
    if dtype is dtypes.bool:
        return 0, 1
    if dtypes.is_inexact(dtype):
        last = 2 ** (jnp.finfo(dtype._numpy).nmant + 1)
        return -last, last
    return jnp.iinfo(dtype._numpy).min, min(jnp.iinfo(dtype._numpy).max, 2**63 - 1)


@op(refuse="complex")
def _randint(key: Key, first: Offset, last: Offset, size: Shape, dtype: DType, device: Device) -> Array:
    bits, span = key.bits(size, wide=True), (last - first + 1).astype(jnp.uint64)
    # The span of all 2**64 integers wraps to zero.
    offsets = jnp.where(span == 0, bits, lax.rem(bits, jnp.maximum(span, 1)))
    return (offsets.astype(jnp.int64) + first).astype(dtype)


def _integers(
    name: str, low: Any, high: Any, shape: Shape, generator: Generator | None, dtype: dtype, device: Device
) -> Tensor:
    low, high = (int(bound) if isinstance(bound, Tensor) else operator.index(bound) for bound in (low, high))
    if low >= high:
        raise RuntimeError(f"{name}: the lower bound must be less than the upper one, but got {low} and {high}")
    first, last = _whole_numbers(dtype)
    if dtypes.is_inexact(dtype):
        check_fits(name, max(-low, high - 1), dtype)
    elif low < first or high - 1 > last:
        raise RuntimeError(f"{name}: the range [{low}, {high}) is out of bounds for {dtype}")
    return _randint(next_key(generator), low, high - 1, shape, dtype, device)


def _low_and_high(low: Any, high: Any) -> tuple[Any, Any]:
    """A single bound is the upper one."""
    return (0, low) if high is None else (0 if low is None else low, high)


@factory()
def randint(
    low: Any = None,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: dtype | None,
    device: Device,
) -> Tensor:
    """Integers from `low` (0 if it is left out) up to but not including `high`."""
    if size is None:
        high, size = None, high
    if not isinstance(size, Sequence):
        raise TypeError(f"randint: size must be a tuple of ints, not {size!r}")
    return _integers("randint", *_low_and_high(low, high), new_shape((size,)), generator, dtype or dtypes.int64, device)


@imitator()
def randint_like(
    input: Tensor,
    low: Any = None,
    high: Any = None,
    *,
    generator: Generator | None = None,
    dtype: dtype,
    device: Device,
) -> Tensor:
    """`randint`, with the shape, dtype and device of `input`."""
    return _integers("randint_like", *_low_and_high(low, high), input._spec.shape, generator, dtype, device)


_NOT_GIVEN: Any = object()


@composite(at=METHOD)
def random_(
    self: Tensor, from_: Any = None, to: Any = _NOT_GIVEN, *, generator: Generator | None = None, **keywords: int
) -> Tensor:
    """Fill with integers from `from` up to but not including `to`, by default all that the dtype holds from 0 up.

    A single bound is `to`.
    """
    low = _start_of("random_", from_, keywords)
    if to is _NOT_GIVEN:
        low, to = None, low
    high = _whole_numbers(self.dtype)[1] + 1 if to is None else to
    drawn = _integers("random_", *_low_and_high(low, high), self._spec.shape, generator, self.dtype, self._spec.device)
    return self.copy_(drawn)


@op(refuse="bool complex")
def _randperm(key: Key, n: int, dtype: DType, device: Device) -> Array:
    return jnp.argsort(key.bits((n,), wide=True)).astype(dtype)


@factory()
def randperm(n: int, *, generator: Generator | None = None, dtype: dtype | None, device: Device) -> Tensor:
    """The integers below `n`, in random order."""
    (n,), dtype = new_shape((n,)), dtype or dtypes.int64
    if n - 1 > _whole_numbers(dtype)[1]:
        raise RuntimeError(f"randperm: {dtype} cannot hold every integer below {n}")
    return _randperm(next_key(generator), n, dtype, device)
