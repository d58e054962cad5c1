"""Sums a vectorised function's results over the batch, without making them for each example.

A weight that all the examples share gets the sum of their gradients. Each of those is as large as the weight, but is
made by linear steps from far smaller arrays. So the sum is moved back through those steps, into a product or a scatter.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from facade.runtime import rewrites


class _Made(NamedTuple):
    """How an array was made."""

    equation: Any
    operands: tuple[Array, ...]
    result: Array

    @property
    def params(self) -> dict[str, Any]:
        params: dict[str, Any] = self.equation.params
        return params

    def again(self, *operands: Array, **changed: Any) -> Any:
        return self.equation.primitive.bind(*operands, **self.params | changed)


class _Way(NamedTuple):
    """A way to an array's sum along an axis: `finish`, of the sums of other arrays along theirs."""

    needs: list[tuple[Array, int]]
    finish: Callable[..., Array]


def with_sums(function: Callable[..., list[Array]], arguments: Sequence[Array], summed: Collection[int]) -> list[Array]:
    """The function's results, with those whose numbers are in `summed` added up along their first axis.

    Every step is still traced. Those that the sums have made needless are dropped before anything runs.
    """
    made: dict[int, _Made] = {}

    def noted(equation: Any, *operands: Array) -> Array:
        result: Array = equation.primitive.bind(*operands, **equation.params)
        if not any(result is operand for operand in operands):
            made[id(result)] = _Made(equation, operands, result)
        return result

    def rewrite(equation: Any) -> Callable[..., Array] | None:
        return partial(noted, equation) if equation.primitive.name in _RULES else None

    results = rewrites.replay(jax.make_jaxpr(function)(*arguments), arguments, rewrite)
    total = _sums(made, [results[number] for number in summed])
    return [total(result, 0) if number in summed else result for number, result in enumerate(results)]


def _sums(made: dict[int, _Made], wanted: Sequence[Array]) -> Callable[[Array, int], Array]:
    """Choose the ways from the results backwards, then take them forwards. A loop's steps are too many to recurse."""
    axes: defaultdict[int, set[int]] = defaultdict(set, {id(array): {0} for array in wanted})
    ways: dict[tuple[int, int], _Way] = {}
    for key, step in reversed(made.items()):
        for axis in sorted(axes[key]):
            if way := _RULES[step.equation.primitive.name](step, axis):
                ways[key, axis] = way
                for operand, its_axis in way.needs:
                    axes[id(operand)].add(its_axis)
    found: dict[tuple[int, int], Array] = {}

    def total(array: Array, axis: int) -> Array:
        return found[id(array), axis] if (id(array), axis) in found else jnp.sum(array, axis)

    for place, way in reversed(ways.items()):
        found[place] = way.finish(*(total(*need) for need in way.needs))
    return total


def _without(items: Sequence[Any], place: int) -> tuple[Any, ...]:
    return (*items[:place], *items[place + 1 :])


def _renumbered(axes: Sequence[int], gone: int) -> tuple[int, ...]:
    return tuple(axis - (axis > gone) for axis in axes if axis != gone)


def _others(array: Array, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(array.ndim) if axis not in axes]


def _varies(array: Array, step: _Made, axis: int) -> bool:
    """Whether an elementwise step's operand has that axis in full."""
    return array.ndim > 0 and array.shape[axis] == step.result.shape[axis]


def _termwise(step: _Made, axis: int) -> _Way | None:
    if not all(_varies(operand, step, axis) for operand in step.operands):
        return None
    return _Way([(x, axis) for x in step.operands], step.again)


def _conversion(step: _Made, axis: int) -> _Way | None:
    return _termwise(step, axis) if jnp.issubdtype(step.operands[0].dtype, jnp.inexact) else None


def _scaling(step: _Made, axis: int) -> _Way | None:
    """A product or a quotient, where all the examples have the same factor."""
    varying = [_varies(operand, step, axis) for operand in step.operands]
    if varying == [True, True] or not any(varying) or (step.equation.primitive.name == "div" and varying[1]):
        return None
    term, factor = step.operands if varying[0] else step.operands[::-1]
    factor = jnp.squeeze(factor, axis) if factor.ndim else factor
    return _Way([(term, axis)], lambda total: step.again(total, factor))


def _transpose(step: _Made, axis: int) -> _Way:
    order = step.params["permutation"]
    return _Way([(step.operands[0], order[axis])], lambda total: total.transpose(_renumbered(order, order[axis])))


