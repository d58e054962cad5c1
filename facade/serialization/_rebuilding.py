"""What the functions and classes that PyTorch's pickles name stand for here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from facade.core.layouts import Layout
from facade.core.tensor import Tensor
from facade.modules.parameter import Buffer, Parameter
from facade.runtime import dtypes, formats
from facade.serialization._errors import CorruptCheckpointError, UnsupportedCheckpointError
from facade.serialization._storages import STORAGE_NAMES, Storage, StorageType


def _tensor_v3(
    storage: Storage,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    hooks: Any,
    dtype: dtypes.dtype,
    flags: Mapping[str, bool] | None = None,
) -> Tensor:
    if not isinstance(storage, Storage) or not isinstance(dtype, dtypes.dtype):
        raise CorruptCheckpointError("a tensor has no storage or no dtype")
    layout = Layout(tuple(size), tuple(stride), offset)
    if flags and any(flags.values()):
        # PyTorch conjugates and negates some tensors only when they are read.
        array = storage.elements(layout, dtype)
        array = np.conjugate(array) if flags.get("conj") else array
        tensor = storage.own(np.asarray(np.negative(array) if flags.get("neg") else array))
    else:
        tensor = storage.tensor(layout, dtype)
    tensor.requires_grad = requires_grad
    return tensor


def _tensor_v2(
    storage: Storage,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool = False,
    hooks: Any = None,
    flags: Mapping[str, bool] | None = None,
) -> Tensor:
    return _tensor_v3(storage, offset, size, stride, requires_grad, hooks, storage.dtype, flags)


def _with_state(tensor: Tensor, state: Any) -> Tensor:
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    tensor.__dict__.update(attributes or {})
    for name, value in (slots or {}).items():
        setattr(tensor, name, value)
    return tensor


def _parameter(data: Tensor, requires_grad: bool, hooks: Any, state: Any = None) -> Tensor:
    return _with_state(Parameter(data, requires_grad), state)


def _subclass(rebuild: Any, kind: type[Tensor], arguments: tuple[Any, ...], state: Any) -> Tensor:
    if not issubclass(kind, Tensor):
        raise CorruptCheckpointError(f"a tensor's class is given as {kind.__name__}")
    if kind is Tensor and isinstance(state, dict) and state.pop("_is_buffer", False):
        kind = Buffer
    tensor = object.__new__(kind)
    tensor._become(rebuild(*arguments))
    if (restore := getattr(kind, "__setstate__", None)) is None:
        return _with_state(tensor, state)
    restore(tensor, state)
    return tensor


def _layout(name: str) -> formats.layout:
    if name != repr(formats.strided):
        raise UnsupportedCheckpointError(f"the file uses the layout {name}, but facade has only dense tensors")
    return formats.strided


STAND_INS: dict[str, Any] = {
    "torch._utils._rebuild_tensor": _tensor_v2,
    "torch._utils._rebuild_tensor_v2": _tensor_v2,
    "torch._utils._rebuild_tensor_v3": _tensor_v3,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch._tensor._rebuild_from_type_v2": _subclass,
    "torch.serialization._get_layout": _layout,
    "torch.storage.UntypedStorage": StorageType(dtypes.uint8),
    **{
        f"{package}.{name}": StorageType(dtype)
        for dtype, name in STORAGE_NAMES.items()
        for package in ("torch", "torch.cuda")
    },
}
