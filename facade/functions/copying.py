"""Copies, aliases, and overwriting a tensor's contents."""

from __future__ import annotations

import copy
from typing import Any

import jax.numpy as jnp

from facade.core.declare import METHOD, TOP, composite, op, tensor_property
from facade.core.kernels import Array, Number, Scalar, broadcast_shapes
from facade.core.tensor import Tensor, wrap
from facade.core.views import detached, layout_of, point_at, strides_of, view_of
from facade.core.writes import write
from facade.functions.operands import check_fits
from facade.runtime.formats import check_memory_format, memory_format
from facade.runtime.recording import duplicate, read
from facade.runtime.values import Value, from_host


def cast(array: Array, dtype: Any) -> Array:
    """`astype`, dropping an imaginary part without a warning. A float that overflows a narrow integer wraps."""
    if jnp.issubdtype(array.dtype, jnp.floating) and jnp.issubdtype(dtype, jnp.integer) and jnp.iinfo(dtype).bits < 32:
        array = array.astype(jnp.int32)
    drops_imaginary = jnp.iscomplexobj(array) and not jnp.issubdtype(dtype, jnp.complexfloating) and dtype != jnp.bool_
    return (array.real if drops_imaginary else array).astype(dtype)


@op(linear=True)
def _clone(input: Array) -> Array:
    return input


@composite()
def clone(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """A copy that passes gradients back to `input`. `memory_format` is only a hint: XLA chooses layouts."""
    check_memory_format(memory_format)
    return _clone(input)


@composite(at=METHOD)
def is_contiguous(self: Tensor, memory_format: memory_format | None = None) -> bool:
    """Whether the elements lie in row-major order, with no gaps."""
    if check_memory_format(memory_format).startswith("channels_last"):
        return False
    return self._view is None or strides_of(self).is_contiguous()


@composite(at=METHOD)
def contiguous(self: Tensor, memory_format: memory_format | None = None) -> Tensor:
    """This tensor if it is contiguous, or else a copy. `memory_format` is only a hint."""
    check_memory_format(memory_format)
    return self if is_contiguous(self) else _clone(self)


@composite(at=METHOD)
def stride(self: Tensor, dim: int | None = None) -> Any:
    """How many elements apart neighbours would lie along each dimension, or along `dim`."""
    strides = strides_of(self).strides
    return strides if dim is None else strides[dim]


@composite(at=METHOD)
def storage_offset(self: Tensor) -> int:
    """The position of the first element within the data that this tensor views."""
    return layout_of(self).offset


@composite()
def detach(input: Tensor) -> Tensor:
    """A tensor that shares this one's data but is not on the tape."""
    return detached(input)


@composite()
def detach_(input: Tensor) -> Tensor:
    """Take a tensor off the tape, making it a leaf."""
    if (view := view_of(input)) is not None and view.base is not None:
        raise RuntimeError("a view cannot be detached in place; use detach() instead")
    input._edge, input._requires_grad = None, False
    return input


@composite(at=METHOD)
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return this tensor."""
    self.requires_grad = requires_grad
    return self


def data(self: Tensor) -> Tensor:
    """A detached alias. Assigning to it points this tensor at other data."""
    return detached(self)


def _set_data(self: Tensor, source: Tensor) -> None:
    if not isinstance(source, Tensor):
        raise TypeError(f"data must be a Tensor, not {type(source).__name__}")
    if self.requires_grad and not source._spec.differentiable:
        raise RuntimeError(
            f"the data of a tensor that requires gradients must be floating point or complex, not {source.dtype}"
        )
    point_at(self, source)


tensor_property(data, _set_data)


@op(linear=True, node="CopyBackwards")
def _copy(input: Array, src: Array) -> Array:
    if broadcast_shapes(input.shape, src.shape) != input.shape:
        raise RuntimeError(f"a tensor of shape {list(src.shape)} cannot be broadcast to {list(input.shape)}")
    return jnp.broadcast_to(cast(src, input.dtype), input.shape)


@composite(at=METHOD)
def copy_(self: Tensor, other: Tensor | Number, non_blocking: bool = False) -> Tensor:
    """Overwrite this tensor with `other`, broadcast and converted. `non_blocking` is only a hint."""
    if not isinstance(other, Tensor):
        return fill_(self, other)
    return write(self, _copy(self, other if other._spec.device is None else other.to(self.device)))


@op(linear=True, at=TOP, out=False)
def fill(input: Array, value: Scalar) -> Array:
    """A tensor like `input` with every element equal to `value`."""
    return jnp.broadcast_to(cast(value, input.dtype), input.shape)


@composite()
def fill_(input: Tensor, value: Tensor | Number) -> Tensor:
    """Set every element to `value`."""
    check_fits("fill_", value, input.dtype)
    return write(input, fill(input, value), uniform=True)


@op(linear=True)
def _zero(input: Array) -> Array:
    return jnp.zeros_like(input)


@composite()
def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    return write(input, _zero(input), uniform=True)


def _twin(kind: type[Tensor], source: Tensor, requires_grad: bool) -> Tensor:
    tensor = object.__new__(kind)
    tensor._become(source)
    tensor._requires_grad = requires_grad
    return tensor


@composite(at=METHOD)
def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
    """An alias whose class is `cls`. Operators on it still give plain Tensors."""
    alias = self.view(self.shape)
    return _twin(cls, alias, alias.requires_grad)


@composite(at=METHOD)
def __copy__(self: Tensor) -> Tensor:
    twin = _twin(type(self), detached(self), self.requires_grad)
    twin.__dict__.update(self.__dict__)
    return twin


def _apart(value: Value) -> Tensor:
    """Values never change, so sharing one would do. But a step on shared weights is a program of its own to compile."""
    return wrap(duplicate(value)) if value.recorder is None else _clone(wrap(value))


@composite(at=METHOD)
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("only leaf tensors can be deep-copied; detach() this one first")
    # Tensors that shared a cell share the new one.
    alias = detached(self)
    if id(self._cell) not in memo:
        memo[id(self._cell)] = (_apart(self._cell.value)._cell, self._cell)
    alias._cell = memo[id(self._cell)][0]
    if alias._view is not None:
        alias._view.version = -1
    twin = memo[id(self)] = _twin(type(self), alias, self._requires_grad)
    twin._grad = copy.deepcopy(self._grad, memo) if type(self) is Tensor else None
    twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
    return twin


def _unpickle(kind: type[Tensor], array: Any, device: Any, requires_grad: bool) -> Tensor:
    """Pickles name this function, so its path and arguments must stay as they are."""
    tensor = wrap(from_host(array.copy()))
    return _twin(kind, tensor if device is None else tensor.to(device), requires_grad)


@composite(at=METHOD)
def __reduce_ex__(self: Tensor, protocol: Any) -> Any:
    return _unpickle, (type(self), read(self._value()), self._spec.device, self.requires_grad), self.__dict__ or None
