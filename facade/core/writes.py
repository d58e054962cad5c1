"""In-place writes. Each computes a new value with ordinary operators, and puts it in the shared cell."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from facade.core.modes import inference_mode, mode, no_grad
from facade.core.tensor import Cell, Tensor, wrap
from facade.core.views import LARGE_VIEW, SEALED, SealedView, View, move_on_tape, put_back, strides_of, view_of
from facade.runtime import dtypes
from facade.runtime.recording import note_write
from facade.runtime.values import Value


def update(target: Tensor, result: Tensor, name: str) -> Tensor:
    """Finish an in-place operator: write the result of its pure form into its first operand."""
    if result is target:
        return target
    spec, new = target._spec, result._spec
    if new is not spec:
        if new.shape != spec.shape:
            raise RuntimeError(f"{name}: the result has shape {list(new.shape)}, but the tensor has {list(spec.shape)}")
        if not dtypes.can_cast(new.dtype, spec.dtype):
            raise RuntimeError(f"{name}: result type {new.dtype} can't be cast to the desired output type {spec.dtype}")
        result = result.to(spec.dtype)
    return write(target, result)


def write_out(out: Any, result: Any, name: str) -> Any:
    """Honour `out=`. A tensor of another shape is resized."""
    if not isinstance(result, Tensor):
        if not isinstance(out, (tuple, list)) or len(out) != len(result):
            raise TypeError(f"{name}: out must be a tuple of {len(result)} Tensors")
        written = [write_out(target, part, name) for target, part in zip(out, result, strict=True)]
        return getattr(result, "_make", type(result))(written)
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a Tensor, not {type(out).__name__}")
    if mode.taping and (result.requires_grad or out.requires_grad):
        raise RuntimeError(f"{name}: functions with out= don't support gradients, but an argument requires grad")
    _check_distinct(out)
    if out.shape != result.shape and dtypes.can_cast(result.dtype, out.dtype):
        if out._spec.numel:
            warnings.warn(f"{name}: out was resized from {list(out.shape)} to {list(result.shape)}", stacklevel=3)
        out.resize_(result.shape)
    return update(out, result, name)


def write(target: Tensor, new: Tensor, uniform: bool = False) -> Tensor:
    """Give `target`, and so its aliases, the contents of `new`, which has the same shape and dtype.

    `uniform` says that all of `new`'s elements are equal, so a view may repeat elements of its base.
    """
    value = new._value()
    view = view_of(target)
    if target._cell.inference and not mode.inference:
        raise RuntimeError("a tensor made in inference mode cannot be updated in place outside it; clone() it first")
    if view is not None and not uniform:
        _check_distinct(target)

    base = None if view is None else view.base
    taped = mode.taping and (target.requires_grad or new._requires_grad or (base is not None and base.requires_grad))
    if taped:
        check_writable(target)
        if view is not None and base is not None:
            write(base, view.merge(base, new))
            return target
        move_on_tape(target, new._edge if new._edge is not None or not new._requires_grad else new.clone()._edge)
    if view is not None:
        value = put_back(wrap(target._cell.value), view.step.since(None), wrap(value))._value()
        if view.value.spec.numel >= LARGE_VIEW:
            view.forget()
    store(target._cell, value)
    return target


def _check_distinct(target: Tensor) -> None:
    view = view_of(target)
    if view is not None and view.step.may_repeat_elements() and strides_of(target).repeats_elements():
        raise RuntimeError("more than one element of the written-to tensor is the same element; clone() it first")


def store(cell: Cell, value: Value) -> None:
    note_write(cell.value, value)
    cell.value = value
    cell.version += 1


def check_writable(target: Tensor) -> None:
    """Refuse a write whose gradient would have nowhere to go."""
    if target._requires_grad and target._edge is None:
        raise RuntimeError("a leaf Variable that requires grad is being used in an in-place operation")
    view = view_of(target)
    if view is None or view.base is None:
        return
    if isinstance(view, SealedView):
        raise RuntimeError(SEALED)
    if not view.taped:
        raise RuntimeError("a view that was made in no-grad mode is being modified in place with grad mode enabled")
    if view.base.requires_grad and view.base.is_leaf:
        raise RuntimeError("a view of a leaf Variable that requires grad is being used in an in-place operation")
    if view.live_base(target) is None:
        raise RuntimeError("a view is being modified in place after its base was given other data; clone() it first")


def change_view(tensor: Tensor, viewer: Callable[[Tensor], Tensor]) -> Tensor:
    """Finish an in-place shape operator: make `tensor` show what `viewer(tensor)` shows. Its aliases do not change."""
    if mode.taping and tensor.requires_grad:
        check_writable(tensor)
    # Even in no-grad mode, the tensor's node must take a gradient of the new shape.
    with inference_mode(False) if tensor.grad_fn is not None else no_grad():
        result = viewer(tensor)
    old, new = view_of(tensor), view_of(result)
    assert new is not None
    new.taped = old is None or old.taped
    if old is None or old.base is None or new.base is tensor:
        new.base = new.anchor = new.base_edge = None
    if tensor._edge is not None:
        move_on_tape(tensor, result._edge)
    # Dropping steps that have cancelled out keeps a loop of unsqueeze_ and squeeze_ from lengthening its program.
    tensor._view = None if new.base is None and _shows_whole_cell(result, new) else new
    return tensor


def _shows_whole_cell(tensor: Tensor, view: View) -> bool:
    whole = tensor._cell.value.spec
    return view.value.spec is whole and not whole.dtype.is_complex and strides_of(tensor).is_contiguous()
