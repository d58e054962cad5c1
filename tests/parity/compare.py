"""Decides whether two results agree. One rule for tolerances serves every entry."""

from typing import NamedTuple

import numpy as np
import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.opinfo.core import DecorateInfo

import facade
from tests.oracle import as_numpy

# Another backend sums in another order and has other approximations, so torch.testing's defaults are widened.
SLACK, HALF_SLACK = 10, 2
# Where PyTorch's own result is far from its float64 one, facade's may be this many times as far.
ERROR_RATIO = 4
_EAGER_SUITES = (None, "TestCommon", "TestUnaryUfuncs", "TestBinaryUfuncs", "TestReductions")


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def _decorators(entry):
    for item in entry.decorators:
        if not isinstance(item, DecorateInfo):
            yield item
        elif item.active_if and item.device_type in (None, "cpu") and item.cls_name in _EAGER_SUITES:
            yield from item.decorators


def tolerance(entry, dtype):
    """The widened default, or the entry's own override for eager CPU tests if that is wider."""
    rtol, atol = (limit * (HALF_SLACK if dtype.itemsize == 2 else SLACK) for limit in default_tolerances(dtype))
    for decorator in _decorators(entry):
        if isinstance(decorator, precisionOverride):
            atol = max(atol, decorator.d.get(dtype, 0))
        elif isinstance(decorator, toleranceOverride) and dtype in decorator.d:
            rtol, atol = max(rtol, decorator.d[dtype].rtol), max(atol, decorator.d[dtype].atol)
    return Tolerance(rtol, atol)


def leaves(result, path="result"):
    """Nested results as {path: leaf}."""
    if isinstance(result, dict):
        items = result.items()
    elif isinstance(result, (list, tuple)):
        items = [(f"{path}[{index}]", item) for index, item in enumerate(result)]
    else:
        return {path: result}
    return {name: leaf for key, item in items for name, leaf in leaves(item, key).items()}


def _errors(actual, expected, limits):
    """Each element's error, in units of the tolerance."""
    actual, expected = (array.astype(np.result_type(array, np.float64)) for array in (actual, expected))
    with np.errstate(all="ignore"):
        errors = np.abs(actual - expected) / (limits.atol + limits.rtol * np.abs(expected))
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))


def _as_accurate(actual, expected, exact, limits):
    if not isinstance(exact, torch.Tensor) or exact.shape != expected.shape:
        return False
    ours, theirs = (_errors(array, as_numpy(exact), limits) for array in (actual, expected))
    allowed = max(1, ERROR_RATIO * theirs[np.isfinite(theirs)].max(initial=0))
    return bool(np.all((ours <= allowed) | (_errors(actual, expected, limits) <= 1)))


def _tensor_difference(entry, ours, theirs, form_only, exact):
    if not isinstance(ours, facade.Tensor):
        return f"is {type(ours).__name__}, not a Tensor"
    if (str(ours.dtype), tuple(ours.shape)) != (str(theirs.dtype), tuple(theirs.shape)):
        return f"is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
    actual, expected = as_numpy(ours), as_numpy(theirs)
    if form_only:
        return None
    if theirs.is_floating_point() or theirs.is_complex():
        limits = tolerance(entry, theirs.dtype)
        errors = _errors(actual, expected, limits)
        if np.any(errors > 1) and _as_accurate(actual, expected, exact(), limits):
            return None
    else:
        errors = 2 * (actual != expected)
    if not np.any(errors > 1):
        return None
    worst = tuple(map(int, np.unravel_index(np.argmax(errors), errors.shape)))
    return f"has {actual[worst]!s}, not {expected[worst]!s}, at {worst} ({np.sum(errors > 1)} of {errors.size} differ)"


def difference(entry, ours, theirs, form_only, in_float64):
    """The first difference in words, or None. `in_float64()` gives PyTorch's result at double precision."""
    ours, theirs = leaves(ours), leaves(theirs)
    if list(ours) != list(theirs):
        return f"gives {list(ours)[:8]}, not {list(theirs)[:8]}"
    for path, expected in theirs.items():
        actual = ours[path]
        if isinstance(expected, torch.Tensor):
            found = _tensor_difference(entry, actual, expected, form_only, lambda p=path: leaves(in_float64()).get(p))
        else:
            same = type(actual) is type(expected) and (actual == expected or repr(actual) == repr(expected))
            found = None if same else f"is {actual!r}, not {expected!r}"
        if found:
            return f"{path} {found}"
    return None
