"""Keeps batches of factorisations from hanging a program.

Before JAX 0.11.2, a call of LAPACK shares a large batch among XLA's threads, and holds its own thread until they have
finished. Once every thread is in such a call, none is left to do the work. So a large batch goes through a loop, in
parts that are too small to be shared.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax import Array, lax

from facade.runtime.jaxprs import bind

_CAN_HANG = jax.__version_info__ < (0, 11, 2)
# jaxlib shares a batch of two or more matrices when its estimate of their work passes this.
_SHARED_WORK = 200_000
# That estimate is at most so many times the terms in a product of such matrices.
_WEIGHTS = dict.fromkeys(("cholesky", "lu", "triangular_solve"), 1) | dict.fromkeys(
    "eig eigh geqp3 geqrf hessenberg householder_product ormqr qr schur svd tridiagonal tridiagonal_solve".split(), 10
)
_WEIGHT_OF_COMPLEX = 3


def without_hangs(equation: Any) -> Callable[..., Any] | None:
    """A `Rewrite`, for a call that would be shared."""
    return partial(_in_parts, equation, *found) if _CAN_HANG and (found := _batch_and_part(equation)) else None


def _batch_and_part(equation: Any) -> tuple[tuple[int, ...], int] | None:
    """If a call would be shared, the shape of its batch, and how many of its matrices would not be."""
    if (weight := _WEIGHTS.get(name := equation.primitive.name)) is None:
        return None
    if equation.invars[0].aval.dtype.kind == "c":
        weight *= _WEIGHT_OF_COMPLEX
    shapes = [atom.aval.shape for atom in equation.invars + equation.outvars]
    *batch, rows, columns = shapes[3 if name == "tridiagonal_solve" else 0]
    sizes = [math.prod(shape[len(batch) :]) for shape in shapes]
    work = weight * min(rows, columns) * (sizes[1] if name == "triangular_solve" else max(sizes))
    part = max(_SHARED_WORK // work, 1) if all(sizes) else math.prod(batch)
    return (tuple(batch), part) if math.prod(batch) > part else None


def _in_parts(equation: Any, batch: tuple[int, ...], part: int, *operands: Array) -> Any:
    flat = [operand.reshape(math.prod(batch), *operand.shape[len(batch) :]) for operand in operands]
    results = lax.map(partial(bind, equation), flat, batch_size=part)
    return jax.tree.map(lambda result: result.reshape(*batch, *result.shape[1:]), results)
