"""Changing a tensor's dtype or device."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from facade.core.anticipation import before_reading
from facade.core.declare import METHOD, composite, op, publish
from facade.core.kernels import Array, DType
from facade.core.leaves import edge_of
from facade.core.modes import mode
from facade.core.nodes import Node
from facade.core.tensor import Tensor, wrap
from facade.functions.copying import cast, clone
from facade.runtime import allocator, devices, dtypes, xla
from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.cuts import buffer_of
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype
from facade.runtime.formats import check_memory_format, memory_format
from facade.runtime.host_types import HOST_ELEMENTS
from facade.runtime.pending import current
from facade.runtime.recording import record
from facade.runtime.tiers import Cause
from facade.runtime.values import HostArray, Spec, Value, concrete, spec_of


@op(linear=True, node="ToCopyBackward0")
def _to(input: Array, dtype: DType) -> Array:
    return cast(input, dtype)


_NAMES = (str, devices.device)


class ToDeviceBackward(Node):
    """Sends a gradient back to the device that its tensor came from."""

    def __init__(self, source: Tensor) -> None:
        self._link([edge_of(source)], 1)
        self._device = source._spec.device

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        return [_moved(grads[0], self._device)]


@lru_cache(maxsize=1024)
def _arrival(spec: Spec, place: devices.device | None) -> Call:
    return Call("to", lambda array: [array], [spec], (), place)


def _value_at(value: Value, place: devices.device | None, is_a_read: bool = False) -> Value:
    """A move within one program's reach is recorded. Any other is a transfer, which runs pending work first."""
    unsettled = value.recorder is not None or current.recorder.symbolic
    if not (unsettled and devices.can_fuse(value.spec.device, place)):
        buffer = buffer_of(value, current.recorder, before_reading(value) if is_a_read else Cause.READ)
        spec = spec_of(value.spec.shape, value.spec.dtype, place)
        if isinstance(buffer, np.ndarray):
            return concrete(_sent(buffer, place), spec)
        if not isinstance(place, devices.Mesh):  # There, only the program that uses the value knows how to split it.
            with jax.enable_x64(True):
                return concrete(jax.device_put(buffer, devices.to_jax(place), may_alias=False), spec)
    moved: Value = record(_arrival(value.spec, place), [value])
    return moved


def _sent(array: HostArray, place: devices.device | None) -> Any:
    """A large array sets off for an accelerator at once, and travels while the step is being recorded."""
    if array.size <= HOST_ELEMENTS or devices.is_host(place) or isinstance(place, devices.Mesh):
        return array
    allocator.keep_for_batches(array.nbytes)
    return xla.uploaded(array, place) if devices.xla_is_usable() else array


def _moved(input: Tensor, place: devices.device | None, by_the_user: bool = False) -> Tensor:
    taped = mode.taping and input.requires_grad
    result = wrap(_value_at(input._value(), place, is_a_read=by_the_user and not taped and devices.is_host(place)))
    if taped:
        result._edge, result._requires_grad = (ToDeviceBackward(input), 0), True
    return result


def _emptied(input: Tensor) -> Tensor:
    failure = Failure(NotImplementedError, "a tensor on the meta device has no data")
    failure.reported = True  # So that reading it does not pass for the report of some other failure.
    result = wrap(concrete(failure, spec_of(input._spec.shape, input.dtype, devices.META)))
    result._requires_grad = mode.taping and input.requires_grad
    return result


def _at(input: Tensor, name: DeviceLike) -> Tensor:
    if str(name) == "meta":
        return _emptied(input)
    place, now, best = devices.commitment(name), input._spec.device, devices.best_device()
    if now == place or (place is None and now == best):
        return input
    if now is not None or place != best or best.type != "cpu":
        return _moved(input, place, by_the_user=True)
    # PyTorch gives this very tensor, so it is tied to the CPU where it is, along with its aliases.
    if not current.recorder.symbolic:
        if input._cell.value.spec.device is None:
            input._cell.value = _value_at(input._cell.value, place)
        if input._view is not None:
            input._view.refresh(input)
    return input


