"""PyTorch's format: an uncompressed zip file with a pickle, `data.pkl`, and an entry under `data/` for each storage."""

from __future__ import annotations

import io
import struct
import sys
import zipfile
import zlib
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np

from facade.runtime.values import HostArray
from facade.serialization._errors import CorruptCheckpointError, UnsupportedCheckpointError
from facade.serialization._files import bytes_left
from facade.serialization._pickling import Stored
from facade.serialization._storages import MapLocation, Reference, Storage, target_device

SIGNATURE = b"PK\x03\x04"
_ALIGNMENT = 64
_CHUNK = 1 << 20
_LOCAL_HEADER, _ZIP64_FIELD, _FIELD_HEADER = 30, 20, 4
_BEST_DEFLATE_RATIO = 1032


class _Stream:
    """A file without `seek`, so that `zipfile` writes it in one pass and counts offsets from where it began."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.position = 0

    def write(self, data: Any) -> int:
        self._file.write(data)
        self.position += len(data)
        return len(data)

    def flush(self) -> None:
        self._file.flush()


def write(file: IO[bytes], pickled: bytes, storages: Sequence[Stored]) -> None:
    stream: Any = _Stream(file)

    def add(name: str, data: memoryview) -> None:
        entry = zipfile.ZipInfo(f"archive/{name}")
        large = len(data) >= 1 << 30
        # PyTorch can map an entry into memory if it is aligned, so the header is padded.
        start = stream.position + _LOCAL_HEADER + len(entry.filename) + _FIELD_HEADER + large * _ZIP64_FIELD
        padding = -start % _ALIGNMENT
        entry.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
        with archive.open(entry, "w", force_zip64=large) as target:
            for offset in range(0, len(data), _CHUNK):
                target.write(data[offset : offset + _CHUNK])

    with zipfile.ZipFile(stream, "w") as archive:
        add("data.pkl", memoryview(pickled))
        add("byteorder", memoryview(sys.byteorder.encode()))
        for stored in storages:
            add(f"data/{stored.key}", stored.contents().data)
        add("version", memoryview(b"3\n"))


class _Archive:
    """The entries of a checkpoint. No size that the file states is believed until it has been checked."""

    def __init__(self, file: IO[bytes]) -> None:
        size = bytes_left(file)
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError) as error:
            raise CorruptCheckpointError(
                f"it is truncated or corrupt: its zip directory is unreadable ({error})"
            ) from None
        entries = self._zip.infolist()
        if (claimed := sum(entry.compress_size for entry in entries)) > size:
            raise CorruptCheckpointError(f"its sizes exceed its data: it lists {claimed} bytes, but has {size}")
        folder = entries[0].filename.partition("/")[0] + "/" if entries else ""
        self.entries = {entry.filename.removeprefix(folder): entry for entry in entries}

    def read(self, name: str, needed: int = 0) -> HostArray:
        if (entry := self.entries.get(name)) is None:
            raise CorruptCheckpointError(f"it is corrupt or is not a checkpoint: the entry {name} is missing")
        ratio = 1 if entry.compress_type == zipfile.ZIP_STORED else _BEST_DEFLATE_RATIO
        if (claimed := max(needed, entry.file_size)) > (held := min(entry.file_size, entry.compress_size * ratio)):
            raise CorruptCheckpointError(
                f"its sizes exceed its data: {name} should have {claimed} bytes, but has {held}"
            )
        if entry.CRC == 0:  # PyTorch can be told to leave checksums out.
            entry.CRC = None  # type: ignore[assignment]
        data = np.empty(entry.file_size, np.uint8)
        try:
            with self._zip.open(entry) as source:
                done = sum(source.readinto(data[at : at + _CHUNK]) for at in range(0, data.size, _CHUNK))  # type: ignore[attr-defined]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError, OverflowError) as error:
            raise CorruptCheckpointError(f"the entry {name} is corrupt ({error})") from None
        if done < data.size:
            raise CorruptCheckpointError(f"the entry {name} is truncated: it has {done} of {data.size} bytes")
        return data


def read(file: IO[bytes], unpickle: Callable[..., Any], map_location: MapLocation) -> Any:
    archive = _Archive(file)
    if "constants.pkl" in archive.entries:
        raise UnsupportedCheckpointError("this is a TorchScript archive; save the model's state_dict() from PyTorch")
    order = archive.read("byteorder").tobytes() if "byteorder" in archive.entries else b"little"
    if order not in (b"little", b"big"):
        raise CorruptCheckpointError(f"its byte order is given as {order[:20]!r}")
    storages: dict[str, Storage] = {}

    def resolve(saved: Any) -> Storage:
        key, dtype, location, _ = reference = Reference.parse(saved)
        if key in storages and reference.nbytes:
            return storages[key]
        data = archive.read(f"data/{key}", reference.nbytes)[: reference.nbytes]
        storages[key] = Storage(data, dtype, target_device(location, map_location), order != sys.byteorder.encode())
        return storages[key]

    return unpickle(io.BytesIO(archive.read("data.pkl").data), resolve)
