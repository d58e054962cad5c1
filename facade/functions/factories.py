"""Making new tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.conversion import to_host_array
from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, DType, Number, Scalar, Shape, as_shape
from facade.core.tensor import Tensor, wrap
from facade.functions.copying import cast
from facade.runtime import devices, dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype
from facade.runtime.values import from_host


def finish(tensor: Tensor, requires_grad: bool) -> Tensor:
    """The last step of every factory."""
    if requires_grad:
        tensor.requires_grad = True
    return tensor


def new_shape(sizes: Any, size: Sequence[int] | None = None) -> Shape:
    """A new tensor's shape, from `*sizes` or from the keyword `size`."""
    if not sizes and size is None:
        raise TypeError("a size is needed, such as (2, 3), or () for a single number")
    shape = as_shape(sizes if size is None else (*sizes, size))
    if min(shape, default=0) < 0:
        raise RuntimeError(f"a tensor cannot have a negative size: {list(shape)}")
    return shape


def dtype_or_default(given: Any) -> dtype:
    return dtypes.get_default_dtype() if given is None else dtypes.as_dtype(given)


def like(input: Tensor, dtype: dtype | None, device: DeviceLike | None) -> dict[str, Any]:
    """The `dtype` and `device` arguments that imitate `input` where they are not given."""
    if not isinstance(input, Tensor):
        raise TypeError(f"expected a Tensor to imitate, not {type(input).__name__}")
    return {
        "dtype": input.dtype if dtype is None else dtype,
        "device": input._spec.device if device is None else device,
    }


@composite(at=TOP)
def tensor(
    data: Any, *, dtype: dtype | None = None, device: DeviceLike | None = None, requires_grad: bool = False
) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested sequences, a NumPy array or a tensor."""
    if isinstance(data, Tensor):
        return finish(data.detach().to(device=device, dtype=dtype, copy=True), requires_grad)
    array = to_host_array(data, None if dtype is None else dtypes.as_dtype(dtype))
    return finish(wrap(from_host(array, devices.commitment(device))), requires_grad)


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


@op()
def _constant(size: Shape, value: int, dtype: DType, device: devices.device | None) -> Array:
    return jnp.full(size, value, dtype)


@composite(at=TOP, out=True, aliases=["empty"])
def zeros(
    *sizes: Any,
    size: Sequence[int] | None = None,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of zeros. `empty` gives zeros too."""
    return finish(
        _constant(new_shape(sizes, size), 0, dtype_or_default(dtype), devices.commitment(device)), requires_grad
    )


@composite(at=TOP, out=True)
def ones(
    *sizes: Any,
    size: Sequence[int] | None = None,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of ones."""
    return finish(
        _constant(new_shape(sizes, size), 1, dtype_or_default(dtype), devices.commitment(device)), requires_grad
    )


@op(differentiable=False)
def _full(size: Shape, value: Scalar, dtype: DType, device: devices.device | None) -> Array:
    return jnp.broadcast_to(cast(value, dtype), size)


@composite(at=TOP, out=True)
def full(
    size: Sequence[int],
    fill_value: Tensor | Number,
    *,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with every element equal to `fill_value`, whose kind decides the dtype."""
    if dtype is None:
        dtype = dtypes.of_python(type(fill_value if type(fill_value) is bool else np.asarray(fill_value).item()))
    return finish(
        _full(new_shape((size,)), fill_value, dtypes.as_dtype(dtype), devices.commitment(device)), requires_grad
    )


@composite(at=TOP, aliases=["empty_like"])
def zeros_like(
    input: Tensor, *, dtype: dtype | None = None, device: DeviceLike | None = None, requires_grad: bool = False
) -> Tensor:
    """Zeros with the shape, dtype and device of `input`."""
    return zeros(**like(input, dtype, device), size=input._spec.shape, requires_grad=requires_grad)


@composite(at=TOP)
def ones_like(
    input: Tensor, *, dtype: dtype | None = None, device: DeviceLike | None = None, requires_grad: bool = False
) -> Tensor:
    """Ones with the shape, dtype and device of `input`."""
    return ones(**like(input, dtype, device), size=input._spec.shape, requires_grad=requires_grad)


@composite(at=METHOD)
def new_full(
    self: Tensor,
    size: Sequence[int],
    fill_value: Tensor | Number,
    *,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`full`, with this tensor's dtype and device."""
    return full(size, fill_value, **like(self, dtype, device), requires_grad=requires_grad)


@composite(at=TOP, out=True)
def arange(
    start: Any = None,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Numbers from `start` up to but not including `end`, `step` apart. A single argument is `end`."""
    given = (0, start, step) if end is None else (start or 0, end, step)
    start, end, step = bounds = [n.item() if isinstance(n, (Tensor, np.generic)) else n for n in given]
    if not all(isinstance(bound, (int, float)) for bound in bounds):
        raise TypeError(f"arange: start, end and step must be real numbers, but got {bounds}")
    if step == 0 or not all(map(math.isfinite, bounds)) or (end - start) * step < 0:
        raise RuntimeError(f"arange: cannot go from {start} to {end} in steps of {step}")
    whole = all(isinstance(bound, int) for bound in bounds)
    dtype = dtypes.int64 if dtype is None and whole else dtype_or_default(dtype)
    if dtype is dtypes.bool or dtype.is_complex:
        raise NotImplementedError(f"arange: not implemented for {dtype}")
    count = len(range(start, end, step)) if whole else math.ceil((end - start) / step)
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    # On the host, so that float32 results are rounded from float64 without putting that type in the program.
    array = (start + step * np.arange(count)).astype(dtype._numpy)
    return finish(wrap(from_host(array, devices.commitment(device))), requires_grad)
