"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import LOWER, LOWER_ON_CUDA, WIDEST, WIDEST_ON_CUDA
from facade.core.declare import FUNCTIONAL, LINALG, METHOD, TOP, composite, op
from facade.core.kernels import Array, Scalar, broadcast_shapes, wrap_dim
from facade.core.promotion import COMMON, MATCHING
from facade.core.tensor import Tensor


def _require_inner_sizes(left: Array, right_shape: tuple[int, ...]) -> None:
    if left.ndim == 0 or not right_shape:
        raise RuntimeError("both arguments need at least 1 dimension")
    if left.shape[-1] != right_shape[max(len(right_shape) - 2, 0)]:
        shapes = ("x".join(map(str, shape)) for shape in (left.shape, right_shape))
        raise RuntimeError("mat1 and mat2 shapes cannot be multiplied ({} and {})".format(*shapes))


@op(promote=MATCHING, refuse="bool", autocast=LOWER, at=TOP | METHOD | LINALG, node="MmBackward0")
def matmul(input: Array, other: Array) -> Array:
    """The matrix product, with broadcasting over leading dimensions."""
    _require_inner_sizes(input, other.shape)
    if min(input.ndim, other.ndim) >= 2 and input.shape[:-2] == other.shape[:-2]:
        return lax.batch_matmul(input, other)  # One step, where `jnp` takes four if the batch has a size of 1.
    return jnp.matmul(input, other)


@composite(at=METHOD)
def __matmul__(self: Tensor, other: Tensor) -> Tensor:
    return matmul(self, other) if isinstance(other, Tensor) else NotImplemented


@composite(at=METHOD)
def __rmatmul__(self: Tensor, other: Tensor) -> Tensor:
    return matmul(other, self) if isinstance(other, Tensor) else NotImplemented


@op(promote=MATCHING, refuse="bool", autocast=LOWER, at=FUNCTIONAL, node="AddmmBackward0")
def linear(input: Array, weight: Array, bias: Array | None = None) -> Array:
    """`input @ weight.T + bias`."""
    if weight.ndim > 2:
        raise RuntimeError(f"the weight must have 1 or 2 dimensions, not {weight.ndim}")
    _require_inner_sizes(input, weight.shape[::-1])
    if bias is not None and input.dtype in (jnp.bfloat16, jnp.float16):
        wide = _scaled_product(input, weight.T, jnp.float32(1))  # So that the sum is rounded once.
        return (wide + jnp.broadcast_to(bias.astype(wide.dtype), wide.shape)).astype(input.dtype)
    product = lax.dot_general(input, weight, (((input.ndim - 1,), (weight.ndim - 1,)), ((), ())))
    return product if bias is None else product + jnp.broadcast_to(bias, product.shape)


