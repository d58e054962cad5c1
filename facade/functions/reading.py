"""Asking a tensor about itself, and reading its contents. A read runs pending work."""

from __future__ import annotations

from typing import Any

import numpy as np

from facade.core.anticipation import contents_of
from facade.core.conversion import to_host_array
from facade.core.declare import METHOD, TOP, composite, tensor_property
from facade.core.elements import known_number
from facade.core.kernels import wrap_dim
from facade.core.modes import mode
from facade.core.printing import format_tensor
from facade.core.tensor import Tensor, wrap
from facade.runtime import devices, dtypes, formats
from facade.runtime.tiers import Cause
from facade.runtime.values import from_host


@composite(at=METHOD)
def size(self: Tensor, dim: int | None = None) -> Any:
    """The shape, or the size of one dimension."""
    spec = self._spec
    if dim is None:
        return spec.size
    if not spec.shape:
        raise IndexError(f"dimension {dim} was asked for, but the tensor has no dimensions")
    return spec.shape[wrap_dim(dim, len(spec.shape))]


@composite(at=METHOD, aliases=["ndimension"])
def dim(self: Tensor) -> int:
    """The number of dimensions."""
    return self.ndim


@composite()
def numel(input: Tensor) -> int:
    """The number of elements."""
    return input._spec.numel


@composite(at=METHOD)
def nelement(self: Tensor) -> int:
    """The number of elements."""
    return self._spec.numel


@composite(at=METHOD)
def element_size(self: Tensor) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@tensor_property
def itemsize(self: Tensor) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@tensor_property
def nbytes(self: Tensor) -> int:
    """The bytes in all the elements."""
    return self._spec.numel * self.dtype.itemsize


@tensor_property
def is_cuda(self: Tensor) -> bool:
    """Whether this tensor is on a GPU."""
    return self.device.type == "cuda"


@tensor_property
def is_cpu(self: Tensor) -> bool:
    """Whether this tensor is on the CPU."""
    return self.device.type == "cpu"


@tensor_property
def is_meta(self: Tensor) -> bool:
    """Whether this tensor is on the meta device, and so has no data."""
    return self._spec.device is devices.META


def _never(name: str) -> None:
    def answer(self: Tensor) -> bool:
        """Always false: facade has no such tensors."""
        return False

    answer.__name__ = name
    tensor_property(answer)


for _name in ("is_mps", "is_nested", "is_quantized", "is_sparse", "is_xpu"):
    _never(_name)


@composite()
def get_device(input: Tensor) -> int:
    """The index of the tensor's accelerator, or -1 on the CPU."""
    return -1 if input.device.type == "cpu" else input.device.index or 0


@tensor_property
def layout(self: Tensor) -> Any:
    """Always `strided`: every tensor is dense."""
    return formats.strided


@composite()
def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a floating-point one."""
    return input.dtype.is_floating_point


@composite()
def is_complex(input: Tensor) -> bool:
    """Whether the dtype is a complex one."""
    return input.dtype.is_complex


@composite()
def is_inference(input: Tensor) -> bool:
    """Whether the tensor's data was made in inference mode."""
    return input._cell.inference


@composite(at=TOP)
def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


@composite(at=METHOD)
def item(self: Tensor) -> Any:
    """The only element, as a Python number."""
    if (count := self._spec.numel) != 1:
        raise RuntimeError(f"a Tensor with {count} elements cannot be converted to a number")
    if (number := known_number(self, may_fetch=True)) is not None:
        return number
    return contents_of(self, Cause.READ if self._edge is None else Cause.LOSS).item()


@composite(at=METHOD)
def tolist(self: Tensor) -> Any:
    """The elements as nested Python lists."""
    return contents_of(self).tolist()


@composite(at=METHOD)
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """A copy of the elements as a NumPy array. `force` allows a tensor that requires gradients or is on a GPU."""
    if self.requires_grad and not force and mode.grad:
        raise RuntimeError("Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.")
    if self.dtype is dtypes.bfloat16:
        raise TypeError("NumPy has no bfloat16; call float() on the tensor first")
    return np.array(contents_of(self), order="C")


@composite(at=METHOD)
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    if copy is False:
        raise ValueError("a tensor cannot share its memory with NumPy")
    return numpy(self).astype(dtype or self.dtype._numpy, copy=False)


@composite(at=METHOD)
def __array_wrap__(self: Tensor, array: Any, context: Any = None, return_scalar: bool = False) -> Tensor:
    return wrap(from_host(to_host_array(array)))


@composite(at=METHOD)
def __len__(self: Tensor) -> int:
    if not self._spec.shape:
        raise TypeError("len() of a 0-d tensor")
    return self._spec.shape[0]


@composite(at=METHOD)
def __bool__(self: Tensor) -> bool:
    if self._spec.numel != 1:
        raise RuntimeError(
            f"Boolean value of Tensor with {'more than one value' if self._spec.numel else 'no values'} is ambiguous"
        )
    return bool(item(self))


def _only_element(tensor: Tensor) -> Any:
    if tensor._spec.numel != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    return item(tensor)


@composite(at=METHOD)
def __int__(self: Tensor) -> int:
    return int(_only_element(self))


@composite(at=METHOD)
def __float__(self: Tensor) -> float:
    return float(_only_element(self))


@composite(at=METHOD)
def __complex__(self: Tensor) -> complex:
    return complex(_only_element(self))


@composite(at=METHOD)
def __index__(self: Tensor) -> int:
    if self._spec.numel != 1 or self._spec.differentiable:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(item(self))


@composite(at=METHOD)
def __format__(self: Tensor, format_spec: str) -> str:
    return (
        format(item(self), format_spec)
        if self.ndim == 0 and type(self) is Tensor
        else object.__format__(self, format_spec)
    )


@composite(at=METHOD)
def __repr__(self: Tensor) -> str:
    return format_tensor(self)


@composite(at=METHOD)
def __contains__(self: Tensor, element: Any) -> bool:
    if not isinstance(element, (Tensor, int, float, complex, np.number, np.bool_)):
        raise RuntimeError(f"`in` looks for a Tensor or a number, not a {type(element).__name__}")
    return bool(contents_of(self == element).any())
