"""`FloatTensor` and its relatives, which name a dtype and a kind of device together."""

from __future__ import annotations

from typing import Any

from facade.core.declare import METHOD, TOP, composite, publish
from facade.core.tensor import Tensor, legacy_value, wrap
from facade.functions.settings import set_default_dtype
from facade.runtime import devices, dtypes, formats
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype

_PREFIXES = {
    dtypes.bool: "Bool",
    dtypes.uint8: "Byte",
    dtypes.int8: "Char",
    dtypes.int16: "Short",
    dtypes.int32: "Int",
    dtypes.int64: "Long",
    dtypes.float16: "Half",
    dtypes.bfloat16: "BFloat16",
    dtypes.float32: "Float",
    dtypes.float64: "Double",
}
# These appear in `Tensor.type()`, but have no class.
_OTHER_PREFIXES = {
    dtypes.complex64: "ComplexFloat",
    dtypes.complex128: "ComplexDouble",
    dtypes.uint16: "UInt16",
    dtypes.uint32: "UInt32",
    dtypes.uint64: "UInt64",
}


def _type_name(dtype: dtype, is_cuda: bool) -> str:
    return f"torch.{'cuda.' * is_cuda}{_PREFIXES.get(dtype) or _OTHER_PREFIXES[dtype]}Tensor"


def _construct(arguments: tuple[Any, ...], dtype: dtype, device: DeviceLike | None) -> Tensor:
    if len(arguments) == 1 and isinstance(source := arguments[0], Tensor):
        if source.dtype is not dtype:
            raise TypeError(f"expected a tensor of {dtype}, but got {source.dtype}; use to() to convert it")
        return source.view(source.shape).to(device=device)
    return wrap(legacy_value(arguments, dtype, device))


class TensorType(type):
    """The class of `FloatTensor` and its relatives. Calling one makes a plain Tensor, from sizes or from data.

    Those without `cuda` in their name leave a tensor free to follow its operands, as factories do.
    """

    dtype: dtype
    is_cuda: bool
    is_sparse = False
    layout = formats.strided

    def __call__(cls, *data: Any, size: Any = None, device: DeviceLike | None = None) -> Tensor:
        if device is not None and (devices.device(device).type == "cuda") != cls.is_cuda:
            raise RuntimeError(f"{cls.__name__} cannot be on {device}; use facade.tensor(data, device=...) instead")
        data = data if size is None else (*data, *size)
        return _construct(data, cls.dtype, "cuda" if device is None and cls.is_cuda else device)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype and cls._suits_device_of(instance)

    def _suits_device_of(cls, tensor: Tensor) -> bool:
        return tensor.device.type == "cuda" if cls.is_cuda else (tensor._spec.device or _CPU).type != "cuda"

    def __repr__(cls) -> str:
        return f"<class '{_type_name(cls.dtype, cls.is_cuda)}'>"


def _family(module: str, is_cuda: bool) -> dict[str, TensorType]:
    shared = {"__module__": module, "is_cuda": is_cuda}
    return {
        f"{prefix}Tensor": TensorType(
            f"{prefix}Tensor", (), {**shared, "dtype": dtype, "__doc__": f"Makes {dtype._name} tensors."}
        )
        for dtype, prefix in _PREFIXES.items()
    }


_CPU = devices.device("cpu")
_CPU_TYPES = _family("facade", is_cuda=False)
CUDA_TYPES = _family("facade.cuda", is_cuda=True)
for _name, _kind in _CPU_TYPES.items():
    publish(_kind, _name, TOP, __name__)


def _resolve(given: Any) -> TensorType:
    if isinstance(given, TensorType):
        return given
    if given is Tensor or given == "torch.Tensor":
        given = _type_name(dtypes.get_default_dtype(), False)
    if not isinstance(given, str):
        raise TypeError(f"expected a dtype, a tensor type such as facade.FloatTensor or its name, not {given!r}")
    module, _, name = given.replace("facade.", "torch.").rpartition(".")
    found = {"torch": _CPU_TYPES, "torch.cuda": CUDA_TYPES}.get(module, {}).get(name)
    if found is None:
        raise ValueError(f"invalid type: {given!r}; expected a name such as 'torch.FloatTensor'")
    return found


@composite(at=METHOD, name="type")
def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of this tensor's type. Given a dtype, a tensor type or a type's name, the tensor converted to it."""
    own = _type_name(self.dtype, self.device.type == "cuda")
    if dtype is None or dtype == own:
        return own if dtype is None else self
    if isinstance(dtype, dtypes.dtype):
        return self.to(dtype)
    kind = _resolve(dtype)
    device = None if kind._suits_device_of(self) else "cuda" if kind.is_cuda else "cpu"
    return self.to(device=device, dtype=kind.dtype)


@composite(at=METHOD)
def new(self: Tensor, *data: Any, size: Any = None, device: DeviceLike | None = None) -> Tensor:
    """A tensor with this one's dtype and device, from sizes or from data. Prefer `new_empty` or `new_tensor`."""
    data = data if size is None else (*data, *size)
    return _construct(data, self.dtype, self._spec.device if device is None else device)


@composite(at=TOP)
def set_default_tensor_type(t: Any) -> None:
    """Set the default dtype and device together. Prefer `set_default_dtype` and `set_default_device`."""
    kind = _resolve(t)
    device = devices.present("cuda") if kind.is_cuda else None
    set_default_dtype(kind.dtype)
    devices.set_default_device(device)


@composite(at=TOP)
def typename(obj: Any) -> str:
    """The full name of an object's type, or of a class or function itself."""
    if isinstance(obj, Tensor):
        return str(_type(obj))
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    module = getattr(named, "__module__", None)
    return named.__qualname__ if module in (None, "builtins") else f"{module}.{named.__qualname__}"
