"""The vocabulary that kernels are written in.

A kernel is a pure JAX function. The annotation of each parameter says how it is passed:

| annotation        | the caller gives       | the kernel gets                                       |
|-------------------|------------------------|-------------------------------------------------------|
| `Array`           | a tensor               | an array, promoted                                    |
| `Operand`         | a tensor or a number   | an array, promoted                                    |
| `Raw`             | a tensor               | an array in its own dtype: an index, mask or label    |
| `Scalar`          | a number, 0-dim tensor | a 0-dim array that takes no part in promotion         |
| `Offset`          | an int                 | a 0-dim int64 array                                   |
| `Key`             | `next_key(generator)`  | a source of random numbers                            |
| anything else     | any hashable value     | that value, with lists as tuples and dtypes as NumPy's |

Any of these can be `| None`, and the first five can be a `Sequence[...]`. Only the last row is compiled in,
so a number that a program may vary belongs in a `Scalar` or an `Offset`.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from jax import Array

from facade.runtime.checks import require, require_in_range
from facade.runtime.random import Key
from facade.runtime.values import Shape

__all__ = [
    "Array",
    "BadType",
    "BadValue",
    "DType",
    "Dims",
    "Key",
    "Number",
    "Offset",
    "Operand",
    "Raw",
    "Scalar",
    "Shape",
    "as_shape",
    "broadcast_shapes",
    "require",
    "require_in_range",
    "wrap_dim",
    "wrap_dims",
]

Operand: TypeAlias = Array
Raw: TypeAlias = Array
Scalar: TypeAlias = Any
Offset: TypeAlias = Any
DType: TypeAlias = np.dtype[Any]
Dims: TypeAlias = int | Sequence[int] | None
Number: TypeAlias = bool | int | float | complex


# JAX reports bad shapes as ValueError and TypeError, and those become RuntimeError, as in PyTorch.
# A kernel raises these two when the caller really should get a ValueError or a TypeError.
class BadValue(ValueError):
    pass


class BadType(TypeError):
    pass


def wrap_dim(dim: int, ndim: int) -> int:
    """Count a dimension from the front. A 0-dim tensor accepts 0 and -1, as if it had one dimension."""
    if not isinstance(dim, int) or isinstance(dim, bool):
        if isinstance(dim, bool) or not hasattr(dim, "__index__"):
            raise BadType(f"a dimension must be an int, not {type(dim).__name__}")
        dim = operator.index(dim)
    rank = ndim or 1
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})")
    return dim % rank


def wrap_dims(dims: Dims, ndim: int) -> tuple[int, ...]:
    """The axes to reduce. None and an empty list both mean all of them."""
    if dims is None or dims == ():
        return tuple(range(ndim))
    axes = tuple(wrap_dim(dim, ndim) for dim in (dims if isinstance(dims, Sequence) else (dims,)))
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"a dimension appears more than once in {dims}")
    return axes if ndim else ()


def as_shape(sizes: Any) -> Shape:
    """Read `*sizes`, given either as separate ints or as one sequence of them."""
    if len(sizes) == 1 and isinstance(sizes[0], (tuple, list, np.ndarray, range)):
        sizes = sizes[0]
    try:
        return tuple(map(operator.index, sizes))
    except TypeError:
        raise BadType(f"sizes must be ints, got {tuple(sizes)}") from None


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    rank = max(map(len, shapes), default=0)
    result = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size not in (1, result[axis]):
                raise RuntimeError(
                    f"The size of tensor a ({result[axis]}) must match the size of tensor b ({size}) "
                    f"at non-singleton dimension {axis}"
                )
    return tuple(result)
