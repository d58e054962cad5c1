"""A patch is a write that replaces part of an array. It should cost what the part does, however large the array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from facade.runtime.jaxprs import bind
from facade.runtime.listings import Listing, Step

_Mode = lax.GatherScatterMode


class Route(NamedTuple):
    """How a kernel's result comes from one of its inputs by nothing but reshapes and patches."""

    source: int
    """The place of that input."""
    steps: list[Step]

    @property
    def patches(self) -> list[Step]:
        return [*filter(is_a_patch, self.steps)]


def is_a_patch(step: Any) -> bool:
    """For a step or an equation."""
    name = step.primitive.name
    return name == "dynamic_update_slice" or (name.startswith("scatter") and step.params["mode"] is not _Mode.CLIP)


def route_of(listing: Listing) -> Route | None:
    """None if the first result is made in another way, or if anything else looks at the array on its way."""
    makers = {step.results[0]: step for step in listing.steps}
    array, steps = listing.outputs[0], []
    while step := makers.get(array):
        is_a_reshape = step.name == "reshape" and step.params["dimensions"] is None
        if not (is_a_reshape or (is_a_patch(step) and step.operands[1].size)):
            return None
        steps.append(step)
        array = step.operands[0]
    on_the_way = {array, *(step.results[0] for step in steps)}
    # A patch may be worked out from the element that it replaces.
    first = listing.steps.index(steps[-1]) if steps else 0
    others = [step for place, step in enumerate(listing.steps) if place >= first or not _takes_an_element(step)]
    uses = [*listing.outputs, *(operand for step in others for operand in step.operands)]
    if array not in listing.inputs or sum(map(on_the_way.__contains__, uses)) != len(on_the_way):
        return None
    return Route(listing.inputs.index(array), steps[::-1])


def _takes_an_element(step: Step) -> bool:
    return step.name == "dynamic_slice" and step.results[0].size == 1


def only_if(condition: Array, equation: Any) -> Callable[..., Array] | None:
    """A rewrite under which a patch leaves its array as it was unless the condition holds."""

    def update_slice(array: Array, new: Array, *starts: Array) -> Any:
        old = lax.dynamic_slice(array, starts, new.shape, allow_negative_indices=False)
        return bind(equation, (array, lax.select(condition, new, old), *starts))

    def scatter(array: Array, indices: Array, new: Array) -> Any:
        signed = indices if indices.dtype.kind == "i" else indices.astype(jnp.int64)
        return bind(equation, (array, jnp.where(condition, signed, -1), new), mode=_Mode.FILL_OR_DROP)

    if not is_a_patch(equation):
        return None
    return update_slice if equation.primitive.name == "dynamic_update_slice" else scatter
