"""Writes the pickle that PyTorch would write, with each tensor's data set aside as a storage."""

from __future__ import annotations

import pickle
from collections import OrderedDict
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from facade.core.declare import result_types
from facade.core.layouts import contiguous_layout
from facade.core.strided import layout_in_cell
from facade.core.tensor import Tensor
from facade.modules.parameter import Buffer, Parameter, is_lazy
from facade.runtime import devices, formats
from facade.runtime.recording import read
from facade.runtime.values import HostArray, Size, Value
from facade.serialization._names import torch_path
from facade.serialization._storages import STORAGE_NAMES


class Foreign:
    """A name in PyTorch. It is written into the pickle, but never imported."""

    def __init__(self, module: str, name: str) -> None:
        self.path = (module, name)

    def __call__(self) -> None:
        """Pickle insists that what rebuilds an object is callable."""


_TENSOR_V2 = Foreign("torch._utils", "_rebuild_tensor_v2")
_TENSOR_V3 = Foreign("torch._utils", "_rebuild_tensor_v3")
_PARAMETER = Foreign("torch._utils", "_rebuild_parameter")
_PARAMETER_WITH_STATE = Foreign("torch._utils", "_rebuild_parameter_with_state")
_SUBCLASS = Foreign("torch._tensor", "_rebuild_from_type_v2")
_LAYOUT = Foreign("torch.serialization", "_get_layout")
_UNTYPED_STORAGE = Foreign("torch.storage", "UntypedStorage")
_STORAGE_TYPES = {dtype: Foreign("torch", name) for dtype, name in STORAGE_NAMES.items()}


def _no_hooks() -> OrderedDict[int, Any]:
    """The format has a place for backward hooks, which is always empty."""
    return OrderedDict()


class Stored(NamedTuple):
    """A storage that is still to be written."""

    key: str
    value: Value

    @property
    def numel(self) -> int:
        """As the file counts it: in bytes, for a dtype that has no storage class."""
        spec = self.value.spec
        return spec.numel if spec.dtype in STORAGE_NAMES else spec.numel * spec.dtype.itemsize

    def contents(self) -> HostArray:
        """The bytes in row-major order."""
        return np.ascontiguousarray(read(self.value)).reshape(-1).view(np.uint8)


# Only the pickler that is written in Python can be made to write a name without importing it.
class CheckpointPickler(pickle._Pickler):
    legacy = False
    storages: dict[object, Stored]
    proto: int
    write: Any

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is not Stored:
            return None
        spec = obj.value.spec
        # A tensor that is free or on a mesh must load anywhere.
        location = "cpu" if spec.device is None or isinstance(spec.device, devices.Mesh) else str(spec.device)
        saved = ("storage", _STORAGE_TYPES.get(spec.dtype, _UNTYPED_STORAGE), obj.key, location, obj.numel)
        return (*saved, None) if self.legacy else saved

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            customised = type(obj).__reduce_ex__ not in (Tensor.__reduce_ex__, Parameter.__reduce_ex__)
            return NotImplemented if customised else self._reduce_tensor(obj)
        if isinstance(obj, Foreign):
            return obj.path[1]
        if isinstance(obj, (type, FunctionType)):
            return obj.__name__ if torch_path(obj, obj.__name__) else NotImplemented
        if isinstance(obj, Size):
            return Size, (tuple(obj),)
        if isinstance(obj, devices.device):
            return devices.device, (str(obj),)
        if obj is formats.strided:
            return _LAYOUT, (repr(obj),)
        if isinstance(obj, tuple) and result_types.get(type(obj).__name__) is type(obj):
            return Foreign("torch.return_types", type(obj).__name__), (tuple(obj), {})
        return NotImplemented

    def save_global(self, obj: Any, name: str | None = None) -> None:
        path = obj.path if isinstance(obj, Foreign) else name and torch_path(obj, name)
        if not path:
            return super().save_global(obj, name)  # type: ignore[misc]
        self.write(pickle.GLOBAL + "{}\n{}\n".format(*path).encode())
        self.memoize(obj)  # type: ignore[attr-defined]

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        if is_lazy(tensor):
            return type(tensor), (tensor.requires_grad,)
        own_state = type(tensor).__getstate__ is not object.__getstate__
        state = tensor.__getstate__() if own_state else tensor.__dict__
        if isinstance(tensor, Parameter):
            arguments = (tensor.detach(), tensor.requires_grad, _no_hooks())
            return (_PARAMETER_WITH_STATE, (*arguments, state)) if state else (_PARAMETER, arguments)
        rebuild, description = self._describe(tensor)
        if type(tensor) is Buffer:  # In PyTorch, a buffer is a plain tensor with a mark.
            return _SUBCLASS, (rebuild, Tensor, description, {**tensor.__dict__, "_is_buffer": True})
        if type(tensor) is Tensor and not state:
            return rebuild, description
        return _SUBCLASS, (rebuild, type(tensor), description, state)

    def _describe(self, tensor: Tensor) -> tuple[Foreign, tuple[Any, ...]]:
        owner: object = tensor._cell
        value, layout = tensor._cell.value, layout_in_cell(tensor)
        if layout is None:  # A storage cannot describe this view, so it is saved as a copy.
            owner = value = tensor._value()
            layout = contiguous_layout(value.spec.shape)
        stored = self.storages.setdefault(owner, Stored(str(len(self.storages)), value))
        description = (stored, layout.offset, layout.shape, layout.strides, tensor.requires_grad, _no_hooks())
        return (
            (_TENSOR_V2, description) if tensor.dtype in STORAGE_NAMES else (_TENSOR_V3, (*description, tensor.dtype))
        )


def pickle_into(file: Any, obj: object, pickle_module: Any, protocol: int, legacy: bool) -> list[Stored]:
    """Write `obj` without its tensors' data, and return the storages that it refers to."""
    kind: type[Any] = CheckpointPickler
    if pickle_module is not pickle:
        if not issubclass(pickle_module.Pickler, pickle._Pickler):
            raise ValueError(f"pickle_module must have a pure-Python Pickler, as dill does, but got {pickle_module}")
        kind = type("Pickler", (CheckpointPickler, pickle_module.Pickler), {})
    pickler = kind(file, protocol)
    pickler.legacy, pickler.storages = legacy, {}
    pickler.dump(obj)
    return list(pickler.storages.values())
