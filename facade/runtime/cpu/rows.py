"""Narrows a program to some of the rows of its batch, if no row depends on another."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import jax
from jax import lax

from facade.runtime.cpu.storing import ELEMENTWISE, REDUCTIONS
from facade.runtime.listings import Listing, Step, Variable


def narrowed(listing: Listing, batched: Collection[Variable], rows: range) -> Listing | None:
    """The listing for these rows of the `batched` inputs and of all the outputs, or None if it mixes rows."""
    steps: list[Step] = []
    axes = dict.fromkeys(batched, 0)
    parts = {variable: smaller(variable, 0, len(rows)) for variable in batched}

    def part(whole: Variable, axis: int | None) -> Variable:
        if axis is None or whole in parts:
            return parts.get(whole, whole)
        steps.append(slicing(whole, axis, rows))
        return steps[-1].results[0]

    for step in listing.steps:
        known = [(position, axes[operand]) for position, operand in enumerate(step.operands) if operand in axes]
        if known:
            axis = result_axis(step, *known[0])
            needed = operand_axes(step, *known[0])
            if axis is None or any(needed[position] != own for position, own in known):
                return None
            for result in step.results:
                axes[result], parts[result] = axis, smaller(result, axis, len(rows))
            step = resized(step, axis, [*map(part, step.operands, needed)], [parts[x] for x in step.results])
        steps.append(step)
    if any(axes.get(output) != 0 for output in listing.outputs):
        return None
    return Listing([parts.get(x, x) for x in listing.inputs], steps, [parts[x] for x in listing.outputs])


def smaller(whole: Variable, axis: int, count: int) -> Variable:
    return Variable(jax.ShapeDtypeStruct(_with(whole.shape, axis, count), whole.dtype))


def slicing(whole: Variable, axis: int, rows: range) -> Step:
    starts, limits = _with((0,) * len(whole.shape), axis, rows.start), _with(whole.shape, axis, rows.stop)
    params = {"start_indices": starts, "limit_indices": limits, "strides": None}
    return Step(lax.slice_p, params, (whole,), (smaller(whole, axis, len(rows)),), "")


def resized(step: Step, axis: int | None, operands: Sequence[Variable], results: Sequence[Variable]) -> Step:
    """The step on arrays of fewer rows, which lie along `axis` of its results."""
    params = dict(step.params)
    for name in params.keys() & {"shape", "new_sizes", "limit_indices"}:
        assert axis is not None
        params[name] = _with(params[name], axis, results[0].shape[axis])
    return step._replace(params=params, operands=tuple(operands), results=tuple(results))


def _with(values: Any, axis: int, value: int) -> tuple[int, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def sources(step: Step, axis: int) -> list[int | None] | None:
    """Where each operand has the rows that the results have along `axis`. None if the step may mix them."""
    count = step.results[0].shape[axis]
    for position, operand in enumerate(step.operands):
        for own, size in enumerate(operand.shape):
            if size == count and result_axis(step, position, own) == axis:
                return operand_axes(step, position, own)
    return [None] if step.name == "broadcast_in_dim" else None


def operand_axes(step: Step, position: int, axis: int) -> list[int | None]:
    """Where each operand has its rows, given where one has. None is for one that serves all rows."""
    if step.name in ELEMENTWISE or step.name == "concatenate":
        count = step.operands[position].shape[axis]
        return [axis if operand.shape and operand.shape[axis] == count else None for operand in step.operands]
    return [axis if each == position else None for each in range(len(step.operands))]


def result_axis(step: Step, position: int, axis: int) -> int | None:
    """Where the step puts the rows of one of its operands. None if it may mix them."""
    name, params, shape = step.name, step.params, step.operands[position].shape
    if name == "dot_general":
        (contracted, _), (batch, _) = params["dimension_numbers"]
        is_free = position == 0 and not batch and axis not in contracted
        return axis - sum(other < axis for other in contracted) if is_free else None
    if name in REDUCTIONS or name == "squeeze":
        gone = params["dimensions" if name == "squeeze" else "axes"]
        return None if axis in gone else axis - sum(other < axis for other in gone)
    if name == "broadcast_in_dim":
        return int(params["broadcast_dimensions"][axis])
    if name == "transpose":
        return int(params["permutation"].index(axis))
    if name == "gather" and position == 1 and not params["dimension_numbers"].operand_batching_dims:
        offsets = params["dimension_numbers"].offset_dims
        places = [each for each in range(len(step.results[0].shape)) if each not in offsets]
        return places[axis] if axis < len(places) else None
    if name == "reshape" and params["dimensions"] is None:
        new, outer = step.results[0].shape, math.prod(shape[:axis])
        return next((i for i, size in enumerate(new) if (size, math.prod(new[:i])) == (shape[axis], outer)), None)
    stays = (
        name in ELEMENTWISE
        or (name == "concatenate" and params["dimension"] != axis)
        or (name == "split" and params["axis"] != axis)
        or (name == "slice" and step.results[0].shape[axis] == shape[axis])
        or (name == "pad" and not any(params["padding_config"][axis]))
    )
    return axis if stays else None
