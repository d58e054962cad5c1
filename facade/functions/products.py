"""Matrix products."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core.declare import FUNCTIONAL, METHOD, composite, op
from facade.core.kernels import Array
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor


def _require_inner_sizes(left: Array, right_shape: tuple[int, ...]) -> None:
    if left.ndim == 0 or not right_shape:
        raise RuntimeError("both arguments need at least 1 dimension")
    if left.shape[-1] != right_shape[max(len(right_shape) - 2, 0)]:
        shapes = ("x".join(map(str, shape)) for shape in (left.shape, right_shape))
        raise RuntimeError("mat1 and mat2 shapes cannot be multiplied ({} and {})".format(*shapes))


@op(promote=MATCHING, refuse="bool", autocast="lower", node="MmBackward0")
def matmul(input: Array, other: Array) -> Array:
    """The matrix product, with broadcasting over leading dimensions."""
    _require_inner_sizes(input, other.shape)
    return jnp.matmul(input, other)


@composite(at=METHOD)
def __matmul__(self: Tensor, other: Tensor) -> Tensor:
    return matmul(self, other) if isinstance(other, Tensor) else NotImplemented


@op(promote=MATCHING, refuse="bool", autocast="lower", at=FUNCTIONAL, out=False, node="AddmmBackward0")
def linear(input: Array, weight: Array, bias: Array | None = None) -> Array:
    """`input @ weight.T + bias`."""
    if weight.ndim > 2:
        raise RuntimeError(f"the weight must have 1 or 2 dimensions, not {weight.ndim}")
    _require_inner_sizes(input, weight.shape[::-1])
    product = lax.dot_general(input, weight, (((input.ndim - 1,), (weight.ndim - 1,)), ((), ())))
    return product if bias is None else product + jnp.broadcast_to(bias, product.shape)
