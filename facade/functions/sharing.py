"""Handing arrays to and from JAX and other libraries. Only JAX's arrays are immutable, so only they are not copied."""

from __future__ import annotations

import ctypes
from typing import Any

import jax as _jax
import jax.numpy as jnp
import numpy as np

from facade.core.declare import METHOD, TOP, composite
from facade.core.tensor import Tensor, wrap
from facade.runtime import cuts, devices, dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.pending import current
from facade.runtime.tiers import Cause
from facade.runtime.values import Value, concrete, spec_of


def shared_array(value: Value) -> Any:
    """The value's own buffer as a JAX array, which is from now on never donated."""
    buffer = cuts.buffer_of(value, current.recorder, Cause.READ)
    # A buffer stays where the program that made it ran, which may not be its value's device.
    place, target = value.spec.device, devices.to_jax(value.spec.device)
    if isinstance(buffer, np.ndarray) or not (isinstance(place, devices.Mesh) or buffer.device == target):
        with _jax.enable_x64(True), _jax.ensure_compile_time_eval():
            buffer = value.buffer = _jax.device_put(buffer, target, may_alias=False)
    cuts.share(buffer)
    return buffer


@composite(at=METHOD)
def jax(self: Tensor) -> Any:
    """The contents as a JAX array, without a copy. Later writes to this tensor do not change it."""
    return shared_array(self._value())


@composite(at=TOP)
def from_jax(array: Any) -> Tensor:
    """A tensor with the contents of a JAX array, without a copy. Writes to the tensor do not change the array."""
    if isinstance(array, _jax.core.Tracer):
        raise TypeError("from_jax got a tracer; to use facade under jax.jit, grad or vmap, wrap the function in as_jax")
    if not isinstance(array, _jax.Array):
        raise TypeError(f"from_jax takes a jax.Array, not {type(array).__name__}")
    if jnp.issubdtype(array.dtype, _jax.dtypes.prng_key):
        raise TypeError("from_jax: a tensor cannot hold a random key; pass jax.random.key_data(key)")
    if len(array.devices()) > 1:
        raise ValueError("from_jax takes an array that is on one device; move it there with jax.device_put")
    if array.weak_type:
        with _jax.enable_x64(True):
            array = _jax.lax.convert_element_type(array, array.dtype)
    place = devices.from_jax(array.device) if array.committed and not devices.has_one_device() else None
    cuts.share(array)
    return wrap(concrete(array, spec_of(array.shape, dtypes.from_numpy(array.dtype), place)))


@composite(at=METHOD)
def __dlpack__(
    self: Tensor, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None
) -> Any:
    if self.requires_grad:
        raise BufferError("a tensor that requires gradients cannot be exported; use tensor.detach()")
    if copy is False:
        raise BufferError("a tensor is exported as a copy, because the receiver could write to it")
    with _jax.enable_x64(True):
        duplicate: Any = jnp.array(shared_array(self._value()), copy=True)
        return duplicate.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)


@composite(at=METHOD)
def __dlpack_device__(self: Tensor) -> Any:
    return shared_array(self._value()).__dlpack_device__()


@composite(at=TOP)
def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule that holds a copy of the contents."""
    return __dlpack__(tensor.detach())


# For each name of an unused capsule, how many bytes into its contents DLPack puts the device's type and index.
_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _CapsuleHolder:
    """NumPy and JAX take no bare capsule. They must be told truly where it is, or a GPU reads a CPU's address."""

    def __init__(self, capsule: Any) -> None:
        if (name := _name_of(capsule)) not in _DEVICE_OFFSETS:
            raise RuntimeError(f"from_dlpack: a capsule can be used only once, and this one is named {name!r}")
        self._capsule = capsule
        self._device = tuple((ctypes.c_int32 * 2).from_address(_address_of(capsule, name) + _DEVICE_OFFSETS[name]))

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> Any:
        return self._device


def _copied_to_jax(source: Any) -> Any:
    if type(source).__name__ == "PyCapsule":
        source = _CapsuleHolder(source)
    elif not hasattr(source, "__dlpack__"):
        raise TypeError(f"from_dlpack takes a capsule or an array that has __dlpack__, not {type(source).__name__}")
    with _jax.enable_x64(True):
        try:  # NumPy takes any strides, but only the CPU and not bfloat16.
            return _jax.device_put(np.array(np.from_dlpack(source)))
        except (BufferError, RuntimeError):
            return jnp.array(jnp.from_dlpack(source), copy=True).block_until_ready()


@composite(at=TOP)
def from_dlpack(ext_tensor: Any, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A tensor from any library's array, or from a capsule. It is a copy, unless the array is JAX's or a tensor."""
    if isinstance(ext_tensor, Tensor):
        return ext_tensor.detach().to(device=device, copy=bool(copy))
    if copy is False:
        raise ValueError(
            "from_dlpack: copy=False is not possible, because a tensor shares no writes with other libraries"
        )
    return from_jax(ext_tensor if isinstance(ext_tensor, _jax.Array) else _copied_to_jax(ext_tensor)).to(device=device)
