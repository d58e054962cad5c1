"""The diagonals and triangles of matrices."""

from __future__ import annotations

import operator

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CPU
from facade.core.declare import METHOD, composite, op, view_op
from facade.core.kernels import Array, Number, Offset, Shape, wrap_dim
from facade.core.layouts import Layout
from facade.core.promotion import INT_TO_LONG
from facade.core.tensor import Tensor
from facade.functions.copying import clone, fill_
from facade.functions.shapes import ravel


def _two_dims(dim1: int, dim2: int, ndim: int) -> tuple[int, int]:
    first, second = wrap_dim(dim1, ndim), wrap_dim(dim2, ndim)
    if first == second:
        raise RuntimeError(f"diagonal dimensions cannot be identical, but got {dim1} and {dim2}")
    return first, second


def _along_diagonal(source: Layout, shape: Shape, offset: int, dim1: int, dim2: int) -> Layout:
    others = (stride for axis, stride in enumerate(source.strides) if axis not in (dim1, dim2))
    row, column = source.strides[dim1], source.strides[dim2]
    start = (offset * column if offset >= 0 else -offset * row) if shape[-1] else 0
    return Layout(shape, (*others, row + column), source.offset + start)


@view_op(layout=_along_diagonal)
def _diagonal(input: Array, offset: int, dim1: int, dim2: int) -> Array:
    matrices = jnp.moveaxis(input, (dim1, dim2), (-2, -1))
    *batch, rows, columns = matrices.shape
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - row, columns - column), 0)
    start = row * columns + column if length else 0
    stop = start + max((length - 1) * (columns + 1) + 1, 0)
    return lax.slice_in_dim(matrices.reshape(*batch, rows * columns), start, stop, columns + 1, len(batch))


@composite()
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal of the matrices that two dimensions form. It becomes the last dimension."""
    return _diagonal(input, operator.index(offset), *_two_dims(dim1, dim2, input.ndim))


@op(linear=True, out=False)
def diag_embed(input: Array, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Array:
    """Square matrices that have the last dimension of `input` on a diagonal, and zeros elsewhere."""
    if input.ndim == 0:
        raise IndexError("needs a tensor with at least 1 dimension")
    dims = _two_dims(dim1, dim2, input.ndim + 1)
    *batch, length = input.shape
    size = length + abs(offset)
    start = (offset if offset >= 0 else -offset * size) if length else 0
    rest = size * size - start - max((length - 1) * (size + 1) + 1, 0)
    flat = lax.pad(input, jnp.zeros((), input.dtype), [*[(0, 0, 0)] * len(batch), (start, rest, size)])
    return jnp.moveaxis(flat.reshape(*batch, size, size), (-2, -1), dims)


@composite(out=True)
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix with the given vector on a diagonal, or a copy of a diagonal of the given matrix."""
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag needs a vector or a matrix, but the tensor has {input.ndim} dimensions")
    return diag_embed(input, diagonal) if input.ndim == 1 else clone(_diagonal(input, operator.index(diagonal), 0, 1))


@composite()
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix with all the elements of `input` on a diagonal."""
    return diag_embed(ravel(input), offset)


@op(promote=INT_TO_LONG, linear=True, autocast=FLOAT32_ON_CPU, out=False)
def trace(input: Array) -> Array:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"expected a matrix, but the tensor has {input.ndim} dimensions")
    rows, columns = input.shape
    return lax.slice_in_dim(input.ravel(), 0, min(rows, columns) * columns, columns + 1).sum()


@composite(at=METHOD)
def fill_diagonal_(self: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Fill the main diagonal. With `wrap`, it starts again one row below its end in a tall matrix."""
    shape = self._spec.shape
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise RuntimeError(f"fill_diagonal_ needs a matrix, or more dimensions of equal size, but got {list(shape)}")
    for start in range(0, shape[0], shape[1] + 1) if wrap else [0]:
        part = self[start:]
        while part.ndim > 1:
            part = diagonal(part)
        fill_(part, fill_value)
    return self


def _diagonal_numbers(input: Array) -> Array:
    if input.ndim < 2:
        raise RuntimeError("the tensor must have at least 2 dimensions")
    return jnp.arange(input.shape[-1]) - jnp.arange(input.shape[-2])[:, None]


@op(linear=True, inplace=True)
def tril(input: Array, diagonal: Offset = 0) -> Array:
    """Zero the elements above a diagonal of each matrix."""
    return jnp.where(_diagonal_numbers(input) <= diagonal, input, jnp.zeros_like(input))


@op(linear=True, inplace=True)
def triu(input: Array, diagonal: Offset = 0) -> Array:
    """Zero the elements below a diagonal of each matrix."""
    return jnp.where(_diagonal_numbers(input) >= diagonal, input, jnp.zeros_like(input))
