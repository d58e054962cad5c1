"""The format that PyTorch wrote before 1.6.

It has five pickles: a magic number, a version, facts about the machine, the object, and the keys of the storages.
Each storage then follows, as its number of elements and its little-endian bytes.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np

from facade.runtime.values import HostArray
from facade.serialization import _unpickling
from facade.serialization._errors import CorruptCheckpointError
from facade.serialization._files import bytes_left
from facade.serialization._pickling import Stored
from facade.serialization._rebuilding import STAND_INS
from facade.serialization._storages import MapLocation, Reference, Storage, StorageType, target_device

_MAGIC = 0x1950A86A20F9469CFC6C
_VERSION = 1001
_MACHINE = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}
_SWAPPED = sys.byteorder != "little"


def recognises(head: bytes) -> bool:
    """Whether a file starts with the magic number, as any pickle protocol writes it."""
    return _MAGIC.to_bytes(10, "little") in head or str(_MAGIC).encode() in head


def write(file: IO[bytes], pickled: bytes, storages: Sequence[Stored]) -> None:
    for header in (_MAGIC, _VERSION, _MACHINE):
        pickle.dump(header, file, 2)
    file.write(pickled)
    pickle.dump([stored.key for stored in storages], file, 2)
    for stored in storages:
        file.write(stored.numel.to_bytes(8, "little"))
        data = stored.contents()
        file.write((data.view(stored.value.spec.dtype._numpy).byteswap().view(np.uint8) if _SWAPPED else data).data)
    file.flush()


class _Anything:
    """Stands for every class, function and object in a pickle that is only being surveyed."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    __call__ = __setitem__ = __setstate__ = append = extend = add = __init__


class _Surveyor(_unpickling.RestrictedUnpickler):
    """Goes through a pickle without running any of it."""

    def find_class(self, module: str, name: str) -> Any:
        self.allowed = {"": _Anything}
        known = STAND_INS.get(f"{module}.{name}")
        return known if isinstance(known, StorageType) else _Anything


def _is_class(saved: Any) -> bool:
    """Classes of modules were saved together with their source code."""
    return saved[0] == "module"


def _read_storages(file: IO[bytes]) -> dict[str, HostArray]:
    """Skip the object and read what follows it. Only the object says how wide each storage's elements are."""
    references: dict[str, Reference] = {}

    def note(saved: Any) -> Any:
        if not _is_class(saved):
            reference = Reference.parse(saved)
            references.setdefault(reference.key, reference)
        return _Anything

    _unpickling.unpickle(_Surveyor, file, note, {"encoding": "latin1"})
    keys = _unpickling.unpickle(_Surveyor, file, note, {})
    if not isinstance(keys, list) or sorted(keys, key=str) != sorted(references):
        raise CorruptCheckpointError("its list of storages is corrupt")
    if (needed := sum(8 + reference.nbytes for reference in references.values())) > (left := bytes_left(file)):
        raise CorruptCheckpointError(
            f"it is truncated, or its sizes exceed its data: {left} of {needed} bytes are there"
        )
    contents = {}
    for key in keys:
        if (count := int.from_bytes(file.read(8), "little")) != references[key].numel:
            raise CorruptCheckpointError(f"storage {key} should have {references[key].numel} elements, but has {count}")
        contents[key] = np.frombuffer(file.read(references[key].nbytes), np.uint8)
    return contents


def read(file: IO[bytes], unpickle: Callable[..., Any], map_location: MapLocation) -> Any:
    magic, version, _ = (_unpickling.unpickle(_Surveyor, file, _Anything, {}) for _ in range(3))
    if (magic, version) != (_MAGIC, _VERSION):
        raise CorruptCheckpointError(f"its header is corrupt: the format's version is {version!r}, not {_VERSION}")
    start = file.tell()
    contents = _read_storages(file)
    end = file.tell()
    storages: dict[str, Storage] = {}

    def resolve(saved: Any) -> Any:
        if _is_class(saved):
            return saved[1]
        key, dtype, location, _ = Reference.parse(saved)
        data = contents[key]
        if saved[5] is not None:  # Before 0.4, one storage could be a part of another.
            key, offset, count = saved[5]
            data = data[offset * dtype.itemsize : (offset + count) * dtype.itemsize]
        if key not in storages or not data.size:
            storages[key] = Storage(data, dtype, target_device(location, map_location), _SWAPPED)
        return storages[key]

    file.seek(start)
    loaded = unpickle(file, resolve)
    file.seek(end)
    return loaded
