"""Which accelerator there is, and which of its devices is the current one."""

from __future__ import annotations

from typing import Any

from facade.runtime import devices
from facade.runtime.devices import DeviceLike
from facade.runtime.recording import sync

_chosen = 0


def current_accelerator(check_available: bool = False) -> devices.device | None:
    """`device("cuda")` or `device("tpu")`, or None. Only one that is present counts, whatever `check_available` is."""
    kind = devices.best_device().type
    return None if kind == "cpu" else devices.device(kind)


def is_available() -> bool:
    """Whether JAX has a GPU or a TPU."""
    return current_accelerator() is not None


def device_count() -> int:
    """The number of accelerators that this process can use."""
    return len(devices.jax_devices(devices.best_device().type)) if is_available() else 0


def resolve(device: DeviceLike | None) -> devices.device:
    """The accelerator that an argument names. None, or a name without an index, means the current one."""
    kind = current_accelerator()
    if kind is None:
        raise RuntimeError("there is no accelerator here; check is_available() first")
    place = kind if device is None else devices.device(device)
    if place.type != kind.type:
        raise ValueError(f"expected a {kind.type} device, but got {place}")
    return devices.present(devices.device(kind.type, current_device_index() if place.index is None else place.index))


def jax_device(device: DeviceLike | None) -> Any:
    return devices.to_jax(resolve(device))


def current_device_index() -> int:
    """The index of the accelerator that new tensors go to."""
    if not is_available():
        raise RuntimeError("there is no accelerator here; check is_available() first")
    default = devices.get_default_device()
    return _chosen if default.type == "cpu" else default.index or 0


def set_device_index(device: DeviceLike, /) -> None:
    """Make an accelerator the current one. A negative index changes nothing."""
    global _chosen
    if isinstance(device, int) and device < 0:
        return
    place, default = resolve(device), devices.get_default_device()
    _chosen = place.index or 0
    if default.type == place.type and default != place:
        devices.set_default_device(None if place == devices.best_device() else place)


class device_index:
    """A context manager that makes an accelerator the current one. None or a negative index changes nothing."""

    def __init__(self, device: DeviceLike | None, /) -> None:
        self._device = None if isinstance(device, int) and device < 0 else device
        self._outer: list[int] = []

    def __enter__(self) -> None:
        if self._device is not None:
            outer = current_device_index()
            set_device_index(self._device)
            self._outer.append(outer)

    def __exit__(self, *exception: object) -> None:
        if self._device is not None:
            set_device_index(self._outer.pop())


def synchronize(device: DeviceLike | None = None, /) -> None:
    """Run this thread's pending work, on every device, and wait for it."""
    resolve(device)
    sync()
