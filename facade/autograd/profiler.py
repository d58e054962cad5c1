"""The older spelling of `facade.profiler`."""

from __future__ import annotations

import importlib
from contextlib import nullcontext
from typing import Any

__all__ = ["profile", "record_function"]


def _profiler() -> Any:
    return importlib.import_module("facade.profiler")  # It knows about modules, which are built on this package.


def profile(enabled: bool = True, **options: Any) -> Any:
    """`facade.profiler.profile`, or with `enabled=False`, a context that does nothing."""
    return _profiler().profile(**options) if enabled else nullcontext()


def record_function(name: str) -> Any:
    """`facade.profiler.record_function`."""
    return _profiler().record_function(name)