def parse_target(
    arguments: Sequence[Any], device: Any, dtype: Any
) -> tuple[DeviceLike | None, dtype | None, list[Any]]:
    """Read the arguments of `to`: a tensor to imitate, or a device, a dtype or both. Also gives what follows them."""
    rest = list(arguments)
    if rest and isinstance(rest[0], Tensor):
        if device is not None or dtype is not None:
            raise TypeError("to() takes either a tensor to imitate, or a device and a dtype, but got both")
        return rest[0].device, rest[0].dtype, rest[1:]
    if rest and device is None and (rest[0] is None or isinstance(rest[0], DeviceLike)):
        device = rest.pop(0)
    if rest and dtype is None and not isinstance(rest[0], builtins.bool):
        dtype = rest.pop(0)
    if len(rest) > 2 or not all(isinstance(flag, builtins.bool) for flag in rest):
        raise TypeError(
            f"to() takes a device, a dtype or a tensor, and then non_blocking and copy, but got {arguments}"
        )
    return device, None if dtype is None else dtypes.as_dtype(dtype), rest


@composite(at=METHOD)
def to(
    self: Tensor,
    *target: Any,
    device: DeviceLike | None = None,
    dtype: dtype | None = None,
    non_blocking: builtins.bool = False,
    copy: builtins.bool = False,
    memory_format: memory_format | None = None,
) -> Tensor:
    """Convert to a dtype, a device or both. Gives this very tensor if it already fits and `copy` is false.

    `non_blocking` and `memory_format` are only hints.
    """
    if len(target) == 1 and type(target[0]) in _NAMES and device is dtype is memory_format is None and not copy:
        return _at(self, target[0])  # Most loops do this to every batch.
    check_memory_format(memory_format)
    device, dtype, flags = parse_target(target, device, dtype)
    result = self if dtype is None or dtype is self.dtype else _to(self, dtype)
    if device is not None:
        result = _at(result, device)
    return clone(self) if result is self and (copy or flags[1:] == [True]) else result


@composite(at=METHOD)
def cpu(self: Tensor, memory_format: memory_format | None = None) -> Tensor:
    """This tensor on the CPU. `memory_format` is only a hint."""
    return to(self, "cpu", memory_format=memory_format)


@composite(at=METHOD)
def cuda(
    self: Tensor,
    device: DeviceLike | None = None,
    non_blocking: builtins.bool = False,
    memory_format: memory_format | None = None,
) -> Tensor:
    """This tensor on a GPU. `non_blocking` and `memory_format` are only hints."""
    place = (
        devices.device("cuda", device) if device is None or isinstance(device, builtins.int) else devices.device(device)
    )
    if place.type != "cuda":
        raise RuntimeError(f"cuda() needs a cuda device, not {place}")
    return to(self, place, memory_format=memory_format)


@composite(at=METHOD)
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """This tensor with the dtype and device of `other`."""
    return to(self, other)


def _converter(target: dtype) -> Callable[..., Tensor]:
    def convert(self: Tensor, memory_format: memory_format | None = None) -> Tensor:
        return to(self, dtype=target, memory_format=memory_format)

    convert.__doc__ = f"This tensor as {target._name}."
    return convert


_SHORT_NAMES = {
    "bool": dtypes.bool,
    "byte": dtypes.uint8,
    "char": dtypes.int8,
    "short": dtypes.int16,
    "int": dtypes.int32,
    "long": dtypes.int64,
    "half": dtypes.float16,
    "bfloat16": dtypes.bfloat16,
    "float": dtypes.float32,
    "double": dtypes.float64,
    "cfloat": dtypes.complex64,
    "cdouble": dtypes.complex128,
}
for _name, _dtype in _SHORT_NAMES.items():
    publish(_converter(_dtype), _name, METHOD)
