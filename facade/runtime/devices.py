"""Devices under PyTorch's names, and the JAX devices behind them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import jax
import numpy as np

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
META = device("meta")
"""Where a tensor has no data. `to` can put one there, to stand for a parameter that `functional_call` replaces."""


class Mesh(device):
    """Devices of one type, laid out along named axes: `Mesh(data=2, model=4)`. One size may be -1, for the rest.

    `Mesh()` has every device of the best type on the axis `data`. A mesh can be given wherever a device can,
    and its `type`, `index` and `str` are those of its first device.
    """

    __slots__ = ("_hash", "_jax", "devices")
    devices: tuple[device, ...]

    def __init__(self, devices: Iterable[DeviceLike] | None = None, **axes: int) -> None:
        if isinstance(devices, DeviceLike):
            raise TypeError(f"Mesh takes a list of devices and the sizes of axes, as in Mesh(data=4), not {devices!r}")
        kind = best_device().type
        names = [device(kind, index) for index in range(len(jax_devices(kind)))] if devices is None else devices
        found = [present(device(name)) for name in names]
        if len({place.type for place in found}) != 1 or len(set(found)) < len(found):
            raise ValueError(f"a mesh needs distinct devices of one type, but got {[*map(str, found)]}")
        sizes = _axis_sizes(axes or {"data": -1}, len(found), all_of_them=devices is not None)
        self.devices = tuple(found[: math.prod(sizes.values())])
        self.type, self.index = found[0].type, found[0].index
        self._jax = jax.sharding.Mesh(np.reshape([*map(to_jax, self.devices)], [*sizes.values()]), tuple(sizes))
        self._hash = hash(self._jax)

    @property
    def shape(self) -> dict[str, int]:
        """The size of each axis."""
        return dict(self._jax.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and self._jax == other._jax

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"Mesh({[*map(str, self.devices)]}, {', '.join(f'{name}={n}' for name, n in self.shape.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        axes: dict[str, Any] = self.shape
        return partial(Mesh, **axes), (self.devices,)


def _axis_sizes(axes: dict[str, int], count: int, all_of_them: bool) -> dict[str, int]:
    given = [size for size in axes.values() if size != -1]
    if len(given) < len(axes) - 1 or not all(isinstance(size, int) and size > 0 for size in given):
        raise ValueError(f"the sizes of a mesh's axes must be positive ints, and at most one may be -1, but got {axes}")
    needed = math.prod(given)
    sizes = {name: count // needed if size == -1 else size for name, size in axes.items()}
    if needed > count or ((all_of_them or len(given) < len(axes)) and math.prod(sizes.values()) != count):
        advice = "" if all_of_them else "; for virtual CPU devices, start Python with JAX_NUM_CPU_DEVICES set"
        raise ValueError(f"a mesh of {axes} cannot be made from {count} device{'s' * (count > 1)}{advice}")
    return sizes


def covers(place: device, other: device) -> bool:
    """Whether work at `place` takes a tensor that is at `other`: the same place, or one of a mesh's devices."""
    return place == other or (isinstance(place, Mesh) and other in place.devices)


def _rank(place: device | None) -> int:
    return 0 if place is None else 1 + (place.type != "cpu") + isinstance(place, Mesh)


def widest(places: Iterable[device | None]) -> device | None:
    """Where work on tensors from all these places runs: a mesh before a device, and an accelerator before the CPU."""
    return max(places, key=_rank, default=None)


def common(places: list[device]) -> device | None:
    """The place that covers all of these. It is an error if there is none."""
    found = widest(places)
    for place in places:
        if found is not None and not covers(found, place):
            first, second = (repr(each) if isinstance(each, Mesh) else each for each in (found, place))
            raise RuntimeError(f"expected all tensors to be on the same device, but found {first} and {second}")
    return found


def can_fuse(one: device | None, other: device | None) -> bool:
    """Whether work at two places may be one program. Work that is tied to none never leaves the default's type."""
    if one is None or other is None:
        return (one or get_default_device()).type == (other or get_default_device()).type
    return covers(one, other) or covers(other, one)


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
    if isinstance(name, Mesh):
        return name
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
    return _interned(wanted.type, index)


@cache
def _interned(type: str, index: int) -> device:
    """One object for each device, so that recording can compare them by identity."""
    return device("cpu") if type == "cpu" and index == 0 else device(type, index)


def is_host(place: device | None) -> bool:
    """Whether a place is one CPU device, whose memory NumPy can work in."""
    return (place or best_device()).type == "cpu" and not isinstance(place, Mesh)


def is_gpu(place: device | None) -> bool:
    """Whether a place is one NVIDIA GPU or a mesh of them."""
    return (place or best_device()).type == "cuda"


def to_jax(place: device | None) -> Any:
    """The JAX device at a place, or the first of a mesh's."""
    place = place or best_device()
    return jax_devices(place.type)[place.index or 0]


def from_jax(found: Any) -> device:
    type = next((type for type in ("tpu", "cuda") if found in jax_devices(type)), found.platform)
    return present(device(type, jax_devices(type).index(found)))


_default: device | None = None


def commitment(name: DeviceLike | None) -> device | None:
    """The device that a new tensor is tied to. None leaves it free to follow its operands.

    The `device` of a free tensor is the very object that `best_device` gives, so `device=x.device` is as free as `x`.
    """
    if name is None:
        return _default
    place = present(name)
    return None if name is best_device() or (has_one_device() and not isinstance(place, Mesh)) else place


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
