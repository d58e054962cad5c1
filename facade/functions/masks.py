"""Choosing elements by a mask. Where their number decides a shape, the mask is read, which runs pending work."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.declare import composite, op
from facade.core.kernels import Array, Offset, Raw, require
from facade.core.tensor import Tensor, wrap
from facade.functions.gathering import take, take_rows
from facade.functions.operands import check_tensor
from facade.functions.scattering import check_same_dtype
from facade.functions.shapes import broadcast_tensors
from facade.runtime import dtypes
from facade.runtime.recording import read_for_a_shape
from facade.runtime.values import HostArray, from_host


def _as_indices(positions: HostArray, like: Tensor) -> Tensor:
    return wrap(from_host(np.array(positions, np.int64, order="C"), like._spec.device))


def flat_nonzero(input: Tensor) -> Tensor:
    """The position of each element that is not zero, in the flattened tensor."""
    return _as_indices(np.flatnonzero(read_for_a_shape(input._value())), input)


@composite()
def argwhere(input: Tensor) -> Tensor:
    """The position of each element that is not zero, as the rows of a matrix."""
    check_tensor("nonzero", input)
    return _as_indices(np.argwhere(read_for_a_shape(input._value())), input)


@composite(out=True)
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The position of each element that is not zero: as rows of a matrix, or as one vector for each dimension."""
    if not as_tuple:
        return argwhere(input)
    check_tensor("nonzero", input)
    found = np.atleast_1d(read_for_a_shape(input._value())).nonzero()
    return tuple(_as_indices(positions, input) for positions in found)


@op(differentiable=False)
def nonzero_static(input: Array, *, size: int, fill_value: Offset = -1) -> Array:
    """`nonzero`, cut or padded to `size` rows. Its shape is known in advance, so it does not split a step."""
    if size < 0:
        raise RuntimeError(f"size must not be negative, but it is {size}")
    if input.ndim == 0 or input.size == 0:
        return jnp.full((size, input.ndim), fill_value, jnp.int64)
    found = (input != 0).ravel()
    rows = jnp.where(found, jnp.cumsum(found, dtype=jnp.int64) - 1, size)
    positions = jnp.indices(input.shape, jnp.int64).reshape(input.ndim, input.size).T
    return jnp.full((size, input.ndim), fill_value, jnp.int64).at[rows].set(positions, mode="drop")


@composite(out=True)
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where `mask` is true, as a vector. The two tensors broadcast."""
    input, mask = broadcast_tensors(input, mask)
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"masked_select: the mask must be a bool tensor, not {mask.dtype}")
    return take(input, flat_nonzero(mask))


@op(linear=True, inplace=True, out=False)
def masked_scatter(input: Array, mask: Raw, source: Array) -> Array:
    """Replace the elements where `mask` is true with those of `source`, taken in order."""
    if mask.dtype != bool:
        raise RuntimeError(f"the mask must be a bool tensor, not {mask.dtype}")
    check_same_dtype(input, source)
    input, mask = jnp.broadcast_arrays(input, mask)
    count = mask.sum(dtype=jnp.int64)
    require(count <= source.size, RuntimeError, f"the mask has {{}} ones, but the source has {source.size}", count)
    if source.size == 0:
        return input
    positions = jnp.cumsum(mask.ravel(), dtype=jnp.int64).reshape(mask.shape) - 1
    return jnp.where(mask, take_rows(source.ravel(), positions), input)
