"""The largest and smallest elements, and where they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import composite, named_results, op
from facade.core.kernels import Array, Dims, wrap_dim, wrap_dims
from facade.core.promotion import COMMON
from facade.core.tensor import Tensor
from facade.functions.comparisons import maximum, minimum
from facade.functions.operands import into_same_dtype
from facade.functions.tangents import only_where, with_tangents

_MAX = named_results("max", "values indices")
_MIN = named_results("min", "values indices")
_AMINMAX = named_results("aminmax", "min max")


def nonempty_axes(input: Array, dim: Dims, error: type[Exception] = RuntimeError) -> tuple[int, ...]:
    """The axes of a reduction that has no result for no elements. `error` is for when no `dim` was given."""
    axes = wrap_dims(dim, input.ndim)
    if dim in (None, ()) and input.size == 0:
        raise error("the tensor has no elements; pass a dim of non-zero size to reduce")
    for axis in axes:
        if input.shape[axis] == 0:
            raise IndexError(f"Expected reduction dim {axis} to have non-zero size")
    return axes


def shared_among_equals(pick: Callable[[Array], Array], input: Array) -> Array:
    """`pick(input)`, which is one of the elements, with its gradient split evenly among those that equal it."""

    def mean_of_equals(tangent: Array, result: Array, x: Array) -> Array:
        equals = (x == result) | (jnp.isnan(x) & jnp.isnan(result))
        return jnp.sum(only_where(equals, tangent)) / jnp.sum(equals).astype(x.dtype)

    return with_tangents(mean_of_equals)(pick)(input)


@op(promote=COMMON, refuse="complex")
def amax(input: Array, dim: Dims = (), keepdim: bool = False) -> Array:
    """The largest elements along `dim`. Ties share the gradient."""
    return jnp.max(input, nonempty_axes(input, dim), keepdims=keepdim)


@op(promote=COMMON, refuse="complex")
def amin(input: Array, dim: Dims = (), keepdim: bool = False) -> Array:
    """The smallest elements along `dim`. Ties share the gradient."""
    return jnp.min(input, nonempty_axes(input, dim), keepdims=keepdim)


@op(promote=COMMON, refuse="complex")
def _aminmax(input: Array, dim: int | None, keepdim: bool) -> Any:
    axes = nonempty_axes(input, dim)
    return _AMINMAX(jnp.min(input, axes, keepdims=keepdim), jnp.max(input, axes, keepdims=keepdim))


@composite()
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Any = None) -> Any:
    """`amin` and `amax` together."""
    return into_same_dtype("aminmax", _aminmax(input, dim, keepdim), out)


def _position(find: Callable[..., Array], input: Array, dim: int | None, keepdim: bool) -> Array:
    axis = None if dim is None else wrap_dim(dim, input.ndim)
    if not nonempty_axes(input, dim, IndexError):
        return jnp.zeros((), jnp.int64)
    return find(input, axis, keepdims=keepdim).astype(jnp.int64)


@op(promote=COMMON, refuse="bool complex")
def argmax(input: Array, dim: int | None = None, keepdim: bool = False) -> Array:
    """The index of the first largest element."""
    return _position(jnp.argmax, input, dim, keepdim)


@op(promote=COMMON, refuse="bool complex")
def argmin(input: Array, dim: int | None = None, keepdim: bool = False) -> Array:
    """The index of the first smallest element."""
    return _position(jnp.argmin, input, dim, keepdim)


def _extreme_along(input: Array, dim: int, keepdim: bool, largest: bool) -> tuple[Array, Array]:
    """The values come from a plain reduction, so a program that ignores the indices does not pay for them."""
    reduce, find = (jnp.max, jnp.argmax) if largest else (jnp.min, jnp.argmin)
    indices = _position(find, input, dim, keepdim)
    if input.ndim == 0:
        return input, indices
    axis = wrap_dim(dim, input.ndim)

    def at_first(tangent: Array, result: Array, x: Array) -> Array:
        first = lax.broadcasted_iota(jnp.int64, x.shape, axis) == _position(find, x, axis, True)
        return jnp.sum(only_where(first, tangent), axis, keepdims=keepdim)

    return with_tangents(at_first)(lambda x: reduce(x, axis, keepdims=keepdim))(input), indices


@op(promote=COMMON, refuse="complex", node="MaxBackward0")
def _max_along(input: Array, dim: int, keepdim: bool) -> Any:
    return _MAX(*_extreme_along(input, dim, keepdim, largest=True))


@op(promote=COMMON, refuse="complex", node="MinBackward0")
def _min_along(input: Array, dim: int, keepdim: bool) -> Any:
    return _MIN(*_extreme_along(input, dim, keepdim, largest=False))


@op(promote=COMMON, refuse="complex", node="MaxBackward1")
def _max(input: Array) -> Array:
    nonempty_axes(input, None)
    return shared_among_equals(jnp.max, input)


@op(promote=COMMON, refuse="complex", node="MinBackward1")
def _min(input: Array) -> Array:
    nonempty_axes(input, None)
    return shared_among_equals(jnp.min, input)


def _second_tensor(name: str, dim: Any, keepdim: bool, other: Tensor | None) -> Tensor | None:
    """The operand of the two-tensor form, which may come by position, in the place of `dim`."""
    if other is None and isinstance(dim, Tensor) and not keepdim:
        return dim
    if (keepdim and dim is None) or (other is not None and dim is not None):
        raise TypeError(f"{name}() takes a tensor alone, a tensor with dim and keepdim, or two tensors")
    return other


@composite(out=True)
def max(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """The largest element; the largest along `dim`, with their indices; or the larger of two tensors."""
    if (other := _second_tensor("max", dim, keepdim, other)) is not None:
        return maximum(input, other)
    return _max(input) if dim is None else _max_along(input, dim, keepdim)


@composite(out=True)
def min(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """The smallest element; the smallest along `dim`, with their indices; or the smaller of two tensors."""
    if (other := _second_tensor("min", dim, keepdim, other)) is not None:
        return minimum(input, other)
    return _min(input) if dim is None else _min_along(input, dim, keepdim)
