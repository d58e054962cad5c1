"""Shorter paths for Python loops over single elements or rows, where each recorded operation counts.

A *point* is a position in each of the first dimensions of a tensor that does not require gradients.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.declare import op
from facade.core.dispatch import apply
from facade.core.elements import Point, pick, source_of
from facade.core.kernels import Array, Offset, Scalar
from facade.core.strided import layout_in_cell
from facade.core.tensor import Tensor
from facade.core.views import LARGE_VIEW, Step, View, apply_view, is_placed, step_of
from facade.core.writes import write
from facade.functions.copying import cast
from facade.functions.operands import check_fits
from facade.functions.slicing import SELECT, SELECT_AT, as_a_block, known_position, put_selected_at, selected_at
from facade.runtime import dtypes

_ADDED_AS_THEY_ARE = frozenset(
    (dtypes.float32, dtypes.float64, dtypes.int64, dtypes.int32, dtypes.int16, dtypes.int8, dtypes.uint8)
)


def point_in(input: Tensor, index: Any) -> Point | None:
    """The subscript as a point, if it is one and is in range."""
    shape, items = input._spec.shape, index if type(index) is tuple else (index,)
    if not 0 < len(items) <= len(shape) or input._requires_grad:
        return None
    for axis, item in enumerate(items):
        if type(item) is not int or not 0 <= item < shape[axis]:
            return _unusual_point(items, shape)
    return items


def _unusual_point(items: tuple[Any, ...], shape: Point) -> Point | None:
    point = []
    for item, size in zip(items, shape, strict=False):
        if isinstance(item, np.integer):
            item = int(item)
        elif isinstance(item, Tensor):
            item = known_position(item)
        if type(item) is not int or not -size <= item < size:
            return None
        point.append(item % size)
    return tuple(point)


def _way(step: Step | None) -> tuple[Step | None, Point]:
    """Where the step starts from, and the point that it selects there. Any other step selects all of itself."""
    if step is not None and (step.operator is SELECT_AT or (step.operator is SELECT and step.static == (0,))):
        return step.previous, step.offsets
    return step, ()


def _from_base(input: Tensor, point: Point) -> tuple[Tensor, Point]:
    """`x[i][j]` becomes `x[i, j]`, so that a write to it need not go by way of the row."""
    view: Any = input._view
    if type(view) is View and view.taped and (base := view.live_base(input)) is not None and not base._requires_grad:
        start, first = _way(view.step)
        if first and start is step_of(base):
            return base, first + point
        if base._spec.numel >= LARGE_VIEW and (found := _point_in_base(input, point, base)):
            return base, found
    return input, point


def select_at(input: Tensor, point: Point) -> Tensor:
    """`input[point]` as one step."""
    if input._view is not None:
        input, point = _from_base(input, point)
    if len(point) == len(input._spec.shape):
        return pick(SELECT_AT, input, point, (len(point),))
    if input._view is not None and (block := as_a_block(input, 0, point)) is not None:
        return block
    return apply_view(SELECT_AT, (input, *point), (len(point),))


def _point_in_base(input: Tensor, point: Point, base: Tensor) -> Point | None:
    """Where a view's element lies in its base. A write to it by way of the view would copy all of that."""
    if len(point) < len(input._spec.shape) or base._view is not None:
        return None
    if not is_placed(input) or (layout := layout_in_cell(input)) is None:
        return None
    offset = layout.offset + sum(map(operator.mul, point, layout.strides))
    return tuple(map(int, np.unravel_index(offset, base._spec.shape)))


def is_view_at(input: Tensor, point: Point, value: Any) -> bool:
    """Whether `value` is the view `input[point]`, as it is when `x[i] += y` has written through it and assigns it."""
    if not isinstance(value, Tensor) or value._cell is not input._cell or value._requires_grad:
        return False
    (start, found), own = _way(step_of(value)), step_of(input)
    if start is not own:
        own, first = _way(own)
        point = first + point
    return start is own and found == point and not (_base_requires_grad(input) or _base_requires_grad(value))


def _base_requires_grad(tensor: Tensor) -> bool:
    """A view learns that a write has put its base on the tape only when it is next used."""
    return tensor._view is not None and (base := tensor._view.base) is not None and base._requires_grad


@op(linear=True)
def _filled_at(input: Array, value: Scalar, point: Sequence[Offset]) -> Array:
    return put_selected_at(input, jnp.broadcast_to(cast(value, input.dtype), input.shape[len(point) :]), point)


def has_put_at(input: Tensor, point: Point, value: Any) -> bool:
    """Do `input[point] = value` in one operation, unless that takes a view, a conversion or a gradient."""
    if input._view is not None:
        input, point = _from_base(input, point)
        if input._view is not None:
            return False
    spec = input._spec
    if type(value) is int or type(value) is float:
        check_fits("fill_", value, spec.dtype)
        write(input, _filled_at(input, value, point))
        return True
    if not isinstance(value, Tensor) or value.requires_grad:
        return False
    new = value._spec
    if new.dtype is not spec.dtype or new.device is not spec.device or new.shape != spec.shape[len(point) :]:
        return False
    assert SELECT_AT.put is not None
    write(input, apply(SELECT_AT.put, (input, value, *point), (len(point),)))
    return True


@op(differentiable=False)
def _added_at(input: Array, amount: Scalar, point: Sequence[Offset], subtracts: bool) -> Array:
    old, amount = selected_at(input, point), amount.astype(input.dtype)
    return put_selected_at(input, old - amount if subtracts else old + amount, point)


def has_added(element: Tensor, amount: Any, subtracts: bool = False) -> bool:
    """Do `element += amount` in one operation on its source, unless that takes a view, a conversion or a gradient."""
    if (source := source_of(element)) is None or source._view is not None or element._requires_grad:
        return False
    view: Any = element._view
    spec, kind = view.value.spec, type(amount)
    if spec.dtype not in _ADDED_AS_THEY_ARE:
        return False
    is_a_number = kind is int or (kind is float and spec.differentiable)
    if not (is_a_number or (kind is Tensor and amount._spec is spec and not amount.requires_grad)):
        return False
    write(source, _added_at(source, amount, view.step.offsets, subtracts))
    return True
