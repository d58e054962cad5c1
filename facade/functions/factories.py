"""Making tensors from data, and tensors that are filled with one value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.conversion import to_host_array
from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, DType, Number, Scalar, Shape, as_shape
from facade.core.tensor import Tensor, wrap
from facade.functions.copying import cast, clone
from facade.functions.creation import Device, dtype_or_default, factory, finish, imitator, new_shape
from facade.functions.operands import check_fits
from facade.runtime import devices, dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype
from facade.runtime.values import from_host


@composite(at=TOP)
def tensor(
    data: Any,
    *,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested sequences, a NumPy array or a tensor.

    `pin_memory` is only a speed hint, and has no effect.
    """
    if isinstance(data, Tensor):
        return finish(data.detach().to(device=device, dtype=dtype, copy=True), requires_grad)
    array = to_host_array(data, None if dtype is None else dtypes.as_dtype(dtype))
    return finish(wrap(from_host(array, devices.commitment(device))), requires_grad)


@imitator(METHOD)
def new_tensor(self: Tensor, data: Any, *, dtype: dtype, device: Device) -> Tensor:
    """`tensor`, with this tensor's dtype and device."""
    return tensor(data, dtype=dtype, device=device)


@composite(at=TOP)
def as_tensor(data: Any, dtype: dtype | None = None, device: DeviceLike | None = None) -> Tensor:
    """Like `tensor`, but a tensor that already fits is returned as it is, and stays on the tape."""
    return data.to(device=device, dtype=dtype) if isinstance(data, Tensor) else tensor(data, dtype=dtype, device=device)


@composite(at=TOP)
def from_numpy(ndarray: Any) -> Tensor:
    """A tensor with a copy of a NumPy array. Unlike PyTorch's, it shares no memory with the array."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    return wrap(from_host(to_host_array(ndarray)))


@composite(at=TOP)
def frombuffer(buffer: Any, *, dtype: dtype, count: int = -1, offset: int = 0, requires_grad: bool = False) -> Tensor:
    """A vector with a copy of `count` elements of a buffer, from byte `offset`. It shares no memory with the buffer."""
    array = np.frombuffer(buffer, dtypes.as_dtype(dtype)._numpy, count, offset)
    if not array.size:
        raise ValueError(f"frombuffer: there are no elements to read with count={count} and offset={offset}")
    return finish(from_numpy(array), requires_grad)


@composite(at=TOP)
def asarray(
    obj: Any,
    *,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Like `as_tensor`, but it also reads buffers. `copy` demands or forbids a copy; only a tensor can be shared."""
    if isinstance(obj, Tensor):
        result = obj.to(device=device, dtype=dtype, copy=bool(copy))
    elif isinstance(obj, (bytes, bytearray, memoryview)) or hasattr(obj, "buffer_info"):
        result = frombuffer(obj, dtype=dtype_or_default(dtype)).to(device=device)
    else:
        result = tensor(obj, dtype=dtype, device=device)
    if copy is False and result is not obj:
        raise ValueError("asarray: copy=False needs a tensor that already has the right dtype and device")
    return result.detach() if requires_grad is False and result.requires_grad else finish(result, bool(requires_grad))


def _check_device_name(name: DeviceLike | None) -> None:
    if name is not None:
        devices.device(name)


@composite(at=METHOD)
def pin_memory(self: Tensor, device: DeviceLike | None = None) -> Tensor:
    """A copy. Pinning is only a speed hint: XLA stages its own transfers."""
    _check_device_name(device)
    return clone(self)


@composite(at=METHOD)
def is_pinned(self: Tensor, device: DeviceLike | None = None) -> bool:
    """Always false: XLA stages its own transfers."""
    _check_device_name(device)
    return False


@op()
def _constant(size: Shape, value: int, dtype: DType, device: Device) -> Array:
    return jnp.full(size, value, dtype)


@factory()
def zeros(*sizes: Any, size: Sequence[int] | None = None, dtype: dtype | None, device: Device) -> Tensor:
    """A tensor of zeros."""
    return _constant(new_shape(sizes, size), 0, dtype_or_default(dtype), device)


@factory()
def ones(*sizes: Any, size: Sequence[int] | None = None, dtype: dtype | None, device: Device) -> Tensor:
    """A tensor of ones."""
    return _constant(new_shape(sizes, size), 1, dtype_or_default(dtype), device)


@factory()
def empty(*sizes: Any, size: Sequence[int] | None = None, dtype: dtype | None, device: Device) -> Tensor:
    """A tensor that is to be filled later. It holds zeros."""
    return _constant(new_shape(sizes, size), 0, dtype_or_default(dtype), device)


