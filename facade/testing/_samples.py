"""Random tensors for tests."""

from __future__ import annotations

import math
from typing import Any

from facade.core.tensor import Tensor
from facade.functions.creation import finish, new_shape
from facade.functions.factories import empty
from facade.functions.limits import finfo, iinfo
from facade.runtime import dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype


def make_tensor(
    *shape: Any,
    dtype: dtype,
    device: DeviceLike,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Random values from `low` up to `high`, by default from -9 to 9, as far as the dtype reaches."""
    inexact = dtypes.is_inexact(dtype)
    if requires_grad and not inexact:
        raise ValueError(f"make_tensor: a tensor of {dtype} cannot require gradients")
    if noncontiguous and memory_format is not None:
        raise ValueError("make_tensor: give noncontiguous or memory_format, not both")
    low, high = _range(dtype, low, high)

    size = new_shape(shape or ((),))
    if noncontiguous and math.prod(size) > 1:
        result = empty(*size[:-1], 2 * size[-1], dtype=dtype, device=device)[..., ::2].detach()
    else:
        result = empty(size, dtype=dtype, device=device, memory_format=memory_format)
    if inexact:
        result.uniform_(low, high)
    else:
        result.random_(math.ceil(low), math.ceil(high))
    if exclude_zero:
        result[result == 0] = finfo(dtype).tiny if inexact else 1
    return finish(result, requires_grad)


def _range(dtype: dtype, low: float | None, high: float | None) -> tuple[float, float]:
    least: float
    most: float
    if dtypes.is_inexact(dtype):
        least, most, default_high = finfo(dtype).min / 2, finfo(dtype).max / 2, 9
    else:
        least, most = (0, 2) if dtype is dtypes.bool else (iinfo(dtype).min, iinfo(dtype).max + 1)
        default_high = 10
    low, high = -9 if low is None else low, default_high if high is None else high
    if not low < high or high < least or low >= most:
        raise ValueError(f"make_tensor: [{low}, {high}) holds no value of {dtype}")
    return max(low, least), min(high, most)
