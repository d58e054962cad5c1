"""Views of single elements. A Python loop may pick thousands, so one records nothing until an operator needs its value.

Most never do: they are read as numbers, serve as indices, or are added to in place, and their source will do for that.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from facade.core.planning import make_plan
from facade.core.plans import Plan
from facade.core.tensor import Tensor, wrap
from facade.core.views import View, ViewOperator, apply_view, as_view, step_of
from facade.runtime import devices
from facade.runtime.host_types import HOST_ELEMENTS
from facade.runtime.pending import current
from facade.runtime.recording import cut, read, record
from facade.runtime.tiers import Cause
from facade.runtime.values import Spec, Value, concrete, spec_of

Point = tuple[int, ...]
# Once so many of a pending tensor's elements have been indices, the rest will probably follow.
MANY_PICKS = 8


class Element(View):
    """It starts out stale, and is like any other view once it has been refreshed."""

    __slots__ = ("batch", "picked_at", "source")
    source: Tensor | None
    """What it was picked from, until then."""
    picked_at: int
    """The cell's version at that time."""
    batch: object
    """The pending work that it would have been part of."""

    def refresh(self, tensor: Tensor) -> None:
        source, recorder, step = source_of(tensor), current.recorder, self.step
        if source is None:
            self.source = None
            return super().refresh(tensor)
        whole = source._value()
        # A cut would have computed it. If it is kept, as a label may be, its first use must look like its later ones.
        if self.batch is not recorder.batch and is_at_hand(whole):
            self.value = concrete(np.array(read(whole)[step.offsets]), _placeholder(whole.spec).spec)
        else:
            plan = _plan(step.operator, step.static, whole.spec)
            self.value = record(plan.call, (whole,), step.offsets)
        if not recorder.symbolic:  # A trace's values end with it.
            self.source, self.version = None, self.picked_at


@lru_cache(maxsize=256)
def _placeholder(whole: Spec) -> Value:
    return concrete(None, spec_of((), whole.dtype, whole.device))


@lru_cache(maxsize=256)
def _plan(operator: ViewOperator, static: tuple[Any, ...], whole: Spec) -> Plan:
    return make_plan(operator, static, [whole, *[int] * len(whole.shape)])


def pick(operator: ViewOperator, source: Tensor, point: Point, static: tuple[Any, ...]) -> Tensor:
    """`apply_view`, for an operator that gives the element at a point."""
    whole, recorder = source._value(), current.recorder
    if source._requires_grad or recorder.symbolic or recorder.eager:
        return apply_view(operator, (source, *point), static)
    element = as_view(wrap(_placeholder(whole.spec)), source, operator, point, static, Element)
    view: Any = element._view
    view.source, view.batch, view.picked_at, view.version = source, recorder.batch, view.version, -1
    return element


def source_of(tensor: Tensor) -> Tensor | None:
    """For an element that has no value yet: the tensor that it was picked from, if that is still as it was."""
    view: Any = tensor._view
    source: Tensor | None = view.source if type(view) is Element else None
    if source is None or source._requires_grad or (cell := source._cell) is not tensor._cell:
        return None
    return source if cell.version == view.picked_at and step_of(source) is view.step.previous else None


def is_at_hand(value: Value, may_fetch: bool = False) -> bool:
    """Whether reading all of a value would run nothing. Fetching even a small one from an accelerator holds that up."""
    if value.recorder is not None or current.recorder.symbolic:
        return False
    is_near = type(value.buffer) is np.ndarray or devices.is_host(value.spec.device)
    return is_near or (may_fetch and value.spec.numel <= HOST_ELEMENTS)


def known_number(tensor: Tensor, may_fetch: bool = False) -> Any:
    """The number in an element of a tensor at hand, or one that was worked out at once from such. Otherwise None."""
    view: Any = tensor._view
    if tensor._requires_grad:
        return None
    if view is None:
        return None if current.recorder.symbolic else getattr(tensor._cell.value, "number", None)
    if (source := source_of(tensor)) is not None:
        return read(whole).item(view.step.offsets) if is_at_hand(whole := source._value(), may_fetch) else None
    is_fresh = type(view) is Element and view.version == tensor._cell.version
    return read(view.value).item() if is_fresh and is_at_hand(view.value) else None


def known_index(index: Tensor) -> int | None:
    """`known_number`. Outside a forward pass, a tensor is read once many of its elements have been indices."""
    number: int | None = known_number(index)
    if number is None and (source := source_of(index)) is not None:
        whole, recorder = source._value(), current.recorder
        whole.picks = getattr(whole, "picks", 0) + 1
        if whole.picks >= MANY_PICKS and not (recorder.is_in_a_pass or recorder.symbolic):
            if whole.recorder is recorder:
                cut(Cause.READ)
            number = known_number(index, may_fetch=True)
    return number


def expect_picks(source: Tensor) -> None:
    """Call when a loop is to go through a tensor's elements."""
    if source._spec.numel >= MANY_PICKS:
        source._value().picks = MANY_PICKS
