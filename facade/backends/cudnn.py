"""Convolutions and recurrent layers on NVIDIA GPUs. `benchmark` is only a hint: XLA chooses the algorithms."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from types import ModuleType
from typing import Any

from facade.backends._execution import NOT_DETERMINISTIC, runs_repeat_exactly
from facade.runtime import devices, xla

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "flags", "is_available", "version"]

enabled = True
benchmark = False
allow_tf32 = True
"""While this and `enabled` are true, float32 operands are rounded to TensorFloat-32's 11 bits."""
deterministic = False
"""Setting this warns if runs may differ. On the CPU they never do."""


def is_available() -> bool:
    """Whether there is a GPU for XLA to use cuDNN on."""
    return bool(devices.jax_devices("cuda"))


def version() -> int | None:
    """The version of the cuDNN package, as 91002 for 9.10.2. None without a GPU, or if pip did not install it."""
    packages = (found for cuda in (13, 12) for found in metadata.distributions(name=f"nvidia-cudnn-cu{cuda}"))
    package = next(packages, None) if is_available() else None
    if package is None:
        return None
    major, minor, patch = map(int, package.version.split(".")[:3])
    return major * 10_000 + minor * 100 + patch


@contextmanager
def flags(
    enabled: bool = False, benchmark: bool = False, *, deterministic: bool = False, allow_tf32: bool = True
) -> Iterator[None]:
    """Set the switches for a block."""
    inner = dict(enabled=enabled, benchmark=benchmark, deterministic=deterministic, allow_tf32=allow_tf32)
    outer = {name: globals()[name] for name in inner}
    for name, value in inner.items():
        setattr(sys.modules[__name__], name, value)
    try:
        yield
    finally:
        globals().update(outer)
        _choose_precision()


def _choose_precision() -> None:
    xla.cudnn_precision = "high" if enabled and allow_tf32 else "highest"


class _Switches(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        if name == "deterministic" and value and not runs_repeat_exactly():
            warnings.warn(NOT_DETERMINISTIC, UserWarning, stacklevel=2)
        super().__setattr__(name, value)
        _choose_precision()


sys.modules[__name__].__class__ = _Switches
