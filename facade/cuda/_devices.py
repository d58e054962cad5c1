"""Finding, choosing, describing and timing GPUs."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax

from facade.accelerator import _selection
from facade.accelerator.memory import get_memory_info
from facade.runtime import devices, xla
from facade.runtime.devices import DeviceLike
from facade.runtime.recording import cut, sync
from facade.runtime.tiers import Cause


def device_count() -> int:
    """The number of GPUs that this process can use."""
    return len(devices.jax_devices("cuda"))


def is_available() -> bool:
    """Whether JAX has an NVIDIA GPU."""
    return device_count() > 0


def is_initialized() -> bool:
    """The same as `is_available`: JAX sets up a GPU as soon as it is looked for."""
    return is_available()


def require_gpu() -> None:
    if not is_available():
        devices.present("cuda")  # Its error says what to install.


def current_device() -> int:
    """The index of the GPU that new tensors go to."""
    require_gpu()
    return _selection.current_device_index()


def _check_choice(device: DeviceLike | None) -> None:
    if isinstance(device, (str, devices.device)) and devices.device(device).type != "cuda":
        raise ValueError(f"expected a cuda device, but got {device}")
    if device is not None and not (isinstance(device, int) and device < 0):
        require_gpu()


def set_device(device: DeviceLike) -> None:
    """Make a GPU the current one. A negative index changes nothing."""
    _check_choice(device)
    _selection.set_device_index(device)


class device(_selection.device_index):
    """A context manager that makes a GPU the current one. None or a negative index changes nothing."""

    def __init__(self, device: DeviceLike | None) -> None:
        _check_choice(device)
        super().__init__(device)


def synchronize(device: DeviceLike | None = None) -> None:
    """Run this thread's pending work and wait for it. `facade.sync()` does the same with or without a GPU."""
    require_gpu()
    _selection.synchronize(device)


class DeviceProperties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    """The bytes that XLA may use, which by default is three quarters of the card's."""
    multi_processor_count: int | None


def get_device_name(device: DeviceLike | None = None) -> str:
    """The GPU's model."""
    require_gpu()
    return str(_selection.jax_device(device).device_kind)


def get_device_capability(device: DeviceLike | None = None) -> tuple[int, int]:
    """The GPU's compute capability, such as (9, 0)."""
    require_gpu()
    major, minor = _selection.jax_device(device).compute_capability.split(".")
    return int(major), int(minor)


def get_device_properties(device: DeviceLike | None = None) -> DeviceProperties:
    """The GPU's model, compute capability and size."""
    name, (major, minor) = get_device_name(device), get_device_capability(device)
    cores = getattr(_selection.jax_device(device), "core_count", None)
    return DeviceProperties(name, major, minor, get_memory_info(device)[1], cores)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current GPU can compute in bfloat16. Before compute capability 8, XLA emulates it."""
    return is_available() and (including_emulation or get_device_capability() >= (8, 0))


class Event:
    """A point in this thread's work. `blocking` is only a hint.

    XLA has no clock on the device, so an event that is timed waits for the work before it, and notes the host's time.
    """

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        require_gpu()
        self._timed = enable_timing
        self._time: float | None = None
        self._marker: Any = None

    def record(self) -> None:
        """Start the pending work, and mark its end."""
        if self._timed:
            sync()
            self._time = time.perf_counter()
        else:
            cut(Cause.SYNC)
            # A GPU runs its programs in order, so the earlier ones have finished once this one has.
            (self._marker,) = _mark(_selection.resolve(None))()

    def query(self) -> bool:
        """Whether the work before the event has finished."""
        return self._marker is None or bool(self._marker.is_ready())

    def synchronize(self) -> None:
        """Wait for the work before the event."""
        jax.block_until_ready(self._marker)

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to another."""
        if not (self._timed and end_event._timed) or self._time is None or end_event._time is None:
            raise ValueError("elapsed_time needs two events that were made with enable_timing=True and recorded")
        return (end_event._time - self._time) * 1000


@cache
def _mark(place: devices.device) -> Callable[[], list[jax.Array]]:
    return xla.compile_for(place, lambda: [jax.numpy.zeros((), bool)], ())
