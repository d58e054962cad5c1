"""A checkpoint holds flat storages, and describes each tensor by its strides within one. A storage is a cell."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from facade.core.layouts import Layout
from facade.core.strided import strided
from facade.core.tensor import Tensor, wrap
from facade.core.views import detached, view_of
from facade.runtime import devices, dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.values import HostArray, Shape, from_host
from facade.serialization._errors import CorruptCheckpointError, UnsupportedCheckpointError

MapLocation = DeviceLike | Mapping[str, DeviceLike] | Callable[[Any, str], Any] | None

STORAGE_NAMES = {
    dtypes.bool: "BoolStorage",
    dtypes.uint8: "ByteStorage",
    dtypes.int8: "CharStorage",
    dtypes.int16: "ShortStorage",
    dtypes.int32: "IntStorage",
    dtypes.int64: "LongStorage",
    dtypes.float16: "HalfStorage",
    dtypes.bfloat16: "BFloat16Storage",
    dtypes.float32: "FloatStorage",
    dtypes.float64: "DoubleStorage",
    dtypes.complex64: "ComplexFloatStorage",
    dtypes.complex128: "ComplexDoubleStorage",
}


class StorageType(NamedTuple):
    """What a name such as `torch.FloatStorage` loads as."""

    dtype: dtypes.dtype


class Reference(NamedTuple):
    """How a pickle refers to a storage, whose bytes lie elsewhere in the file."""

    key: str
    dtype: dtypes.dtype
    location: str
    numel: int

    @property
    def nbytes(self) -> int:
        return self.numel * self.dtype.itemsize

    @classmethod
    def parse(cls, saved: Any) -> Reference:
        match saved:
            case ("storage", StorageType(dtypes.dtype() as dtype), str(key), str(location), int(numel), *_):
                if numel >= 0:
                    return cls(key, dtype, location, numel)
        raise CorruptCheckpointError("a reference to a storage is malformed")


class Storage:
    """Loaded bytes, and the device that their tensors go to. `swapped` bytes are in the other byte order."""

    def __init__(self, data: HostArray, dtype: dtypes.dtype, device: devices.device, swapped: bool) -> None:
        self.dtype = dtype
        self.device = device
        self._data = data
        self._swapped = swapped
        self._wholes: dict[dtypes.dtype, Tensor] = {}

    def elements(self, layout: Layout, dtype: dtypes.dtype) -> HostArray:
        """The elements that `layout` selects, as a view."""
        shape, strides, offset = layout
        if len(shape) != len(strides) or not all(type(n) is int and n >= 0 for n in (*shape, *strides, offset)):
            raise CorruptCheckpointError(f"a tensor has the impossible size {shape}, stride {strides}, offset {offset}")
        if 0 in shape:
            return np.empty(shape, dtype._numpy)
        needed = layout.end()
        if needed > (count := self._data.size // dtype.itemsize):
            raise CorruptCheckpointError(
                f"a tensor of size {list(shape)} exceeds its data: it needs {needed} elements, but has {count}"
            )
        if self._swapped:
            self._data, self._swapped = self._data.view(dtype._numpy).byteswap().view(np.uint8), False
        return strided(self._data, layout, dtype._numpy)

    def tensor(self, layout: Layout, dtype: dtypes.dtype) -> Tensor:
        """A tensor that aliases the others made from this storage."""
        array = self.elements(layout, dtype)
        if array.size == 0:
            return self.own(array)
        count = self._data.size // dtype.itemsize
        order = _memory_order(layout, count)
        # The cell takes the shape of a tensor that fills it, so that the usual tensor is not a view at all.
        cell_shape = (count,) if order is None else tuple(layout.shape[dim] for dim in order)
        if dtype not in self._wholes:
            self._wholes[dtype] = self.own(self.elements(Layout((count,), (1,), 0), dtype).reshape(cell_shape))
        tensor = self._wholes[dtype]
        if order is None:
            tensor = tensor.as_strided(*layout)
        else:
            tensor = tensor if tensor.shape == cell_shape else tensor.view(cell_shape)
            tensor = tensor if order == sorted(order) else tensor.permute(np.argsort(order).tolist())
        if (view := view_of(tensor)) is not None:
            view.value = from_host(array, tensor._spec.device)  # Known already, so the recorded view never runs.
        return detached(tensor)

    def own(self, array: HostArray) -> Tensor:
        """A tensor of `array` on this storage's device."""
        return wrap(from_host(array, devices.commitment(self.device)))


def _memory_order(layout: Layout, count: int) -> list[int] | None:
    """The dimensions from outermost to innermost, if the layout uses each of `count` elements exactly once."""
    shape, strides, offset = layout
    if offset or math.prod(shape) != count:
        return None
    if layout.is_contiguous():
        return list(range(len(shape)))
    order = sorted(range(len(shape)), key=lambda dim: -strides[dim])

    def ordered(numbers: Shape) -> Shape:
        return tuple(numbers[dim] for dim in order)

    return order if Layout(ordered(shape), ordered(strides), 0).is_contiguous() else None


class Placement(NamedTuple):
    """What a `map_location` function gets as its storage. It can only be sent to a device."""

    device: DeviceLike

    def to(self, device: DeviceLike) -> Placement:
        return Placement(device)

    def cpu(self) -> Placement:
        return Placement("cpu")

    def cuda(self, device: DeviceLike | None = None) -> Placement:
        return Placement(devices.device("cuda", device) if device is None or isinstance(device, int) else device)


def target_device(location: str, map_location: MapLocation) -> devices.device:
    """The device that `map_location` chooses for data that was saved at `location`."""
    if map_location is None and location == "cpu":
        return devices.best_device()  # That leaves the tensors free, as those from NumPy are.
    if callable(map_location):
        chosen = map_location(Placement(devices.device("cpu")), location)
        target = location if chosen is None else chosen.device
    elif isinstance(map_location, Mapping):
        target = map_location.get(location, location)
    else:
        target = location if map_location is None else map_location
    try:
        return devices.present(target)
    except (RuntimeError, TypeError) as error:
        raise UnsupportedCheckpointError(
            f"cannot load a tensor onto {target}: {error}. Pass map_location='cpu' to load it onto the CPU"
        ) from None
