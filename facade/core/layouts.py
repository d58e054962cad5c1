"""Strides. No data is laid out by them: they only decide when `view`, `reshape` and `contiguous` may alias."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from facade.runtime.values import Shape


class Layout(NamedTuple):
    shape: Shape
    strides: Shape
    offset: int

    def is_contiguous(self) -> bool:
        expected = contiguous_layout(self.shape).strides
        return 0 in self.shape or all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, expected, strict=True)
        )

    def repeats_elements(self) -> bool:
        return any(size > 1 and stride == 0 for size, stride in zip(self.shape, self.strides, strict=True))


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
