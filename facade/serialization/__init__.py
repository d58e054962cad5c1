"""Checkpoints in PyTorch's formats, read and written without PyTorch."""

from facade.serialization.errors import CorruptCheckpointError
from facade.serialization.loading import load
from facade.serialization.saving import save
from facade.serialization.unpickling import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals

__all__ = [
    "CorruptCheckpointError",
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]
