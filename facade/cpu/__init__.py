"""The CPU, with the same functions as `facade.cuda` for code that takes either."""

from __future__ import annotations

from facade.cpu import amp
from facade.runtime import devices as _devices
from facade.runtime import recording as _recording

__all__ = ["amp", "current_device", "device_count", "is_available", "synchronize"]


def is_available() -> bool:
    """Whether JAX has its CPU backend. It does unless `JAX_PLATFORMS` leaves it out."""
    return device_count() > 0


def device_count() -> int:
    """The number of JAX's CPU devices, which is normally 1. It is not the number of cores."""
    return len(_devices.jax_devices("cpu"))


def current_device() -> str:
    """The CPU's name as a device."""
    return "cpu"


def synchronize(device: _devices.DeviceLike | None = None) -> None:
    """Run this thread's pending work, on every device, and wait for it."""
    _recording.sync()
