"""In-place writes. Each computes a new value with ordinary operators, and puts it in the shared cell."""

from __future__ import annotations

import warnings
from typing import Any

import jax.numpy as jnp

from facade.core.dispatch import apply
from facade.core.kernels import Array, DType, Raw
from facade.core.modes import mode
from facade.core.operators import Operator, parameters_of
from facade.core.tensor import Cell, Tensor, wrap
from facade.core.views import SEALED, SealedView, Step, follow, layout_of, move_on_tape, point_at, view_of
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
    if out.shape != result.shape and dtypes.can_cast(result.dtype, out.dtype):
        if out._spec.numel:
            warnings.warn(f"{name}: out was resized from {list(out.shape)} to {list(result.shape)}", stacklevel=3)
        if out._spec.numel != result._spec.numel or not out.is_contiguous():
            point_at(out, wrap(result.to(out.dtype)._value()))
            return out
        point_at(out, out.view(result.shape))
    return update(out, result, name)


def write(target: Tensor, new: Tensor, uniform: bool = False) -> Tensor:
    """Give `target`, and so its aliases, the contents of `new`, which has the same shape and dtype.

    `uniform` says that all of `new`'s elements are equal, so a view may repeat elements of its base.
    """
    value = new._value()
    view = view_of(target)
    if target._cell.inference and not mode.inference:
        raise RuntimeError("a tensor made in inference mode cannot be updated in place outside it; clone() it first")
    if view is not None and not uniform and layout_of(target).repeats_elements():
        raise RuntimeError("more than one element of the written-to tensor is the same element; clone() it first")

    base = None if view is None else view.base
    taped = mode.taping and (target.requires_grad or new._requires_grad or (base is not None and base.requires_grad))
    if taped:
        check_writable(target)
        if view is not None and base is not None:
            write(base, _put(base, view.step.since(view.anchor), new))
            return target
        move_on_tape(target, new._edge if new._edge is not None or not new._requires_grad else new.clone()._edge)
    if view is not None:
        value = _put(wrap(target._cell.value), view.step.since(None), wrap(value))._value()
    store(target._cell, value)
    return target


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


def _put(source: Tensor, steps: list[Step], new: Tensor) -> Tensor:
    """`source`, with the part that `steps` select replaced by `new`."""
    if any(step.operator.put is None for step in steps):
        positions = follow(apply(_POSITIONS, (source,), (dtypes.int64,)), steps)
        result: Tensor = apply(_PUT_AT, (source, positions, new), ())
        return result
    sources = [source]
    for step in steps[:-1]:
        sources.append(step.take(sources[-1]))
    for step in reversed(steps):
        assert step.operator.put is not None
        new = apply(step.operator.put, (sources.pop(), new, *step.offsets), step.static)
    return new


def _positions(source: Array, dtype: DType) -> Array:
    return jnp.arange(source.size, dtype=dtype).reshape(source.shape)


def _put_at(source: Array, positions: Raw, new: Array) -> Array:
    return source.ravel().at[positions.ravel()].set(new.ravel()).reshape(source.shape)


# Any view can be undone by applying its steps to the positions of the elements, then scattering.
_POSITIONS = Operator("positions", _positions, parameters_of(_positions), differentiable=False)
_PUT_AT = Operator("put", _put_at, parameters_of(_put_at), linear=True, node="CopySlices")