@op(promote=MATCHING, refuse="bool", autocast=WIDEST, at=TOP | FUNCTIONAL, out=False, node="AddBackward0")
def bilinear(input1: Array, input2: Array, weight: Array, bias: Array | None = None) -> Array:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`."""
    if input1.ndim == 0 or input1.ndim != input2.ndim or input1.shape[:-1] != input2.shape[:-1]:
        raise RuntimeError(f"the inputs need the same batch shape, got {list(input1.shape)} and {list(input2.shape)}")
    if weight.shape[1:] != (input1.shape[-1], input2.shape[-1]):
        raise RuntimeError(
            f"the weight must have shape [*, {input1.shape[-1]}, {input2.shape[-1]}], not {list(weight.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"the bias must have shape [{weight.shape[0]}], not {list(bias.shape)}")
    product = jnp.einsum("...i,kij,...j->...k", input1, weight, input2)
    return product if bias is None else product + bias


def _checked(left: Array, left_ndim: int, right: Array, right_ndim: int) -> tuple[Array, Array]:
    """The operands of a product with fixed numbers of dimensions and no broadcasting."""
    if (left.ndim, right.ndim) != (left_ndim, right_ndim):
        raise RuntimeError(f"expected {left_ndim}D and {right_ndim}D tensors, but got {left.ndim}D and {right.ndim}D")
    if left.shape[:-2] != right.shape[:-2]:
        raise RuntimeError(f"the batches must be of one size, but got {left.shape[0]} and {right.shape[0]}")
    _require_inner_sizes(left, right.shape)
    return left, right


@op(promote=MATCHING, refuse="bool", autocast=LOWER)
def mm(input: Array, mat2: Array) -> Array:
    """The product of two matrices."""
    return jnp.matmul(*_checked(input, 2, mat2, 2))


@op(promote=MATCHING, refuse="bool", autocast=LOWER)
def bmm(input: Array, mat2: Array) -> Array:
    """The products of two equally long batches of matrices."""
    return jnp.matmul(*_checked(input, 3, mat2, 3))


@op(promote=MATCHING, refuse="bool", autocast=LOWER_ON_CUDA)
def mv(input: Array, vec: Array) -> Array:
    """The product of a matrix and a vector."""
    return jnp.matmul(*_checked(input, 2, vec, 1))


@op(promote=MATCHING, refuse="bool", autocast=WIDEST_ON_CUDA)
def dot(input: Array, tensor: Array) -> Array:
    """The dot product of two vectors."""
    return jnp.matmul(*_checked(input, 1, tensor, 1))


@op(promote=MATCHING, refuse="bool", autocast=WIDEST_ON_CUDA)
def vdot(input: Array, other: Array) -> Array:
    """The dot product of two vectors, the first of them conjugated."""
    return jnp.matmul(*_checked(jnp.conj(input), 1, other, 1))


@op(promote=MATCHING, refuse="bool integer", autocast=LOWER, at=LINALG, node="SumBackward1")
def vecdot(x: Array, y: Array, *, dim: int = -1) -> Array:
    """The dot products along `dim`, after broadcasting and conjugating `x`."""
    products = jnp.conj(x) * y
    axis = wrap_dim(dim, products.ndim)
    return products.sum(axis) if products.ndim else products


def _outer(left: Array, right: Array) -> Array:
    if left.ndim != 1 or right.ndim != 1:
        raise RuntimeError(f"expected two 1D tensors, but got {left.ndim}D and {right.ndim}D")
    return left[:, None] * right


@op(promote=COMMON, aliases=["ger"], node="MulBackward0")
def outer(input: Array, vec2: Array) -> Array:
    """The matrix of each element of one vector times each element of another."""
    return _outer(input, vec2)


@op(promote=COMMON, node="UnsafeViewBackward0")
def kron(input: Array, other: Array) -> Array:
    """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
    dtype = jnp.uint8 if input.dtype == bool else input.dtype
    return jnp.kron(input.astype(dtype), other.astype(dtype)).astype(input.dtype)


def _weight(number: Array, like: Array) -> Array:
    """`alpha` or `beta`, in the dtype that the sum is made in."""
    if jnp.iscomplexobj(number) and not jnp.iscomplexobj(like):
        raise RuntimeError("alpha and beta can be complex only when the tensors are")
    return number if jnp.issubdtype(like.dtype, jnp.inexact) else number.astype(like.dtype)


@jax.custom_jvp
def _scaled_product(left: Array, right: Array, alpha: Array) -> Array:
    """`alpha * (left @ right)`. It is not rounded to half precision, but its gradients use half-precision products."""
    return alpha * jnp.matmul(left, right, preferred_element_type=jnp.promote_types(left.dtype, alpha.dtype))


_scaled_product.defjvps(
    lambda change, result, left, right, alpha: ((alpha * change).astype(left.dtype) @ right).astype(result.dtype),
    lambda change, result, left, right, alpha: (left @ (alpha * change).astype(left.dtype)).astype(result.dtype),
    lambda change, result, left, right, alpha: change * (left @ right),
)


def _plus_input(input: Array, beta: Array, product: Array) -> Array:
    """`beta * input + product`. When `beta` is 0, not even a NaN in `input` counts."""
    if input.ndim > product.ndim or broadcast_shapes(input.shape, product.shape) != product.shape:
        raise RuntimeError(f"the input {list(input.shape)} does not broadcast to the product {list(product.shape)}")
    beta = _weight(beta, input)
    return (beta * jnp.where(beta == 0, jnp.zeros_like(input), input) + product).astype(input.dtype)


@op(promote=MATCHING, refuse="bool", autocast=LOWER, inplace=True)
def addmm(input: Array, mat1: Array, mat2: Array, *, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    """`beta * input + alpha * mm(mat1, mat2)`."""
    return _plus_input(input, beta, _scaled_product(*_checked(mat1, 2, mat2, 2), _weight(alpha, input)))


@op(promote=MATCHING, refuse="bool", autocast=LOWER_ON_CUDA, inplace=True)
def addmv(input: Array, mat: Array, vec: Array, *, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    """`beta * input + alpha * mv(mat, vec)`."""
    return _plus_input(input, beta, _scaled_product(*_checked(mat, 2, vec, 1), _weight(alpha, input)))


@op(promote=MATCHING, refuse="bool", autocast=LOWER, inplace=True)
def baddbmm(input: Array, batch1: Array, batch2: Array, *, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    return _plus_input(input, beta, _scaled_product(*_checked(batch1, 3, batch2, 3), _weight(alpha, input)))


@op(promote=MATCHING, refuse="bool", autocast=LOWER, inplace=True)
def addbmm(input: Array, batch1: Array, batch2: Array, *, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    return _plus_input(input, beta, _scaled_product(*_checked(batch1, 3, batch2, 3), _weight(alpha, input)).sum(0))


@op(promote=COMMON, autocast=LOWER_ON_CUDA, inplace=True)
def addr(input: Array, vec1: Array, vec2: Array, *, beta: Scalar = 1, alpha: Scalar = 1) -> Array:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    for name, weight in (("beta", beta), ("alpha", alpha)):
        if jnp.issubdtype(weight.dtype, jnp.inexact) and not jnp.issubdtype(input.dtype, jnp.inexact):
            raise RuntimeError(f"{name} must be an integer when the tensors are")
    return _plus_input(input, beta, _weight(alpha, input) * _outer(vec1, vec2))


@op(promote=MATCHING, refuse="bool", at=LINALG, name="cross", node="LinalgCrossBackward0")
def linalg_cross(input: Array, other: Array, *, dim: int = -1) -> Array:
    """The cross products of the 3-vectors along `dim`."""
    if input.ndim != other.ndim:
        raise RuntimeError(f"the inputs must have the same number of dimensions, not {input.ndim} and {other.ndim}")
    axis = wrap_dim(dim, input.ndim)
    if input.ndim == 0 or input.shape[axis] != 3 or other.shape[axis] != 3:
        raise RuntimeError(f"dimension {dim} must have length 3, but got {list(input.shape)} and {list(other.shape)}")
    return jnp.cross(input, other, axis=axis)


@composite(out=True)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross products along `dim`, which by default is the first dimension of length 3."""
    if dim is None and 3 not in input.shape:
        raise RuntimeError(f"cross: no dimension of size 3 in an input of shape {list(input.shape)}")
    return linalg_cross(*WIDEST_ON_CUDA.cast(input, other), dim=input.shape.index(3) if dim is None else dim)


@op(promote=MATCHING, refuse="bool", autocast=LOWER, at=LINALG, node="MmBackward0")
def multi_dot(tensors: Sequence[Array]) -> Array:
    """The product of several matrices, in the cheapest order. The first and the last may be vectors."""
    if len(tensors) < 2:
        raise RuntimeError(f"expected at least 2 tensors but got {len(tensors)}")
    for position, tensor in enumerate(tensors):
        if tensor.ndim != 2 and not (tensor.ndim == 1 and position in (0, len(tensors) - 1)):
            raise RuntimeError(f"tensor {position} must be 2D, or 1D at either end, but it is {tensor.ndim}D")
    for left, right in pairwise(tensors):
        _require_inner_sizes(left, right.shape)
    return jnp.linalg.multi_dot(tensors)


@composite(at=TOP, out=True)
def chain_matmul(*matrices: Tensor) -> Tensor:
    """The product of one or more matrices: the older form of `linalg.multi_dot`."""
    if not matrices or any(matrix.ndim != 2 for matrix in matrices):
        raise RuntimeError(f"chain_matmul: expected one or more matrices, got {[list(m.shape) for m in matrices]}")
    return multi_dot(matrices) if len(matrices) > 1 else matrices[0].clone()
