"""Safetensors files, through the `safetensors` library. The functions are those of `safetensors.torch`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from facade.core.strided import host_array
from facade.core.tensor import Tensor, wrap
from facade.runtime import devices
from facade.runtime.devices import DeviceLike
from facade.runtime.values import HostArray, from_host
from facade.serialization._errors import CorruptCheckpointError
from facade.serialization._files import Path, replacing

__all__ = ["load", "load_file", "save", "save_file"]


def _library() -> Any:
    try:
        import safetensors.numpy
    except ImportError as error:
        raise ImportError("safetensors files need another package: pip install safetensors") from error
    return safetensors


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, HostArray]:
    if not isinstance(tensors, Mapping):
        raise ValueError(f"a safetensors file holds a dict of tensors, not a {type(tensors).__name__}")
    for name, tensor in tensors.items():
        if not isinstance(name, str) or not isinstance(tensor, Tensor):
            raise ValueError(f"a safetensors file maps strings to tensors, but {name!r} is a {type(tensor).__name__}")
    return {name: np.asarray(host_array(tensor), order="C") for name, tensor in tensors.items()}


def save_file(tensors: Mapping[str, Tensor], filename: Path, metadata: dict[str, str] | None = None) -> None:
    """Write a dict of tensors, atomically. Tensors that share data are each written in full."""
    library, arrays = _library(), _arrays(tensors)
    with replacing(filename) as draft:
        library.numpy.save_file(arrays, draft, metadata)


def save(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """What `save_file` would write."""
    return bytes(_library().numpy.save(_arrays(tensors), metadata))


def load_file(filename: Path, device: DeviceLike = "cpu") -> dict[str, Tensor]:
    """Read a dict of tensors."""
    library, place = _library(), devices.commitment(device)
    try:
        with library.safe_open(filename, framework="numpy") as file:
            return {name: wrap(from_host(file.get_tensor(name), place)) for name in file.offset_keys()}
    except library.SafetensorError as error:
        raise CorruptCheckpointError(f"the safetensors data is truncated or corrupt ({error})") from None


def load(data: bytes) -> dict[str, Tensor]:
    """Read what `save` returned."""
    # The library reads bfloat16 into NumPy only from a file.
    with tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, "tensors"), "wb") as file:
            file.write(data)
        return load_file(path)
