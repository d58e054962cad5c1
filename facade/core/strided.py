"""A view as NumPy strides over its cell's data, which shows its contents without running any operation."""

from __future__ import annotations

from typing import Any

import numpy as np

from facade.core.layouts import Layout
from facade.core.tensor import Tensor
from facade.core.views import layout_of, step_of
from facade.runtime.recording import read
from facade.runtime.values import HostArray

_CHANGE_ELEMENTS = ("conj", "view_dtype")


def layout_in_cell(tensor: Tensor) -> Layout | None:
    """Where the tensor's elements lie in its cell. None if it shows them changed, or as another dtype."""
    if tensor.dtype is not tensor._cell.value.spec.dtype:
        return None
    last = step_of(tensor)
    changed = last is not None and any(step.operator.name in _CHANGE_ELEMENTS for step in last.since(None))
    return None if changed else layout_of(tensor)


def strided(data: HostArray, layout: Layout, dtype: np.dtype[Any]) -> HostArray:
    """The elements of the contiguous `data` that `layout` selects, as a view."""
    shape, strides, offset = layout
    width = dtype.itemsize
    return np.ndarray(shape, dtype, data, offset * width, [stride * width for stride in strides])


def host_array(tensor: Tensor) -> HostArray:
    """The tensor's contents, which the caller must not change."""
    if tensor._view is not None and tensor._spec.numel and (layout := layout_in_cell(tensor)) is not None:
        whole = read(tensor._cell.value)
        if whole.flags.c_contiguous:
            return strided(whole, layout, whole.dtype)
    return read(tensor._value())
