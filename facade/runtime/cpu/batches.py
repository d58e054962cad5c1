"""Shares a batch of small matrix products, such as attention's, among the cores.

With JAX 0.10, YNNPACK divides only a product's matrices, and so runs a batch of small ones on one core. But it divides
an elementwise step along any axis, and with it a product that is fused into it. So the batch is multiplied by one.

XLA's option for that fusion holds for the whole program. It would give YNNPACK each product's neighbours too, though
its reductions drop NaN. So every product is fenced off from them, and a program where that fails is left alone.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from facade.runtime.cpu import lanes
from facade.runtime.jaxprs import NESTED, bind, programs_in
from facade.runtime.rewrites import replay

OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT"}
"""What the compiler needs for `shared`."""

_KEEPS_TO_ONE_CORE = jax.__version_info__ < (0, 11, 0)
_PRODUCTS = ("dot_general", "conv_general_dilated")  # XLA turns some convolutions into matrix products.
# By its timings, YNNPACK divides a matrix of more terms by itself, counting at least `_MIN_DEPTH` for each element.
_MAX_MATRIX_TERMS, _MIN_DEPTH = 1 << 22, 64
# It does not divide a result this small, and a batch of fewer terms does not repay waking a thread.
_UNDIVIDED_SIZE, _MIN_TERMS = 1 << 15, 1 << 22
# A fence keeps XLA from fusing a tiny product. Sharing this many terms makes up for that.
_TERMS_FOR_A_FENCE = 1 << 18
# XLA never overwrites an array that has passed a barrier, and so would keep logits beside their gradient. A result this
# large is rounded to its own precision instead. That stops YNNPACK too, but is a loop of its own if no other follows.
_LARGE, _FLOAT32 = 1 << 22, np.finfo(np.float32)


def are_worth_sharing(jaxpr: Any) -> bool:
    if not (_KEEPS_TO_ONE_CORE and lanes.are_available()):
        return False
    products = [*_products(jaxpr)]
    if not all(can_be_fenced for _, can_be_fenced in products):
        return False
    terms = Counter[bool]()
    for product, _ in products:
        terms[_gains(product)] += math.prod(_batch_sizes(product))
    # Where most batches are divided already, the rest run beside them, and sharing those only disturbs the schedule.
    return terms[True] > max(terms[False], _TERMS_FOR_A_FENCE * len(products))


def shared(closed: Any, *arrays: Array) -> list[Array]:
    """Replay a program whose batches `are_worth_sharing`."""
    return replay(closed, arrays, _rewrite)


def _products(jaxpr: Any, is_replayed: bool = True) -> Iterator[tuple[Any, bool]]:
    """Each product, and whether a fence can stand right beside it.

    `replay` does not enter a loop or a branch, and XLA may put conversions around a product that is not of float32.
    """
    for equation in jaxpr.eqns:
        name, atoms = equation.primitive.name, equation.invars + equation.outvars
        if name in _PRODUCTS:
            yield equation, is_replayed and all(atom.aval.dtype == np.float32 for atom in atoms)
        for inner in programs_in(equation):
            yield from _products(inner, is_replayed and name in NESTED)


def _batch_sizes(product: Any) -> tuple[int, int, int]:
    """How many matrices it gives, their size, and the terms in each element. Zeros if it is no batch."""
    if product.primitive.name != "dot_general":
        return 0, 0, 0
    (summed, _), (batch, _) = product.params["dimension_numbers"]
    depth, count = (math.prod(product.invars[0].aval.shape[axis] for axis in axes) for axes in (summed, batch))
    return (count, product.outvars[0].aval.size // count, depth) if count > 1 else (0, 0, 0)


def _gains(product: Any) -> bool:
    count, area, depth = _batch_sizes(product)
    are_small = area * max(depth, _MIN_DEPTH) <= _MAX_MATRIX_TERMS
    return are_small and count * area > _UNDIVIDED_SIZE and count * area * depth >= _MIN_TERMS


def _rewrite(equation: Any) -> Callable[..., Array] | None:
    return partial(_fenced, equation) if equation.primitive.name in _PRODUCTS else None


def _fenced(product: Any, *factors: Array) -> Array:
    if _gains(product):
        # Each has a 1 of its own. XLA would broadcast a common one into an array.
        *hidden, one = lax.optimization_barrier((*factors, np.float32(1)))
        result = lax.mul(bind(product, hidden), one)
    else:
        result = bind(product, [*map(lax.optimization_barrier, factors)])
    if result.size < _LARGE:
        return lax.optimization_barrier(result)
    return lax.reduce_precision(result, _FLOAT32.nexp, _FLOAT32.nmant)
