"""Sums a function's results over the batch of a `jax.vmap`, without making them for each example.

A weight that all the examples share gets the sum of their gradients. Each of those is as large as the weight, but is
made by linear steps from far smaller arrays. So the sum is moved back through those steps, into a product or a scatter.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from facade.runtime import rewrites
from facade.runtime.jaxprs import programs_in

_WHOLLY_LINEAR = """add add_any broadcast_in_dim concatenate conj convert_element_type neg pad reduce_sum reshape rev
    slice squeeze stack sub transpose""".split()
# For each primitive, the sets of operands that it is linear in while the others stay fixed.
_LINEAR_IN: dict[str, list[slice]] = {
    **dict.fromkeys(_WHOLLY_LINEAR, [slice(None)]),
    **dict.fromkeys(("conv_general_dilated", "dot_general", "mul"), [slice(1), slice(1, 2)]),
    **dict.fromkeys(("div", "dynamic_slice"), [slice(1)]),
    **dict.fromkeys(("scatter", "scatter-add"), [slice(None, None, 2)]),
    "dynamic_update_slice": [slice(2)],
    "select_n": [slice(1, None)],
}


def _is_known(equation: Any) -> bool:
    """`.at[...].apply(f)` is a scatter too, but need not be linear."""
    name = equation.primitive.name
    return name in _LINEAR_IN and not (name == "scatter" and any(body.eqns for body in programs_in(equation)))


class _Step(NamedTuple):
    equation: Any
    operands: tuple[Array, ...]

    def again(self, *operands: Array, **changed: Any) -> Any:
        return self.equation.primitive.bind(*operands, **self.equation.params | changed)


class _Batch:
    """Follows the steps of one example, and then sums what they made. Arrays are known by their `id`."""

    def __init__(self, axis: Hashable, mapped: Sequence[Array]) -> None:
        self._axis = axis
        self._varying = {id(array): array for array in mapped}
        self._steps: dict[int, _Step] = {}
        """Behind each varying array that a sum might pass through, in order."""
        self._totals: dict[int, Array] = {}

    def run(self, equation: Any, *operands: Array) -> Any:
        results = equation.primitive.bind(*operands, **equation.params)
        if any(map(self._varies, operands)):
            if _is_known(equation) and not self._varies(results):
                self._steps[id(results)] = _Step(equation, operands)
            self._varying.update((id(result), result) for result in jax.tree.leaves(results))
        return results

    def totals(self, arrays: Sequence[Array]) -> list[Array]:
        """Find the sums that are needed backwards, then take them forwards. A loop's steps are too many to recurse."""
        needed = set(map(id, arrays))
        for key, step in reversed(self._steps.items()):
            if key in needed:
                needed.update(id(step.operands[place]) for place in self._linear_places(step))
        for key, step in self._steps.items():
            if key in needed and (total := self._through(step)) is not None:
                self._totals[key] = total
        return [*map(self._total, arrays)]

    def _varies(self, array: Array) -> bool:
        return id(array) in self._varying

    def _linear_places(self, step: _Step) -> Sequence[int]:
        """The operands whose sums give the step's, because the others are the same for all the examples."""
        varying = {place for place, operand in enumerate(step.operands) if self._varies(operand)}
        for choice in _LINEAR_IN[step.equation.primitive.name]:
            places = range(len(step.operands))[choice]
            if varying.issubset(places) and jnp.issubdtype(step.operands[places[0]].dtype, jnp.inexact):
                return places
        return ()

    def _through(self, step: _Step) -> Any:
        if places := self._linear_places(step):
            return step.again(*(self._total(x) if place in places else x for place, x in enumerate(step.operands)))
        name, operands = step.equation.primitive.name, step.operands
        if name == "dot_general":
            return _product_of_all(step, *map(self._all, operands))
        if name == "conv_general_dilated" and step.equation.params["feature_group_count"] == 1:
            return _convolution_of_all(step, *map(self._all, operands))
        if name == "scatter-add":
            return _scatter_of_all(step, self._total(operands[0]), *map(self._all, operands[1:]))
        return None

    def _total(self, array: Array) -> Array:
        if id(array) in self._totals:
            return self._totals[id(array)]
        return self._all(array).sum(0) if self._varies(array) else jnp.multiply(array, lax.axis_size(self._axis))

    def _all(self, array: Array) -> Array:
        """Every example's, along a new first axis."""
        stacked: Array = lax.all_gather(array, self._axis)
        return stacked


def with_sums(
    function: Callable[..., list[Array]],
    arguments: Sequence[Array],
    mapped: Sequence[bool],
    summed: Collection[int],
    axis: Hashable,
) -> list[Array]:
    """Call `function` inside a `jax.vmap` over `axis`, and sum over that the results whose numbers are in `summed`.

    Every step is still traced. Those that the sums have made needless are dropped before anything runs.
    """
    batch = _Batch(axis, [array for array, varies in zip(arguments, mapped, strict=True) if varies])
    closed = jax.make_jaxpr(function)(*arguments)
    results = rewrites.replay(closed, arguments, lambda equation: partial(batch.run, equation))
    totals = dict(zip(summed, batch.totals([results[number] for number in summed]), strict=True))
    return [totals.get(number, result) for number, result in enumerate(results)]


def _shifted(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in axes)


def _product_of_all(step: _Step, left: Array, right: Array) -> Any:
    contracted, batches = step.equation.params["dimension_numbers"]
    numbers = tuple((0, *_shifted(axes)) for axes in contracted), tuple(map(_shifted, batches))
    return step.again(left, right, dimension_numbers=numbers)


def _convolution_of_all(step: _Step, input: Array, kernel: Array) -> Any:
    """The examples join the channels that it sums over."""
    channels = (order[1] for order in step.equation.params["dimension_numbers"][:2])
    pairs = zip((input, kernel), channels, strict=True)
    return step.again(*(lax.collapse(jnp.moveaxis(x, 0, axis), axis, axis + 2) for x, axis in pairs))


def _scatter_of_all(step: _Step, target: Array, indices: Array, updates: Array) -> Any:
    old = step.equation.params["dimension_numbers"]
    numbers = old._replace(
        update_window_dims=_shifted(old.update_window_dims),
        scatter_indices_batching_dims=_shifted(old.scatter_indices_batching_dims),
    )
    promises = {"indices_are_sorted": False, "unique_indices": False}
    return step.again(target, indices, updates, dimension_numbers=numbers, **promises)
