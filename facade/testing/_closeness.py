"""Asserting that tensors, numbers, or containers of them are close."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from facade.core.tensor import Tensor
from facade.functions.factories import as_tensor, tensor
from facade.runtime import dtypes
from facade.runtime.recording import read
from facade.runtime.values import HostArray

# (rtol, atol) for each real dtype. Integers must be equal.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
_OLD_TOLERANCES = {dtypes.float16: (1e-3, 1e-3), dtypes.float32: (1e-4, 1e-5), dtypes.float64: (1e-5, 1e-8)}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    It takes tensors, NumPy arrays, numbers, and sequences or mappings of them. The default tolerances depend
    on the dtype. Every tensor has the same layout, so `check_layout` always passes.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    wanted = {"shape": True, "device": check_device, "dtype": check_dtype, "stride": check_stride}
    attributes = [name for name, checked in wanted.items() if checked]
    try:
        for path, *pair in _pairs(actual, expected, ""):
            if pair[0] is None and pair[1] is None:
                continue
            one, other = _as_tensors(*pair, allow_subclasses=allow_subclasses)
            limits = _tolerances(_TOLERANCES, one, other) if rtol is None or atol is None else (rtol, atol)
            problem = _attribute_problem(one, other, attributes) or _value_problem(one, other, *limits, equal_nan)
            if problem:
                raise _mismatch(problem, path)
    except AssertionError as error:
        if msg is None:
            raise
        raise AssertionError(msg if isinstance(msg, str) else msg(str(error))) from None


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The older form of `assert_close`, with wider tolerances and no check of dtypes."""
    warnings.warn("assert_allclose is deprecated; use assert_close", FutureWarning, stacklevel=2)
    actual = as_tensor(actual)
    expected = expected if isinstance(expected, Tensor) else tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        rtol, atol = _tolerances(_OLD_TOLERANCES, actual, expected)
    assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg or None)


def _mismatch(problem: str, path: str) -> AssertionError:
    return AssertionError(f"{problem}\n\nThe failure occurred for item {path}" if path else problem)


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    keys: Any
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if unshared := set(actual) ^ set(expected):
            raise _mismatch(f"Only one of the mappings has the keys {sorted(unshared, key=repr)}.", path)
        keys = actual
    elif all(isinstance(side, Sequence) and not isinstance(side, str) for side in (actual, expected)):
        if len(actual) != len(expected):
            raise _mismatch(f"The lengths of the sequences do not match: {len(actual)} != {len(expected)}.", path)
        keys = range(len(actual))
    else:
        yield path, actual, expected
        return
    for key in keys:
        yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")


def _as_tensors(actual: Any, expected: Any, *, allow_subclasses: bool) -> list[Tensor]:
    sides = (actual, expected)
    if all(isinstance(side, (numbers.Number, np.bool_)) for side in sides):
        plain = [side.item() if isinstance(side, np.generic) else side for side in sides]
        return [tensor(np.asarray(number)) for number in plain]
    related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
    if isinstance(actual, (Tensor, np.ndarray)) and (related if allow_subclasses else type(actual) is type(expected)):
        return list(map(as_tensor, sides))
    raise TypeError(f"cannot compare {type(actual).__name__} with {type(expected).__name__}")


def _tolerances(table: Mapping[dtypes.dtype, tuple[float, float]], *tensors: Tensor) -> tuple[float, float]:
    rtols, atols = zip(*(table.get(side.dtype.to_real(), (0.0, 0.0)) for side in tensors), strict=True)
    return max(rtols), max(atols)


def _attribute_problem(actual: Tensor, expected: Tensor, names: Sequence[str]) -> str | None:
    for name in names:
        one, other = (side.stride() if name == "stride" else getattr(side, name) for side in (actual, expected))
        if one != other:
            return f"The values for attribute '{name}' do not match: {one} != {other}."
    return None


def _value_problem(actual: Tensor, expected: Tensor, rtol: float, atol: float, equal_nan: bool) -> str | None:
    one, other = read(actual._value()), read(expected._value())
    wide = np.complex128 if actual.dtype.is_complex or expected.dtype.is_complex else np.float64
    exact = rtol == atol == 0
    with np.errstate(all="ignore"):
        # Large integers that differ can be equal as floats.
        integers = not dtypes.is_inexact(actual.dtype) and not dtypes.is_inexact(expected.dtype)
        if exact and integers:
            wrong = one != other
        else:
            wrong = ~np.isclose(one.astype(wide), other.astype(wide), rtol, atol, equal_nan)
        if not wrong.any():
            return None
        gaps = np.where(wrong, np.abs(one.astype(wide) - other.astype(wide)), 0)
        ratios = np.where(wrong, gaps / np.abs(other.astype(wide)), 0)
    if one.ndim:
        subject, count = "Tensor-likes", f"Mismatched elements: {wrong.sum()} / {wrong.size} ({wrong.mean():.1%})"
    else:
        subject, count = "Scalars", f"Expected {other.item()} but got {one.item()}."
    headline = f"{subject} are not {'equal' if exact else 'close'}!"
    return f"{headline}\n\n{count}\n{_greatest('absolute', gaps, atol)}\n{_greatest('relative', ratios, rtol)}"


def _greatest(kind: str, errors: HostArray, allowed: float) -> str:
    index = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return f"Greatest {kind} difference: {errors[index]} at index {index} (up to {allowed} allowed)"
