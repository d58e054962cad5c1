"""Whole Jacobians, by mapping a derivative over a basis."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from facade.core.tensor import Tensor
from facade.func._derivatives import Argnums, Function, Linearization, linearize_in
from facade.func._vmap import vmap
from facade.functions.factories import eye
from facade.tracing import trees

Blocks = list[list[Tensor]]


def _over_basis(derivative: Function, tensors: list[Tensor], chunk_size: int | None) -> Blocks:
    """For each of the derivative's results, a block for each of `tensors`, whose shape leads the block's."""
    sizes = [tensor.numel() for tensor in tensors]
    columns = eye(sum(sizes)).split(sizes, 1)
    basis = [column.reshape(sum(sizes), *x.shape).to(x) for column, x in zip(columns, tensors, strict=True)]
    return [
        [part.reshape((*x.shape, *part.shape[1:])) for part, x in zip(result.split(sizes), tensors, strict=True)]
        for result in vmap(derivative, chunk_size=chunk_size)(basis)
    ]


def _jacobian(
    func: Function, argnums: Argnums, has_aux: bool, blocks_of: Callable[[Linearization], Blocks], forward: bool
) -> Function:
    """`blocks_of` gives the Jacobian by output and then by input."""

    @functools.wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        linear = linearize_in(func, args, {}, argnums, has_aux, forward)
        if any(tensor.is_complex() for tensor in linear.inputs + linear.outputs):
            raise RuntimeError("a Jacobian needs real inputs and outputs, but some are complex")
        rows = (trees.unflatten(linear.input_structure, row)[0] for row in blocks_of(linear))
        result = trees.unflatten(linear.output_structure, rows)
        return (result, linear.aux) if has_aux else result

    return jacobian


def jacrev(func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None) -> Function:
    """A function that gives the Jacobian of `func`, with one backward pass for each element of the output."""

    def blocks_of(linear: Linearization) -> Blocks:
        return [list(row) for row in zip(*_over_basis(linear.pull_back, linear.outputs, chunk_size), strict=True)]

    return _jacobian(func, argnums, has_aux, blocks_of, forward=False)


def jacfwd(func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error") -> Function:
    """A function that gives the Jacobian of `func`, with one forward pass for each element of the input.

    `func` runs once, so every column sees the same random numbers, and `randomness` cannot be "different".
    """
    if randomness not in ("error", "same"):
        raise NotImplementedError(f"jacfwd: randomness must be 'error' or 'same', not {randomness!r}")

    def blocks_of(linear: Linearization) -> Blocks:
        linear.prepare_push_forward()
        return [
            [
                block.permute([*range(x.ndim, block.ndim), *range(x.ndim)])
                for block, x in zip(row, linear.inputs, strict=True)
            ]
            for row in _over_basis(linear.push_forward, linear.inputs, None)
        ]

    return _jacobian(func, argnums, has_aux, blocks_of, forward=True)


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """A function that gives the second derivatives of `func`."""
    return jacrev(jacrev(func, argnums), argnums)
