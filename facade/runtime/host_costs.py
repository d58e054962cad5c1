"""Estimates the memory and the time that a kernel would take on NumPy."""

from __future__ import annotations

import math

import numpy as np

from facade.runtime.host_rules import BROADCASTING, HALVES, ONLY_MOVE, is_a_view
from facade.runtime.host_types import ELEMENTS_PER_COST
from facade.runtime.listings import LOOPS, Listing, Step, listing_of, multiplications
from facade.runtime.patches import Route

# These look at only part of their first operand, or at worst copy it, so its size does not matter.
_READ_A_PART = ("dynamic_slice", "gather", "slice")
_SPARSE = (*_READ_A_PART, "dynamic_update_slice")
# NumPy has vectorised loops for these. Control flow counts its own cost as it goes.
_QUICK = BROADCASTING.union(
    ONLY_MOVE,
    LOOPS,
    "argmax argmin convert_element_type dot_general iota reduce_and reduce_max reduce_min reduce_sum".split(),
)
# How many additions an element of any other step is worth. The special rates are for 32-bit types.
_USUAL_SLOWNESS, _SLOWNESS_OF_HALVES, _SLOWNESS_OF_SORTING_BY_MANY_KEYS = 32, 8, 256
_SPECIAL_SLOWNESS = {"conv_general_dilated": 4, "erf": 8, "facade_draw": 16, "top_k": 16}
# BLAS gets through so many terms of a product in the time of one NumPy call on small arrays.
_TERMS_PER_COST = 1 << 16
# Without BLAS, each term of a product is worth so many.
_SLOWNESS_OF_INTEGER_TERMS = 4
# NumPy's sort is vectorised, and XLA's takes about so many more for each element, in rows this long or longer.
_SAVED_IN_SORTING, _LONG_ROW = 128, 16


def largest_array(listing: Listing) -> int:
    """About the number of elements in the largest array that NumPy would have to work through."""
    return max(map(_elements, _at_work(listing)), default=0)


def _at_work(listing: Listing) -> list[Step]:
    """Its steps, less those that give a view of which only a part is then read."""
    read = {*listing.outputs, *(x for step in listing.steps for x in step.operands[step.name in _READ_A_PART :])}
    views = {step.results[0] for step in listing.steps if step.name == "reshape" or is_a_view(step)} - read
    return [step for step in listing.steps if step.results[0] not in views]


def largest_array_in_place(listing: Listing, route: Route) -> int:
    """`largest_array`, if the array on this route is overwritten."""
    on_the_way = {step.results[0] for step in route.steps}
    others = (_elements(step) for step in listing.steps if step.results[0] not in on_the_way)
    return max([*others, *(part.size for step in route.patches for part in step.operands[1:])])


def largest_result(listing: Listing) -> int:
    """About the number of elements in the largest array that NumPy would have to make."""
    copying = (step for step in listing.steps if step.name not in ("reshape", "squeeze", "transpose"))
    return max(map(_elements_made, copying), default=0)


def effort(listing: Listing) -> int:
    """Roughly what a run on large arrays costs, in additions of one element."""
    return sum(map(_effort, listing.steps))


def only_reads_matrices(listing: Listing, small: int) -> bool:
    """Whether all that it does with larger arrays is to slice one, transpose a matrix or multiply one by a vector.

    NumPy does the first two without a copy, and BLAS does the last as fast as the matrix can be read.
    """

    def reads(step: Step) -> bool:
        largest = max(step.operands or step.results, key=lambda array: array.size)
        is_once_over = step.name == "transpose" or multiplications(step) == largest.size
        return is_once_over and len(largest.shape) == 2 and largest.dtype in (np.float32, np.float64)

    return all(is_a_view(step) or reads(step) for step in listing.steps if _elements(step) > small)


def duration(listing: Listing) -> float:
    """Roughly what a run costs at any size, products and scans included, in NumPy calls on small arrays."""
    total = len(listing.steps) + effort(listing) / ELEMENTS_PER_COST
    for step in listing.steps:
        total += multiplications(step) / _TERMS_PER_COST
        if step.name == "scan":
            total += step.params["length"] * duration(listing_of(step.params["jaxpr"]))
    return total


def saved_in_sorting(listing: Listing) -> int:
    """How much less effort its sorts take than they would on XLA."""
    sorts = (step for step in listing.steps if step.name == "sort" and step.params["num_keys"] == 1)
    long = (step.operands[0] for step in sorts if step.operands[0].shape[step.params["dimension"]] >= _LONG_ROW)
    return sum(keys.size for keys in long) * _SAVED_IN_SORTING


def _effort(step: Step) -> int:
    if step.name.startswith("scatter"):  # It copies its first operand, and is slow only on its updates.
        return step.operands[0].size + step.operands[2].size * _USUAL_SLOWNESS
    if step.name == "dot_general" and step.results[0].dtype.kind in "biu":
        return multiplications(step) * _SLOWNESS_OF_INTEGER_TERMS
    return _elements(step) * _slowness(step)


def _slowness(step: Step) -> int:
    if step.name == "sort" and step.params["num_keys"] > 1:
        return _SLOWNESS_OF_SORTING_BY_MANY_KEYS
    if step.name in _QUICK:
        has_halves = any(variable.dtype in HALVES for variable in step.operands + step.results)
        return _SLOWNESS_OF_HALVES if has_halves and step.name not in ONLY_MOVE else 1
    is_32_bit = step.results[0].dtype.itemsize == 4
    return _SPECIAL_SLOWNESS.get(step.name, _USUAL_SLOWNESS) if is_32_bit else _USUAL_SLOWNESS


def _elements(step: Step) -> int:
    sizes = [operand.size for operand in step.operands[step.name in _SPARSE :]]
    if step.name != "dynamic_update_slice":
        sizes.append(_elements_made(step))
    return max(sizes, default=0)


def _elements_made(step: Step) -> int:
    return max(result.size for result in step.results) * max(_window_size(step), 1)


def _window_size(step: Step) -> int:
    """How many elements a convolution or a pool copies for each element of its result."""
    if step.name != "conv_general_dilated":
        return math.prod(step.params.get("window_dimensions", ()))
    kernel, order = step.operands[1], step.params["dimension_numbers"].rhs_spec
    return int(kernel.size * step.params["feature_group_count"] // max(kernel.shape[order[0]], 1) ** 2)