def _reshape(step: _Made, axis: int) -> _Way | None:
    source, shape = step.operands[0], step.result.shape
    reorders = step.equation.primitive.name == "reshape" and step.params["dimensions"] is not None
    if reorders or source.shape[: axis + 1] != shape[: axis + 1]:
        return None
    return _Way([(source, axis)], lambda total: total.reshape(_without(shape, axis)))


def _broadcast(step: _Made, axis: int) -> _Way:
    source, shape, places = step.operands[0], step.result.shape, tuple(step.params["broadcast_dimensions"])
    spread = partial(lax.broadcast_in_dim, shape=_without(shape, axis), broadcast_dimensions=_renumbered(places, axis))
    if axis not in places:
        return _Way([], lambda: spread(source * shape[axis]))
    copies = shape[axis] if source.shape[places.index(axis)] == 1 else 1
    return _Way([(source, places.index(axis))], lambda total: spread(total if copies == 1 else total * copies))


def _reduction(step: _Made, axis: int) -> _Way:
    source, axes = step.operands[0], step.params["axes"]
    place = _others(source, axes)[axis]
    return _Way([(source, place)], partial(step.again, axes=_renumbered(axes, place)))


def _concatenation(step: _Made, axis: int) -> _Way | None:
    if (joined := step.params["dimension"]) == axis:
        return None
    return _Way([(x, axis) for x in step.operands], partial(step.again, dimension=joined - (joined > axis)))


def _product(step: _Made, axis: int) -> _Way:
    """A product's result has the batch axes, then the free axes of each operand."""
    contracted, batches = (list(pair) for pair in step.params["dimension_numbers"])
    if axis < len(batches[0]):
        contracted = [(*axes, batch[axis]) for axes, batch in zip(contracted, batches, strict=True)]
        numbers = tuple(contracted), tuple(_without(batch, axis) for batch in batches)
        return _Way([], partial(step.again, *step.operands, dimension_numbers=numbers))
    left, right = step.operands
    free = [(side, a) for side, x in enumerate(step.operands) for a in _others(x, (*contracted[side], *batches[side]))]
    side, place = free[axis - len(batches[0])]
    contracted[side], batches[side] = _renumbered(contracted[side], place), _renumbered(batches[side], place)
    multiply = partial(step.again, dimension_numbers=(tuple(contracted), tuple(batches)))
    return _Way([(step.operands[side], place)], lambda total: multiply(left, total) if side else multiply(total, right))


def _scatter(step: _Made, axis: int) -> _Way | None:
    """The examples may all write to the same places, as for a slice of a weight, or add to their own, as for rows."""
    (target, indices, updates), old = step.operands, step.params["dimension_numbers"]
    new = old._replace(
        inserted_window_dims=_renumbered(old.inserted_window_dims, axis),
        scatter_dims_to_operand_dims=_renumbered(old.scatter_dims_to_operand_dims, axis),
        operand_batching_dims=_renumbered(old.operand_batching_dims, axis),
    )
    if axis in old.operand_batching_dims and step.equation.primitive.name == "scatter-add":
        kept = _without(old.scatter_indices_batching_dims, old.operand_batching_dims.index(axis))
        new = new._replace(scatter_indices_batching_dims=kept)
        add = partial(step.again, dimension_numbers=new, indices_are_sorted=False, unique_indices=False)
        return _Way([(target, axis)], lambda total: add(total, indices, updates))
    windows = _others(target, (*old.inserted_window_dims, *old.operand_batching_dims))
    if axis not in windows or axis in old.scatter_dims_to_operand_dims:
        return None
    place = old.update_window_dims[windows.index(axis)]
    if updates.shape[place] != target.shape[axis]:
        return None
    write = partial(
        step.again, dimension_numbers=new._replace(update_window_dims=_renumbered(old.update_window_dims, place))
    )
    return _Way([(target, axis), (updates, place)], lambda total, part: write(total, indices, part))


_RULES: dict[str, Callable[[_Made, int], _Way | None]] = {
    **dict.fromkeys(("add", "add_any", "conj", "neg", "sub"), _termwise),
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenation,
    "convert_element_type": _conversion,
    "div": _scaling,
    "dot_general": _product,
    "mul": _scaling,
    "reduce_sum": _reduction,
    "reshape": _reshape,
    "scatter": _scatter,
    "scatter-add": _scatter,
    "squeeze": _reshape,
    "transpose": _transpose,
}
