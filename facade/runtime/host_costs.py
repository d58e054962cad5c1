"""Estimates the memory and the time that a kernel would take on NumPy."""

from __future__ import annotations

import math

import numpy as np

from facade.runtime.host_rules import BROADCASTING, ONLY_MOVE
from facade.runtime.listings import LOOPS, Listing, Step

# These look at only part of their first operand, or at worst copy it, so its size does not matter.
_SPARSE = ("dynamic_slice", "dynamic_update_slice", "gather", "slice")
# NumPy has vectorised loops for these. Control flow counts its own cost as it goes.
_QUICK = BROADCASTING.union(
    ONLY_MOVE,
    LOOPS,
    "argmax argmin convert_element_type iota reduce_and reduce_max reduce_min reduce_sum".split(),
)
# How many additions an element of any other step is worth.
_SLOWNESS = {"conv_general_dilated": 4, "erf": 8, "facade_draw": 16, "top_k": 16}
_USUAL_SLOWNESS, _SLOWNESS_OF_SORTING_PAIRS = 32, 256


def largest_array(listing: Listing) -> int:
    """About the number of elements in the largest array that NumPy would have to work through."""
    return max(map(_elements, listing.steps), default=0)


def largest_result(listing: Listing) -> int:
    """About the number of elements in the largest array that NumPy would have to make."""
    made = (step for step in listing.steps if step.name not in ("reshape", "squeeze", "transpose"))
    return max((result.size * max(_window_size(step), 1) for step in made for result in step.results), default=0)


def effort(listing: Listing) -> int:
    """Roughly what a run on large arrays costs, in additions of one element."""
    return sum(map(_effort, listing.steps))


def _effort(step: Step) -> int:
    if step.name.startswith("scatter"):  # It copies its first operand, and is slow only on its updates.
        return step.operands[0].size + step.operands[2].size * _USUAL_SLOWNESS
    if step.name == "sort" and len(step.operands) > 1:
        return _elements(step) * _SLOWNESS_OF_SORTING_PAIRS
    is_blas = step.name == "dot_general" and step.results[0].dtype in (np.float32, np.float64)
    return _elements(step) * (1 if is_blas or step.name in _QUICK else _SLOWNESS.get(step.name, _USUAL_SLOWNESS))


def _elements(step: Step) -> int:
    sizes = [operand.size for operand in step.operands[step.name in _SPARSE :]]
    if step.name != "dynamic_update_slice":
        sizes += (result.size * max(_window_size(step), 1) for result in step.results)
    return max(sizes, default=0)


def _window_size(step: Step) -> int:
    """How many elements a convolution or a pool copies for each element of its result."""
    if step.name != "conv_general_dilated":
        return math.prod(step.params.get("window_dimensions", ()))
    kernel, order = step.operands[1], step.params["dimension_numbers"].rhs_spec
    return int(kernel.size * step.params["feature_group_count"] // max(kernel.shape[order[0]], 1) ** 2)
