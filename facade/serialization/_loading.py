"""`facade.load`."""

from __future__ import annotations

import pickle
from functools import partial
from typing import IO, Any

from facade.serialization import _legacy_format, _zip_format, safetensors
from facade.serialization._errors import CorruptCheckpointError
from facade.serialization._files import FileLike, is_path, opened
from facade.serialization._storages import MapLocation, target_device
from facade.serialization._unpickling import RestrictedUnpickler, trusting_unpickler, unpickle

_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    b"<": "it is a web page, so its download probably failed",
    b"\x1f\x8b": "it is compressed; open it with gzip.open() first",
    b"\x80": "it is a plain pickle, or its header is truncated or corrupt",
}


def load(
    f: FileLike,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `facade.save` or `torch.save` wrote, or a safetensors file.

    map_location: a device, a dict from saved devices to new ones, or a function of a storage and its saved device.
    weights_only: allow only tensors, plain containers and `safe_globals`. False lets the file run any code.
    mmap: only a hint. The data is always read, so a later change to the file cannot reach a tensor.
    """
    if weights_only and pickle_module is not None:
        raise RuntimeError("load: pickle_module cannot be combined with weights_only=True")
    restricted = pickle_module is None if weights_only is None else weights_only
    kind = RestrictedUnpickler if restricted else trusting_unpickler(pickle_module or pickle)
    read_object = partial(unpickle, kind, options={"encoding": "utf-8", **pickle_load_args})
    with opened(f, "rb") as file:
        head = _peek(file)
        try:
            if head.startswith(_zip_format.SIGNATURE):
                return _zip_format.read(file, read_object, map_location)
            if _legacy_format.recognises(head):
                return _legacy_format.read(file, read_object, map_location)
            if head[4:9] == b"\0\0\0\0{":
                tensors = safetensors.load_file(f) if is_path(f) else safetensors.load(file.read())
                device = target_device("cpu", map_location)
                return {name: tensor.to(device) for name, tensor in tensors.items()}
            raise CorruptCheckpointError(_what_it_is(head))
        except CorruptCheckpointError as error:
            error.args = (f"cannot load {getattr(file, 'name', 'the checkpoint')}: {error}",)
            raise


def _peek(file: IO[bytes]) -> bytes:
    start = file.tell()
    head = file.read(32)
    file.seek(start)
    return head


def _what_it_is(head: bytes) -> str:
    if not head:
        return "it is empty, or is already at its end (use seek(0) on a buffer that was just written)"
    guesses = (guess for start, guess in _LOOKALIKES.items() if head.startswith(start))
    return next(guesses, f"it is corrupt or is not a checkpoint: it starts with {head[:16]!r}")
