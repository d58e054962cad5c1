"""Views: tensors that show part of another's cell, and follow writes to it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import jax.numpy as jnp

from facade.core.dispatch import apply
from facade.core.kernels import Array, Raw
from facade.core.layouts import Layout, contiguous_layout
from facade.core.modes import inference_mode, mode, no_grad
from facade.core.nodes import Edge
from facade.core.operators import Operator, parameters_of
from facade.core.tensor import Tensor, wrap
from facade.runtime.pending import current
from facade.runtime.values import Shape, Value, concrete

LARGE_VIEW = 1 << 14
"""A view of fewer elements takes next to no time to copy."""


class ViewOperator(Operator):
    """An operator whose result aliases its first operand."""

    layout: Callable[..., Layout]
    """Gives the result's layout, from the source's layout, the result's shape and the other arguments by name."""
    put: Operator | None
    """Takes the source, a new value for the view and the other arguments, and gives the new source."""


class Step:
    """One view operation, linked to the steps that lead to it from the whole cell."""

    __slots__ = ("cell_shape", "layout", "offsets", "operator", "placed", "previous", "shape", "static")
    previous: Step | None
    operator: ViewOperator
    offsets: tuple[Any, ...]
    static: tuple[Any, ...]
    cell_shape: Shape
    shape: Shape
    layout: Layout | None
    """None until it is needed."""
    placed: bool
    """Whether the layout's offset is right. It is not if it depends on an index in a tensor."""

    def take(self, source: Tensor) -> Tensor:
        result: Tensor = apply(self.operator, (source, *self.offsets), self.static)
        return result

    def may_repeat_elements(self) -> bool:
        """False if every step so far can be undone, which is quicker to see than the strides."""
        step: Step | None = self
        while step is not None and step.operator.put is not None:
            step = step.previous
        return step is not None

    def since(self, start: Step | None) -> list[Step]:
        """The steps after `start`, up to and including this one."""
        steps = []
        step: Step | None = self
        while step is not start and step is not None:
            steps.append(step)
            step = step.previous
        return steps[::-1]


class View:
    """How a tensor's value follows from its cell, with the value as of `version`.

    Gradients flow to `base`. While that lies at step `anchor`, the later steps lead from it to this view,
    and otherwise the way leads through the whole cell. A detached view has no base.
    """

    __slots__ = ("anchor", "base", "base_edge", "step", "taped", "value", "version")
    step: Step
    value: Value
    version: int
    base: Tensor | None
    anchor: Step | None
    base_edge: Edge | None
    """The base's edge when this view's was derived from it."""
    taped: bool
    """False for a view that was made in no-grad mode."""

    def live_base(self, tensor: Tensor) -> Tensor | None:
        """The base, unless it has since been pointed at other data."""
        base = self.base
        return base if base is not None and base._cell is tensor._cell else None

    def derive(self, base: Tensor) -> Tensor:
        """This view's contents, as a function of the base's."""
        if step_of(base) is self.anchor:
            return follow(base, self.step.since(self.anchor))
        return follow(whole_of(base), self.step.since(None))

    def merge(self, base: Tensor, new: Tensor) -> Tensor:
        """The base's contents, once this view's are `new`."""
        step = step_of(base)
        if step is self.anchor:
            return put_back(base, self.step.since(self.anchor), new)
        whole = put_back(whole_of(base), self.step.since(None), new)
        return whole if step is None else follow(whole, step.since(None))

    def forget(self) -> None:
        """Let go of a value that a write is about to outdate, or a cut would compute it for its own sake."""
        self.version = -1
        self.value = concrete(None, self.value.spec)

    def refresh(self, tensor: Tensor) -> None:
        """Catch up with a write. If the write gave the base a new node, derive this view's from it."""
        base, recorder = self.live_base(tensor), current.recorder
        if tensor._requires_grad and tensor._edge is None:
            base = None  # This view was made a leaf, and stays one.
        # If it is from outside a trace, it will outlast what that records, and must catch up once more.
        lasts = not recorder.symbolic or recorder.made(tensor._cell.value)
        if base is not None and self.taped and base.grad_fn is not None and base._edge is not self.base_edge:
            with inference_mode(False):
                fresh = self.derive(base)
            move_on_tape(tensor, fresh._edge)
            self.base_edge = base._edge if lasts else None
        else:
            fresh = follow(wrap(tensor._cell.value), self.step.since(None))
        self.value, self.version = fresh._value(), tensor._cell.version if lasts else -1


