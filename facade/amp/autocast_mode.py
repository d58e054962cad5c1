"""Regions in which products and convolutions run in half precision."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from facade.core.modes import Region, mode, within
from facade.core.tensor import Tensor
from facade.runtime import devices, dtypes

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]

F = TypeVar("F", bound=Callable[..., Any])

_DEFAULT_DTYPES = {
    "cpu": dtypes.bfloat16,
    "tpu": dtypes.bfloat16,
    "cuda": dtypes.float16,
    "mps": dtypes.float16,
    "xpu": dtypes.float16,
}


class _Settings(threading.local):
    """Each type of device has its own. Operators follow those of the default device, through `mode.autocast`."""

    def __init__(self) -> None:
        self.enabled = dict.fromkeys(_DEFAULT_DTYPES, False)
        self.dtypes = dict(_DEFAULT_DTYPES)


_settings = _Settings()


def _kind(device_type: str) -> str:
    if not is_autocast_available(device_type):
        raise RuntimeError(f"autocast works on {', '.join(_DEFAULT_DTYPES)}, not on {device_type!r}")
    return devices.device(device_type).type


def _get(kind: str) -> tuple[bool, dtypes.dtype]:
    if kind == devices.get_default_device().type:
        return mode.autocast is not None, mode.autocast.dtype if mode.autocast else _settings.dtypes[kind]
    return _settings.enabled[kind], _settings.dtypes[kind]


def _set(kind: str, enabled: bool, dtype: dtypes.dtype) -> None:
    _settings.enabled[kind], _settings.dtypes[kind] = enabled, dtype
    if kind == devices.get_default_device().type:
        mode.autocast = Region(dtype, kind == "cpu") if enabled else None


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` takes this type of device."""
    return devices.device(device_type).type in _DEFAULT_DTYPES


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread is in an enabled `autocast` region for the type of device."""
    return _get(_kind(device_type))[0]


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The half-precision dtype of this thread's `autocast` region for the type of device, or else the default one."""
    return _get(_kind(device_type))[1]


def set_autocast_enabled(device_type: str | bool = "cuda", enabled: bool | None = None) -> None:
    """Turn autocast on or off in this thread, without a `with` block. Given only `enabled`, it means CUDA."""
    if enabled is None and isinstance(device_type, bool):
        enabled = device_type
        device_type = "cuda"
    if not isinstance(device_type, str) or not isinstance(enabled, bool):
        raise TypeError(f"set_autocast_enabled takes a type of device and a bool, not {device_type!r} and {enabled!r}")
    _set(_kind(device_type), enabled, get_autocast_dtype(device_type))


def set_autocast_dtype(device_type: str, dtype: dtypes.dtype) -> None:
    """Choose the half-precision dtype in this thread, without a `with` block."""
    if not isinstance(dtype, dtypes.dtype):
        raise TypeError(f"set_autocast_dtype takes a dtype, such as facade.bfloat16, not {dtype!r}")
    _set(_kind(device_type), is_autocast_enabled(device_type), dtype)


class autocast:
    """A context manager and decorator. Inside it, products and convolutions run in `dtype`, and losses in float32.

    It has an effect only if `device_type` is that of the default device. `cache_enabled` is only a hint:
    XLA converts each weight once per step in any case.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"device_type must be a string such as 'cuda' or `device.type`, not {device_type!r}")
        self.device = _kind(device_type)
        self.fast_dtype = dtype or get_autocast_dtype(device_type)
        if enabled and self.device == "cuda" and not devices.jax_devices("cuda"):
            warnings.warn("CUDA is not available. Disabling autocast.", UserWarning, stacklevel=2)
            enabled = False
        if enabled and self.fast_dtype not in (dtypes.bfloat16, dtypes.float16):
            message = f"autocast needs bfloat16 or float16, not {self.fast_dtype}. Disabling autocast."
            warnings.warn(message, UserWarning, stacklevel=2)
            enabled = False
        self._enabled = bool(enabled)
        # One object may be entered again while it is active, and by several threads.
        self._outer: dict[int, list[tuple[bool, dtypes.dtype]]] = {}

    def __enter__(self) -> Self:
        self._outer.setdefault(threading.get_ident(), []).append(_get(self.device))
        _set(self.device, self._enabled, self.fast_dtype)
        return self

    def __exit__(self, *exception: object) -> None:
        _set(self.device, *self._outer[threading.get_ident()].pop())

    def __call__(self, function: F) -> F:
        return within(lambda *args, **kwargs: self, function)


def _cast(item: Any, kind: str, dtype: dtypes.dtype) -> Any:
    if isinstance(item, Tensor):
        eligible = item.is_floating_point() and item.dtype is not dtypes.float64 and item.device.type == kind
        return item.to(dtype) if eligible else item
    if isinstance(item, Mapping):
        return {key: _cast(value, kind, dtype) for key, value in item.items()}
    if isinstance(item, (list, tuple)):
        return getattr(item, "_make", type(item))(_cast(value, kind, dtype) for value in item)
    return item


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: dtypes.dtype | None = None
) -> Any:
    """Decorate a Function's `forward`. Under autocast, `cast_inputs` converts its inputs and turns autocast off."""
    kind = _kind(device_type)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled, ctx._dtype = _get(kind)
        ctx._fwd_used_autocast = enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        with autocast(kind, enabled=False):
            return fwd(ctx, *_cast(args, kind, cast_inputs), **_cast(kwargs, kind, cast_inputs))

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorate a Function's `backward`, so that it runs with the autocast settings that `custom_fwd` saw."""
    kind = _kind(device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        with autocast(kind, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *args, **kwargs)

    return backward