@factory()
def empty_strided(size: Sequence[int], stride: Sequence[int], *, dtype: dtype | None, device: Device) -> Tensor:
    """`empty`, with the given strides."""
    shape, strides = new_shape((size,)), as_shape((stride,))
    if len(shape) != len(strides) or min(strides, default=0) < 0:
        raise RuntimeError(f"empty_strided: size {list(shape)} needs as many strides >= 0, but got {list(strides)}")
    length = 0 if 0 in shape else 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    return _constant((length,), 0, dtype_or_default(dtype), device).as_strided(shape, strides).detach()


@factory()
def empty_permuted(
    size: Sequence[int], physical_layout: Sequence[int], *, dtype: dtype | None, device: Device
) -> Tensor:
    """`empty`, with its dimensions in memory in the order `physical_layout`."""
    shape, order = new_shape((size,)), list(physical_layout)
    if sorted(order) != list(range(len(shape))):
        raise RuntimeError(f"empty_permuted: physical_layout must order {len(shape)} dimensions, but got {order}")
    stored = _constant(tuple(shape[axis] for axis in order), 0, dtype_or_default(dtype), device)
    return stored.permute([order.index(axis) for axis in range(len(shape))]).detach()


@op(differentiable=False)
def _full(size: Shape, value: Scalar, dtype: DType, device: Device) -> Array:
    return jnp.broadcast_to(cast(value, dtype), size)


def _filled(shape: Shape, value: Any, dtype: dtype | None, device: Device) -> Tensor:
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Tensor):
        kind = (bool, int, float, complex)[value.dtype._kind]
        return _full(shape, value, dtype or dtypes.of_python(kind), device)
    for kind in (bool, int, float, complex):
        if isinstance(value, kind):
            dtype = dtype or dtypes.of_python(kind)
            check_fits("full", value, dtype)
            return _full(shape, value, dtype, device)
    raise TypeError(f"full: the value must be a number, not {type(value).__name__}")


@factory()
def full(size: Sequence[int], fill_value: Tensor | Number, *, dtype: dtype | None, device: Device) -> Tensor:
    """A tensor with every element equal to `fill_value`, whose kind decides the dtype."""
    return _filled(new_shape((size,)), fill_value, dtype, device)


@factory()
def scalar_tensor(s: Tensor | Number, *, dtype: dtype | None, device: Device) -> Tensor:
    """A number as a 0-dim tensor, of the default float type unless `dtype` is given."""
    return _filled((), s, dtype_or_default(dtype), device)


@op()
def _eye(size: Shape, dtype: DType, device: Device) -> Array:
    return jnp.eye(size[0], size[1], dtype=dtype)


@factory()
def eye(n: int, m: int | None = None, *, dtype: dtype | None, device: Device) -> Tensor:
    """A matrix of `n` rows and `m` columns, with ones on its diagonal and zeros elsewhere."""
    return _eye(new_shape((n, n if m is None else m)), dtype_or_default(dtype), device)


@imitator()
def zeros_like(input: Tensor, *, dtype: dtype, device: Device) -> Tensor:
    """Zeros with the shape, dtype and device of `input`."""
    return _constant(input._spec.shape, 0, dtype, device)


@imitator()
def ones_like(input: Tensor, *, dtype: dtype, device: Device) -> Tensor:
    """Ones with the shape, dtype and device of `input`."""
    return _constant(input._spec.shape, 1, dtype, device)


@imitator()
def empty_like(input: Tensor, *, dtype: dtype, device: Device) -> Tensor:
    """`empty`, with the shape, dtype and device of `input`."""
    return _constant(input._spec.shape, 0, dtype, device)


@imitator()
def full_like(input: Tensor, fill_value: Tensor | Number, *, dtype: dtype, device: Device) -> Tensor:
    """`full`, with the shape, dtype and device of `input`."""
    return _filled(input._spec.shape, fill_value, dtype, device)


@imitator(METHOD)
def new_zeros(self: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtype, device: Device) -> Tensor:
    """`zeros`, with this tensor's dtype and device."""
    return _constant(new_shape(sizes, size), 0, dtype, device)


@imitator(METHOD)
def new_ones(self: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtype, device: Device) -> Tensor:
    """`ones`, with this tensor's dtype and device."""
    return _constant(new_shape(sizes, size), 1, dtype, device)


@imitator(METHOD)
def new_empty(self: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtype, device: Device) -> Tensor:
    """`empty`, with this tensor's dtype and device."""
    return _constant(new_shape(sizes, size), 0, dtype, device)


@imitator(METHOD)
def new_empty_strided(
    self: Tensor, size: Sequence[int], stride: Sequence[int], *, dtype: dtype, device: Device
) -> Tensor:
    """`empty_strided`, with this tensor's dtype and device."""
    return empty_strided(size, stride, dtype=dtype, device=device)


@imitator(METHOD)
def new_full(self: Tensor, size: Sequence[int], fill_value: Tensor | Number, *, dtype: dtype, device: Device) -> Tensor:
    """`full`, with this tensor's dtype and device."""
    return _filled(new_shape((size,)), fill_value, dtype, device)
