"""Data loading, activation checkpointing, DLPack and logging. Each submodule loads at its first use."""

import importlib as _importlib
import typing as _typing

__all__ = ["checkpoint", "data", "dlpack", "hooks"]

if _typing.TYPE_CHECKING:
    from facade.utils import checkpoint, data, dlpack, hooks, tensorboard
else:

    def __getattr__(name: str) -> _typing.Any:
        if name in (*__all__, "tensorboard"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