def view_of(tensor: Tensor) -> View | None:
    return tensor._view  # type: ignore[return-value]


def step_of(tensor: Tensor) -> Step | None:
    view: Any = tensor._view
    return None if view is None else view.step


def follow(source: Tensor, steps: list[Step]) -> Tensor:
    for step in steps:
        source = step.take(source)
    return source


def put_back(source: Tensor, steps: list[Step], new: Tensor) -> Tensor:
    """`source`, with the part that `steps` select replaced by `new`."""
    if len(steps) == 1 and (put := steps[0].operator.put) is not None:
        new = apply(put, (source, new, *steps[0].offsets), steps[0].static)
        return new
    # A step that repeats elements cannot be undone alone, but only with the later ones that choose among the copies.
    runs: list[list[Step]] = []
    for step in steps:
        if runs and runs[-1][0].operator.put is None and _layout_at(runs[-1][-1]).repeats_elements():
            runs[-1].append(step)
        else:
            runs.append([step])
    sources = [source]
    for run in runs[:-1]:
        sources.append(follow(sources[-1], run))
    for run, part in zip(reversed(runs), reversed(sources), strict=False):
        step = run[0]
        if step.operator.put is not None:
            new = apply(step.operator.put, (part, new, *step.offsets), step.static)
        elif new.dtype is part.dtype and all(later.operator.name != "conj" for later in run):
            new = apply(_PUT_AT, (part, follow(apply(_POSITIONS, (part,), ()), run), new), ())
        else:
            raise NotImplementedError("cannot write through a view that repeats elements and then converts them")
    return new


def _positions(source: Array) -> Array:
    return jnp.arange(source.size, dtype=jnp.int64).reshape(source.shape)


def _put_at(source: Array, positions: Raw, new: Array) -> Array:
    return source.ravel().at[positions.ravel()].set(new.ravel()).reshape(source.shape)


# Steps that only move elements can be undone by applying them to the positions of the elements, then scattering.
_POSITIONS = Operator("positions", _positions, parameters_of(_positions), differentiable=False)
_PUT_AT = Operator("put", _put_at, parameters_of(_put_at), linear=True, node="CopySlices")


def whole_of(tensor: Tensor) -> Tensor:
    """All the contents of the tensor's cell. The part that the tensor shows passes gradients back to it."""
    step = step_of(tensor)
    if step is None:
        return tensor
    whole = wrap(tensor._cell.value)
    return put_back(whole, step.since(None), tensor) if mode.taping and tensor.requires_grad else whole


def move_on_tape(tensor: Tensor, edge: Edge | None) -> None:
    """Give a tensor a new node. `retain_grad` follows the tensor, while its hooks stay with the old value."""
    old = tensor._edge
    tensor._edge, tensor._requires_grad = edge, edge is not None
    hooks = None if old is None else old[0]._hooks
    if hooks is not None and old is not None and (retained := hooks.retained.pop(old[1], None)) and edge is not None:
        edge[0]._own_hooks().retained[edge[1]] = retained


def apply_view(operator: ViewOperator, operands: tuple[Any, ...], static: tuple[Any, ...]) -> Tensor:
    return as_view(apply(operator, operands, static), operands[0], operator, operands[1:], static)


def as_view(
    result: Tensor,
    source: Tensor,
    operator: ViewOperator,
    offsets: tuple[Any, ...],
    static: tuple[Any, ...],
    kind: type[View] = View,
) -> Tensor:
    """Make `result`, a new tensor equal to this step of `source`, an alias of `source`."""
    view = kind()
    view.value = value = result._cell.value
    cell = source._cell
    view.version = cell.version
    view.taped = mode.taping
    outer: Any = source._view
    previous = None if outer is None else outer.step
    view.step = step = Step()
    step.previous, step.operator, step.layout = previous, operator, None
    step.offsets, step.static = offsets, static
    step.cell_shape, step.shape = cell.value.spec.shape, value.spec.shape
    is_a_base = outer is None or outer.base is None or type(outer) is SealedView
    if is_a_base or (source._requires_grad and source._edge is None):
        view.base, view.anchor, view.base_edge = source, previous, source._edge
    else:
        view.base, view.anchor, view.base_edge = outer.base, outer.anchor, outer.base_edge
        view.taped = view.taped and outer.taped
    result._cell, result._view = cell, view
    return result


