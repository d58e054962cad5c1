"""Strides. No data is laid out by them: they only decide when `view`, `reshape` and `contiguous` may alias."""

from __future__ import annotations

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from facade.runtime.values import Shape


class Layout(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int

    def is_contiguous(self) -> bool:
        return _is_contiguous(self.shape, self.strides)

    def repeats_elements(self) -> bool:
        return _repeats_elements(self.shape, self.strides)

    def end(self) -> int:
        """How many elements the data must have to hold this layout."""
        if 0 in self.shape:
            return 0
        return self.offset + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)) + 1


@lru_cache(maxsize=1024)
def _is_contiguous(shape: Shape, strides: Shape) -> bool:
    expected = contiguous_layout(shape).strides
    return 0 in shape or all(n == 1 or a == b for n, a, b in zip(shape, strides, expected, strict=True))


@lru_cache(maxsize=1024)
def _repeats_elements(shape: Shape, strides: Shape) -> bool:
    if 0 in shape:
        return False
    axes = sorted((stride, size) for size, stride in zip(shape, strides, strict=True) if size > 1)
    reach = 0
    for stride, size in axes:
        if stride <= reach:
            break
        reach += stride * (size - 1)
    else:
        return False
    count = math.prod(shape)
    if stride == 0 or count > Layout(shape, strides, 0).end():
        return True
    # The dimensions interleave, and may or may not collide.
    positions = reduce(np.add.outer, (np.arange(size) * stride for stride, size in axes))
    return len(np.unique(positions)) < count


@lru_cache(maxsize=1024)
def contiguous_layout(shape: Shape) -> Layout:
    strides, stride = [], 1
    for size in reversed(shape):
        strides.append(stride)
        stride *= max(size, 1)
    return Layout(shape, tuple(reversed(strides)), 0)


@lru_cache(maxsize=1024)
def reshaped(source: Layout, shape: Shape) -> Layout | None:
    """The same elements in another shape, or None if no strides describe that."""
    if shape == source.shape:
        return source
    if source.is_contiguous():
        return contiguous_layout(shape)._replace(offset=source.offset)

    # Merge neighbouring dimensions into runs of evenly spaced elements. A new dimension must lie within one run.
    runs: list[tuple[int, int]] = []
    for size, stride in zip(source.shape, source.strides, strict=True):
        if size == 1:
            continue
        if runs and runs[-1][1] == size * stride:
            size *= runs.pop()[0]
        runs.append((size, stride))

    strides = []
    left, stride = runs.pop()
    for size in reversed(shape):
        if left == 1 and size != 1:
            left, stride = runs.pop()
        if left % size:
            return None
        strides.append(stride)
        left, stride = left // size, stride * size
    return Layout(shape, tuple(reversed(strides)), source.offset)
