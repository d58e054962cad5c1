"""Checkpoints in PyTorch's formats, read and written without PyTorch."""

from facade.serialization._errors import CorruptCheckpointError
from facade.serialization._loading import load
from facade.serialization._saving import save
from facade.serialization._unpickling import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals

__all__ = [
    "CorruptCheckpointError",
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]
