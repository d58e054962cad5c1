import io
import zipfile

import pytest
import torch

import facade

both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
every_direction = pytest.mark.parametrize(
    ("writer", "reader"), [(torch, facade), (facade, torch), (facade, facade)], ids=["from-torch", "to-torch", "own"]
)


def cross(obj, writer, reader, zipped=True, protocol=2, **options):
    buffer = io.BytesIO()
    writer.save(obj, buffer, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    buffer.seek(0)
    return reader.load(buffer, **options)


def rewritten(obj, change, compression=zipfile.ZIP_STORED):
    """PyTorch's file for `obj`, with each entry passed through `change(name, data)`."""
    source, result = io.BytesIO(), io.BytesIO()
    torch.save(obj, source)
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            if (data := change(name.partition("/")[2], old.read(name))) is not None:
                new.writestr(name, data)
    result.seek(0)
    return result
