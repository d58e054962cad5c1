"""`facade.save`."""

from __future__ import annotations

import io
import os
import pickle
from contextlib import nullcontext
from typing import Any

from facade.serialization import _legacy_format, _zip_format, safetensors
from facade.serialization._files import FileLike, is_path, opened, replacing
from facade.serialization._pickling import pickle_into


def save(
    obj: Any,
    f: FileLike,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path or a binary file, in a form that both `facade.load` and `torch.load` read.

    A path is replaced atomically. One that ends in `.safetensors` gets that format, which holds a dict of tensors.
    """
    if is_path(f) and os.fspath(f).endswith(".safetensors"):
        return safetensors.save_file(obj, f, {"format": "pt"})
    pickled = io.BytesIO()
    storages = pickle_into(pickled, obj, pickle_module, pickle_protocol, legacy=not _use_new_zipfile_serialization)
    write = _zip_format.write if _use_new_zipfile_serialization else _legacy_format.write
    with replacing(f) if is_path(f) else nullcontext(f) as target, opened(target, "wb") as file:
        write(file, pickled.getvalue(), storages)
