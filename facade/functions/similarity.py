"""Lengths of vectors, and the distances and angles between them."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, Dims, Scalar, wrap_dim
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.core.writes import write_out
from facade.functions.vector_norms import norm_along


@composite(at=FUNCTIONAL)
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12, out: Tensor | None = None) -> Tensor:
    """Divide by the p-norm along `dim`, or by `eps` where that is larger."""
    result = input / input.norm(p, dim, keepdim=True).clamp(min=eps)
    return result if out is None else write_out(out, result, "normalize")


@composite(at=TOP | FUNCTIONAL)
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along the last dimension."""
    return (x1 - x2 + float(eps)).norm(p, -1, keepdim=keepdim)


def _unit(x: Array, axis: int, eps: Array) -> Array:
    length = norm_along(x, 2, (axis,))
    # As in PyTorch, the gradient does not see that a short length was raised to eps.
    return x / (length + lax.stop_gradient(jnp.maximum(eps - length, 0)))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32_ON_CUDA, at=TOP | FUNCTIONAL, out=False, node="SumBackward1")
def cosine_similarity(x1: Array, x2: Array, dim: int = 1, eps: Scalar = 1e-8) -> Array:
    """The cosine of the angle between the vectors along `dim`. A length below `eps` counts as `eps`."""
    axis = wrap_dim(dim, max(x1.ndim, x2.ndim))
    x1, x2 = jnp.broadcast_arrays(jnp.atleast_1d(x1), x2)
    return (_unit(x1, axis, eps) * _unit(x2, axis, eps)).sum(axis)
