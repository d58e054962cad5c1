"""Formats tensors as PyTorch does. It works on NumPy data, so printing compiles nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from facade.core.anticipation import contents_of
from facade.core.tensor import Tensor
from facade.runtime import dtypes
from facade.runtime.values import HostArray

_PREFIX = "tensor("


@dataclass(frozen=True)
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {"default": _Options(), "short": _Options(precision=2, edgeitems=2), "full": _Options(threshold=math.inf)}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. `profile` is "default", "short" or "full"."""
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {', '.join(_PROFILES)}, not {profile!r}")
    given: dict[str, Any] = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    _options = replace(_PROFILES[profile] if profile else _options, sci_mode=sci_mode, **changes)


def _number_format(shown: HostArray, floating: bool) -> tuple[Callable[[Any], str], int]:
    """One notation for all the numbers, and the width that they need."""
    if not floating:
        return str, max((len(str(number)) for number in shown.ravel().tolist()), default=1)
    shown = shown.astype(np.float64)
    telling = shown[np.isfinite(shown) & (shown != 0)]
    whole = bool((telling == np.ceil(telling)).all())
    scientific = _options.sci_mode if telling.size else False
    if scientific is None and telling.size:
        least, most = float(np.abs(telling).min()), float(np.abs(telling).max())
        scientific = most / least > 1000 or most > 1e8 or least < 1e-4

    def notation(number: float) -> str:
        if scientific:
            return f"{number:.{_options.precision}e}"
        if whole:
            return f"{number:.0f}" + "." * math.isfinite(number)
        return f"{number:.{_options.precision}f}"

    return notation, max((len(notation(number)) for number in telling.tolist()), default=1)


def _element_format(shown: HostArray, dtype: dtypes.dtype) -> tuple[Callable[[Any], str], int]:
    if not dtype.is_complex:
        notation, width = _number_format(shown, dtype.is_floating_point)
        return lambda number: notation(number).rjust(width), width
    (real, real_width), (imag, imag_width) = _number_format(shown.real, True), _number_format(shown.imag, True)

    def both(number: complex) -> str:
        second = imag(number.imag)
        return f"{real(number.real).rjust(real_width)}{'' if second[0] == '-' else '+'}{second}j"

    return both, real_width + imag_width + 1


def _contents(array: HostArray, dtype: dtypes.dtype) -> str:
    edge = _options.edgeitems
    elided = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    for axis, size in enumerate(array.shape):
        if elided[axis]:
            array = array.take([*range(edge), *range(size - edge, size)], axis)
    element, width = _element_format(array, dtype)
    rank = array.ndim  # `render` is part of a cycle, so it must not hold the array.

    def render(part: Any, axis: int) -> str:
        if axis == rank:
            return element(part)
        indent = len(_PREFIX) + axis
        items = [render(item, axis + 1) for item in part]
        innermost = axis == rank - 1
        if elided[axis]:
            items.insert(edge, " ..." if innermost and edge else "...")
        if innermost:
            per_line = max(1, (_options.linewidth - indent) // (width + 2))
            items = [", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line)]
        return "[" + ("," + "\n" * max(rank - axis - 1, 1) + " " * (indent + 1)).join(items) + "]"

    return render((array.astype(np.float64) if dtype.is_floating_point else array).tolist(), 0)


def format_tensor(tensor: Tensor) -> str:
    array, dtype, default = contents_of(tensor), tensor.dtype, dtypes.get_default_dtype()
    notes = [] if tensor.device.type == "cpu" else [f"device='{tensor.device}'"]
    shape_is_hidden = _options.edgeitems == 0 if array.size else array.ndim != 1
    if shape_is_hidden:
        notes.append(f"size={array.shape}")
    if dtype not in ((default, default.to_complex(), dtypes.int64, dtypes.bool) if array.size else (default,)):
        notes.append(f"dtype={dtype}")
    if tensor.grad_fn is not None:
        notes.append(f"grad_fn=<{type(tensor.grad_fn).__name__}>")
    elif tensor.requires_grad:
        notes.append("requires_grad=True")

    text = _PREFIX + (_contents(array, dtype) if array.size else "[]")
    used = len(text.rpartition("\n")[2]) + 2
    for note in notes:
        if used + len(note) + 2 > _options.linewidth:
            text, used = f"{text},\n{' ' * len(_PREFIX)}{note}", len(_PREFIX) + len(note)
        else:
            text, used = f"{text}, {note}", used + len(note) + 2
    return text + ")"
