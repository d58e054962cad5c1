"""Making complex tensors, and views of their parts."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32
from facade.core.declare import TOP, composite, op, tensor_property, view_op
from facade.core.kernels import Array, Number, Shape
from facade.core.layouts import Layout
from facade.core.promotion import COMMON, EXACT, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.core.views import layout_of, step_of
from facade.functions.operands import check_tensor, checked, into_same_dtype, same_dtype
from facade.functions.trigonometry import angle_of


def _check_parts(part: Array) -> None:
    if part.dtype not in (jnp.float32, jnp.float64):
        raise RuntimeError(f"the parts of a complex number must be float32 or float64, not {part.dtype}")


def _check_complex(input: Array) -> None:
    if not jnp.iscomplexobj(input):
        raise RuntimeError(f"expected a complex tensor, not {input.dtype}")


@op(promote=checked(EXACT, same_dtype), linear=True)
def _complex(real: Array, imag: Array) -> Array:
    _check_parts(real)
    return lax.complex(*jnp.broadcast_arrays(real, imag))


@composite(at=TOP, name="complex")
def _from_parts(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these parts."""
    return into_same_dtype("complex", _complex(real, imag), out)


@op(promote=checked(EXACT, same_dtype), autocast=FLOAT32, at=TOP)
def polar(abs: Array, angle: Array) -> Array:
    """The complex numbers with these magnitudes and angles."""
    _check_parts(abs)
    return lax.complex(abs * jnp.cos(angle), abs * jnp.sin(angle))


@op(promote=INT_TO_FLOAT)
def angle(input: Array) -> Array:
    """The angle of each element, in radians: pi for a negative real number."""
    if jnp.iscomplexobj(input):
        return angle_of(input.imag, input.real)
    return jnp.where(jnp.isnan(input), jnp.nan, (input < 0).astype(input.dtype) * jnp.pi)


@op(out=False)
def isreal(input: Array) -> Array:
    """Whether each element's imaginary part is zero."""
    return jnp.isreal(input)


def _of_part(source: Layout, part: int) -> Layout:
    """The layout of the real parts (0) or the imaginary parts (1), counted in floats."""
    return Layout(source.shape, tuple(2 * stride for stride in source.strides), 2 * source.offset + part)


def _put_real(input: Array, new: Array) -> Array:
    return lax.complex(new, input.imag)


def _put_imag(input: Array, new: Array) -> Array:
    return lax.complex(input.real, new)


@view_op(layout=lambda source, shape: _of_part(source, 0), put=_put_real, node="SelectBackward0")
def _real(input: Array) -> Array:
    _check_complex(input)
    return input.real


@view_op(layout=lambda source, shape: _of_part(source, 1), put=_put_imag, node="SelectBackward0")
def _imag(input: Array) -> Array:
    _check_complex(input)
    return input.imag


@composite(at=TOP)
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor gives itself."""
    check_tensor("real", input)
    return _real(input) if input.dtype.is_complex else input


@composite(at=TOP)
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    return _imag(input)


def _set_real(self: Tensor, value: Tensor | Number) -> None:
    real(self).copy_(value)


def _set_imag(self: Tensor, value: Tensor | Number) -> None:
    imag(self).copy_(value)


tensor_property(real, _set_real)
tensor_property(imag, _set_imag)


def _of_pairs(source: Layout, shape: Shape) -> Layout:
    parts = _of_part(source, 0)
    return Layout(shape, (*parts.strides, 1), parts.offset)


def _of_joined_pairs(source: Layout, shape: Shape) -> Layout:
    return Layout(shape, tuple(stride // 2 for stride in source.strides[:-1]), source.offset // 2)


def _put_pairs(input: Array, new: Array) -> Array:
    return lax.complex(new[..., 0], new[..., 1])


def _put_joined_pairs(input: Array, new: Array) -> Array:
    return jnp.stack([new.real, new.imag], -1)


@view_op(layout=_of_pairs, put=_put_pairs, at=TOP)
def view_as_real(input: Array) -> Array:
    """A view with the real and imaginary parts along a new last dimension."""
    _check_complex(input)
    return jnp.stack([input.real, input.imag], -1)


@view_op(layout=_of_joined_pairs, put=_put_joined_pairs)
def _view_as_complex(input: Array) -> Array:
    _check_parts(input)
    if input.shape[-1:] != (2,):
        raise RuntimeError(f"the last dimension must have size 2, but the shape is {list(input.shape)}")
    return lax.complex(input[..., 0], input[..., 1])


@composite(at=TOP)
def view_as_complex(input: Tensor) -> Tensor:
    """A view that reads each pair along the last dimension as one complex number."""
    (input,) = FLOAT32.cast(input)
    result: Tensor = _view_as_complex(input)
    shape, strides, offset = layout_of(input)
    odd = any(stride % 2 and size > 1 for size, stride in zip(shape[:-1], strides, strict=False))
    if strides[-1] != 1 or odd or offset % 2:
        raise RuntimeError("view_as_complex: each pair must be adjacent and aligned; call contiguous() first")
    return result


def _put_conjugate(input: Array, new: Array) -> Array:
    return jnp.conj(new)


@view_op(layout=lambda source, shape: source, put=_put_conjugate)
def _conj(input: Array) -> Array:
    _check_complex(input)
    return jnp.conj(input)


@composite()
def conj(input: Tensor) -> Tensor:
    """A view of the complex conjugates. A real tensor gives itself."""
    check_tensor("conj", input)
    return _conj(input) if input.dtype.is_complex else input


@op(promote=COMMON, linear=True)
def _conj_physical(input: Array) -> Array:
    return jnp.conj(input)


@composite(inplace=True, out=True)
def conj_physical(input: Tensor) -> Tensor:
    """The complex conjugates, as a new tensor. A real tensor gives itself."""
    check_tensor("conj_physical", input)
    return _conj_physical(input) if input.dtype.is_complex else input


def _view_steps(input: Tensor) -> list[Any]:
    step = step_of(input)
    return [] if step is None else [each.operator.name for each in step.since(None)]


@composite()
def is_conj(input: Tensor) -> bool:
    """Whether this is a view of the conjugates of its data."""
    return input.dtype.is_complex and _view_steps(input).count("conj") % 2 == 1


@composite()
def is_neg(input: Tensor) -> bool:
    """Whether this is a view of the negatives of its data, as the imaginary part of a `conj` view is."""
    steps = _view_steps(input)
    return "imag" in steps and steps.count("conj") % 2 == 1


@composite()
def resolve_conj(input: Tensor) -> Tensor:
    """A copy if `is_conj`, or else the tensor itself."""
    return input.clone() if is_conj(input) else input


@composite()
def resolve_neg(input: Tensor) -> Tensor:
    """A copy if `is_neg`, or else the tensor itself."""
    return input.clone() if is_neg(input) else input