def view_of_cell(operator: ViewOperator, source: Tensor, offsets: tuple[Any, ...], static: tuple[Any, ...]) -> Tensor:
    """`apply_view`, for an operator that looks past `source` at the whole of its cell."""
    result = as_view(apply(operator, (whole_of(source), *offsets), static), source, operator, offsets, static)
    view = cast(View, result._view)
    view.step.previous = view.anchor = None
    return result


def detached(tensor: Tensor) -> Tensor:
    """An alias of the same data that is not on the tape."""
    value = tensor._value()
    alias = wrap(value)
    alias._cell = tensor._cell
    if (step := step_of(tensor)) is not None:
        view = alias._view = View()
        view.step, view.value, view.version, view.taped = step, value, tensor._cell.version, True
        view.base = view.anchor = view.base_edge = None
    return alias


class SealedView(View):
    """An alias of a custom Function's input that the Function returned.

    Its node cannot be derived again from its base's, because that would skip the custom backward step.
    """

    __slots__ = ()

    def refresh(self, tensor: Tensor) -> None:
        if self.base is not None and self.base.grad_fn is not None and self.base._edge is not self.base_edge:
            raise RuntimeError(SEALED)
        super().refresh(tensor)


SEALED = (
    "the output of a custom Function is a view of its input, and one of them is being or has been modified in place, "
    "which would bypass the Function's backward; clone() the output"
)


def sealed_alias(output: Tensor, source: Tensor) -> Tensor:
    """`output`, which shares a cell with the Function's input `source`, as a view that refuses taped writes."""
    with no_grad():
        alias: Tensor = output.view(output.shape)
    plain, view = cast(View, alias._view), SealedView()
    view.step, view.value, view.version, view.taped = plain.step, plain.value, plain.version, True
    view.base, view.anchor, view.base_edge = source, step_of(source), source._edge
    alias._view = view
    return alias


def point_at(tensor: Tensor, source: Tensor) -> None:
    """Make `tensor` show the data of `source` from now on. Its place on the tape stays."""
    alias = detached(source)
    tensor._cell, tensor._view = alias._cell, alias._view


def layout_of(tensor: Tensor) -> Layout:
    """The tensor's shape, strides and offset. If the offset depends on an index in a tensor, this reads the index."""
    layout, last = strides_of(tensor), step_of(tensor)
    if last is not None and not last.placed:
        layout = contiguous_layout(last.cell_shape)
        for step in last.since(None):
            layout = _next_layout(layout, step.operator, step.shape, tuple(map(int, step.offsets)), step.static)
    return layout


def strides_of(tensor: Tensor) -> Layout:
    """`layout_of`, for callers that do not use the offset. It never reads a value."""
    view: Any = tensor._view
    return contiguous_layout(tensor._cell.value.spec.shape) if view is None else _layout_at(view.step)


def is_placed(tensor: Tensor) -> bool:
    """Whether `layout_of` has no index to read."""
    strides_of(tensor)
    return (step := step_of(tensor)) is None or step.placed


def _layout_at(last: Step) -> Layout:
    unknown = []
    step: Step | None = last
    while step is not None and step.layout is None:
        unknown.append(step)
        step = step.previous
    layout = (step and step.layout) or contiguous_layout(last.cell_shape)
    placed = step is None or step.placed
    for step in reversed(unknown):
        offsets = step.offsets
        if offsets and isinstance(offsets[0], Tensor):
            offsets, placed = (0,), False
        layout = _next_layout(layout, step.operator, step.shape, offsets, step.static)
        step.placed, step.layout = placed, layout
    return layout


@lru_cache(maxsize=4096)
def _next_layout(
    source: Layout, operator: ViewOperator, shape: Shape, offsets: tuple[int, ...], static: tuple[Any, ...]
) -> Layout:
    _, *arguments = operator.assign((None, *offsets), static)
    return operator.layout(source, shape, **{parameter.name: given for parameter, given in arguments})
