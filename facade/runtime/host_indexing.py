"""NumPy rules for gathers and scatters."""

from __future__ import annotations

from typing import Any

import numpy as np
from jax import lax

from facade.runtime.host_types import Function, Rule, Unsupported
from facade.runtime.listings import Step

# `ufunc.at` is four times as fast on a vector as on rows, which from here on repays numbering the elements.
_MANY_UPDATES = 1024


def _positions(
    operand: Any,
    moved: Any,
    window_axes: Any,
    dropped: Any,
    indexed: Any,
    operand_batch: Any,
    index_batch: Any,
    *,
    checked: bool,
) -> Function:
    """For a gather or scatter: where in `operand` each element of `moved` lies, and if `checked`, whether in bounds.

    The arrays of positions have `moved`'s shape only when they are broadcast together.
    """
    if operand.size == 0 or len(operand.shape) == 0:
        raise Unsupported
    batch_axes = [axis for axis in range(len(moved.shape)) if axis not in window_axes]
    windows = dict(
        zip([a for a in range(len(operand.shape)) if a not in (*dropped, *operand_batch)], window_axes, strict=True)
    )
    along = windows | {axis: batch_axes[source] for axis, source in zip(operand_batch, index_batch, strict=True)}
    grids = np.indices(moved.shape, sparse=True)
    offsets = [grids[along[axis]] if axis in along else 0 for axis in range(len(operand.shape))]
    if not indexed:
        offsets = [np.broadcast_to(offset, moved.shape) for offset in offsets]
    aligned = [size if axis in batch_axes else 1 for axis, size in enumerate(moved.shape)]

    def positions(indices: Any) -> tuple[tuple[Any, ...], Any]:
        found, inside = list(offsets), np.True_
        for column, axis in enumerate(indexed):
            start = indices[..., column].reshape(aligned).astype(np.int64)
            last = operand.shape[axis] - (moved.shape[windows[axis]] if axis in windows else 1)
            clamped = np.minimum(np.maximum(start, 0), last)
            inside = inside & (clamped == start) if checked else inside
            found[axis] = found[axis] + clamped
        return tuple(found), inside

    return positions


def _lookup_axis(operand: Any, moved: Any, window_axes: Any, dropped: Any, indexed: Any, *batches: Any) -> int | None:
    """The axis, if a gather or scatter is a plain lookup along one, as an embedding's is."""
    if len(indexed) != 1 or tuple(dropped) != tuple(indexed) or any(batches):
        return None
    axis, rank = indexed[0], len(moved.shape)
    after = rank - len(operand.shape) + axis + 1
    others = operand.shape[:axis] + operand.shape[axis + 1 :]
    in_place = tuple(window_axes) == (*range(axis), *range(after, rank))
    return axis if in_place and moved.shape[:axis] + moved.shape[after:] == others else None


def _all_below(indices: Any, limit: int) -> bool:
    return bool(indices.size and indices.astype(np.uint64).max() < limit)


def gather_rule(step: Step) -> Function:
    fills = step.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP
    positions = _positions(step.operands[0], step.results[0], *step.params["dimension_numbers"], checked=fills)
    axis = _lookup_axis(step.operands[0], step.results[0], *step.params["dimension_numbers"])

    def gather(x: Any, indices: Any) -> Any:
        if axis is not None and _all_below(indices, x.shape[axis]):
            if x.flags.c_contiguous:  # Any other, `take` would first copy whole.
                return x.take(indices[..., 0], axis)
            return x[(*[slice(None)] * axis, indices[..., 0])]
        where, inside = positions(indices)
        return np.where(inside, x[where], np.asarray(step.params["fill_value"], x.dtype)) if fills else x[where]

    return gather


def scatter_with(combine: Function) -> Rule:
    """The rule changes its first argument."""

    def rule(step: Step) -> Function:
        operand, _, moved = step.operands
        clips = step.params["mode"] == lax.GatherScatterMode.CLIP
        positions = _positions(operand, moved, *step.params["dimension_numbers"], checked=not clips)
        axis = _lookup_axis(operand, moved, *step.params["dimension_numbers"])
        flattens = isinstance(getattr(combine, "__self__", None), np.ufunc) and moved.size >= _MANY_UPDATES
        width = operand.size // operand.shape[0]

        def scatter(x: Any, indices: Any, updates: Any) -> Any:
            target = x
            if axis is not None and _all_below(indices, x.shape[axis]):
                where = (*[slice(None)] * axis, indices[..., 0])
                if flattens and axis == 0 and x.flags.c_contiguous:
                    where = ((indices.astype(np.int64) * width + np.arange(width)).ravel(),)
                    target, updates = x.reshape(-1), updates.ravel()
            else:
                where, inside = positions(indices)
                if not inside.all():
                    inside, *whole = np.broadcast_arrays(inside, *where)
                    where, updates = tuple(position[inside] for position in whole), updates[inside]
            combine(target, where, updates)
            return x

        return scatter

    return rule
