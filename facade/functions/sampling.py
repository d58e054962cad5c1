"""Random tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, DType, Key, Offset, Scalar, Shape, require
from facade.core.tensor import Tensor
from facade.core.writes import write
from facade.functions.factories import dtype_or_default, finish, like, new_shape
from facade.functions.generators import Generator, next_key
from facade.runtime import devices, dtypes
from facade.runtime.devices import DeviceLike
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
def _rand(key: Key, size: Shape, dtype: DType, device: devices.device | None) -> Array:
    return standard_uniform(key, size, dtype)


@op(refuse="bool integer")
def _randn(key: Key, size: Shape, dtype: DType, device: devices.device | None) -> Array:
    return standard_normal(key, size, dtype).astype(dtype)


@composite(at=TOP, out=True)
def rand(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    drawn = _rand(next_key(generator), new_shape(sizes, size), dtype_or_default(dtype), devices.commitment(device))
    return finish(drawn, requires_grad)


@composite(at=TOP, out=True)
def randn(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Numbers from the standard normal distribution."""
    drawn = _randn(next_key(generator), new_shape(sizes, size), dtype_or_default(dtype), devices.commitment(device))
    return finish(drawn, requires_grad)


@composite(at=TOP)
def randn_like(
    input: Tensor, *, dtype: dtype | None = None, device: DeviceLike | None = None, requires_grad: bool = False
) -> Tensor:
    """`randn`, with the shape, dtype and device of `input`."""
    return randn(**like(input, dtype, device), size=input.shape, requires_grad=requires_grad)


@op(refuse="complex")
def _randint(key: Key, low: Offset, high: Offset, size: Shape, dtype: DType, device: devices.device | None) -> Array:
    span = (high - low).astype(jnp.uint64)
    return ((key.bits(size, wide=True) % span).astype(jnp.int64) + low).astype(dtype)


@composite(at=TOP, out=True)
def randint(
    low: Any = None,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Integers from `low` (0 if it is left out) up to but not including `high`."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, Sequence):
        raise TypeError(f"randint: size must be a tuple of ints, not {size!r}")
    low, high = new_bounds = (int(low or 0), int(high))
    if low >= high:
        raise RuntimeError(f"randint: low must be less than high, but got {new_bounds}")
    dtype = dtypes.int64 if dtype is None else dtype
    return finish(
        _randint(next_key(generator), low, high, new_shape((size,)), dtype, devices.commitment(device)), requires_grad
    )


@op(refuse="bool complex")
def _randperm(key: Key, n: int, dtype: DType, device: devices.device | None) -> Array:
    return jnp.argsort(key.bits((n,), wide=True)).astype(dtype)


@composite(at=TOP, out=True)
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The integers below `n`, in random order."""
    drawn = _randperm(next_key(generator), *new_shape((n,)), dtype or dtypes.int64, devices.commitment(device))
    return finish(drawn, requires_grad)


@op(refuse="bool integer", linear=True)
def _uniform(input: Array, key: Key, start: Scalar, width: Scalar, high: Scalar) -> Array:
    # Adding before multiplying leaves nothing for a fused multiply-add to change, so every tier gives the same bits.
    drawn = (standard_uniform(key, input.shape, jnp.promote_types(input.dtype, jnp.float32)) + start) * width
    drawn = drawn.astype(input.dtype)
    return (
        drawn
        if jnp.iscomplexobj(drawn)
        else jnp.where(drawn >= high.astype(input.dtype), (start * width).astype(input.dtype), drawn)
    )


@composite(at=METHOD)
def uniform_(self: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers spread evenly from `a` up to `b`."""
    if a > b:
        raise RuntimeError(f"uniform_: the range [{a}, {b}) is empty")
    if a == b:
        return self.fill_(a)
    start = a / (b - a) * (1 + 1j if self.dtype.is_complex else 1)
    return write(self, _uniform(self, next_key(generator), start, b - a, b))


@op(refuse="bool integer", linear=True)
def _normal(input: Array, key: Key, mean: Scalar, std: Scalar) -> Array:
    return (standard_normal(key, input.shape, input.dtype) * std + mean).astype(input.dtype)


@composite(at=METHOD)
def normal_(self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with numbers from a normal distribution."""
    if std < 0:
        raise RuntimeError(f"normal_: std must not be negative, but got {std}")
    return write(self, _normal(self, next_key(generator), mean, std))


@op(refuse="bool integer complex", differentiable=False)
def _multinomial(input: Array, key: Key, num_samples: int, replacement: bool) -> Array:
    if input.ndim not in (1, 2):
        raise RuntimeError(f"the weights must have 1 or 2 dimensions, not {input.ndim}")
    if num_samples <= 0 or input.shape[-1] == 0 or (not replacement and num_samples > input.shape[-1]):
        raise RuntimeError(f"cannot draw {num_samples} samples from {input.shape[-1]} categories")
    weights = input.astype(jnp.promote_types(input.dtype, jnp.float32))
    require(jnp.isfinite(weights) & (weights >= 0), RuntimeError, "the weights contain inf, nan or an element < 0")
    require(weights.sum(-1) > 0, RuntimeError, "the weights must have a positive sum")
    if replacement and num_samples > 1:
        edges = jnp.cumsum(weights, -1)
        points = (1 - key.uniform((*input.shape[:-1], num_samples), weights.dtype)) * edges[..., -1:]
        return jnp.vectorize(jnp.searchsorted, signature="(n),(k)->(k)")(edges, points).astype(jnp.int64)
    # A race of exponential clocks: each category finishes at a rate equal to its weight.
    waits = -jnp.log1p(-key.uniform(input.shape, weights.dtype))
    speeds = jnp.where(weights > 0, weights / waits, -1)
    if num_samples == 1:
        return jnp.argmax(speeds, -1, keepdims=True).astype(jnp.int64)
    return lax.top_k(speeds, num_samples)[1].astype(jnp.int64)


@composite(out=True)
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Draw indices with chances in proportion to the weights in each row."""
    return _multinomial(input, next_key(generator), num_samples, replacement)
