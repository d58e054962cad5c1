"""Devices under PyTorch's names, and the JAX devices behind them."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import Any

import jax

_TYPES = ("cpu", "cuda", "tpu", "mps", "xpu", "meta")
_forked_after_start = False


class device:
    """A place for tensors: `device("cpu")`, `device("cuda:1")` or `device("cuda", 1)`."""

    __slots__ = ("index", "type")
    type: str
    index: int | None

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        if isinstance(type, int):
            index = type
            type = best_device().type
        elif not isinstance(type, (str, device)):
            raise TypeError(f"a device is named by a string such as 'cpu' or 'cuda:0', not by {type!r}")
        match = re.fullmatch(r"([a-z]+)(?::(\d+))?", str(type))
        if match is None or match[1] not in _TYPES:
            raise RuntimeError(f"invalid device string {type!r}: expected one of {', '.join(_TYPES)}, as in 'cuda:0'")
        if match[2] is not None and index is not None:
            raise RuntimeError(f"the device index was given twice, in {type!r} and as {index}")
        if index is not None and index < 0:
            raise RuntimeError(f"a device index must not be negative, got {index}")
        self.type = match[1]
        self.index = index if match[2] is None else int(match[2])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}" + (")" if self.index is None else f", index={self.index})")

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.type, self.index)


DeviceLike = device | str | int


@cache
def jax_devices(type: str) -> list[Any]:
    """This process's JAX devices of one type. The first call starts the backend."""
    try:
        return jax.local_devices(backend=type)
    except RuntimeError:
        return []


@cache
def best_device() -> device:
    return next((device(type, 0) for type in ("tpu", "cuda") if jax_devices(type)), device("cpu"))


@cache
def has_one_device() -> bool:
    return best_device().type == "cpu" and len(jax_devices("cpu")) == 1


def present(name: DeviceLike) -> device:
    """The one spelling of a device that exists here: `cpu`, `cpu:1`, `cuda:0`. A bare `cuda` is the default one."""
    if _default is not None and _default.type != "cpu" and str(name) == _default.type:
        return _default
    return _present(name)


@cache
def _present(name: DeviceLike) -> device:
    wanted = device(name)
    found, index = jax_devices(wanted.type), wanted.index or 0
    if not found:
        advice = f'install JAX with support for it: pip install "jax[{"cuda13" if wanted.type == "cuda" else "tpu"}]"'
        raise RuntimeError(
            f"there is no {wanted.type} device here; "
            + (f"if the hardware is present, {advice}" if wanted.type in ("cuda", "tpu") else "use cpu, cuda or tpu")
        )
    if index >= len(found):
        raise RuntimeError(f"there is no device {wanted}: this process has {len(found)} of that type")
    return device("cpu") if wanted.type == "cpu" and index == 0 else device(wanted.type, index)


def to_jax(place: device | None) -> Any:
    place = place or best_device()
    return jax_devices(place.type)[place.index or 0]


def from_jax(found: Any) -> device:
    type = {"gpu": "cuda"}.get(found.platform, found.platform)
    return present(device(type, jax_devices(type).index(found)))


_default: device | None = None


def commitment(name: DeviceLike | None) -> device | None:
    """The device that a new tensor is tied to. None leaves it free to follow its operands."""
    if name is None:
        return _default
    place = present(name)
    return None if has_one_device() else place


def get_default_device() -> device:
    """Where new tensors go: the best device present, unless `set_default_device` chose another."""
    return _default or best_device()


def set_default_device(device: DeviceLike | None) -> None:
    """Put tensors that are made from now on on `device`. None restores the automatic choice."""
    global _default
    _default = None if device is None else commitment(device)


def xla_is_usable() -> bool:
    """False in a forked child, where XLA's threads are gone and a launch would hang."""
    return not _forked_after_start


def require_xla() -> None:
    if _forked_after_start:
        raise RuntimeError(
            "this process was forked after XLA had started, so it can run only simple operations on the CPU; "
            "start workers with multiprocessing's 'spawn' method"
        )


def _note_fork() -> None:
    global _forked_after_start
    _forked_after_start = jax_devices.cache_info().currsize > 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
