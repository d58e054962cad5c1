"""The keyword arguments that every factory shares.

A factory is written as a function of its own arguments, a `dtype` that may be None, and a committed `device`.
`@factory` and `@imitator` publish it with the rest of PyTorch's options.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature
from typing import Any

from facade.core.declare import TOP, Place, publish
from facade.core.kernels import Shape, as_shape
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write_out
from facade.runtime import devices, dtypes, formats
from facade.runtime.dtypes import dtype
from facade.runtime.values import HostArray, from_host

Factory = Callable[..., Tensor]
Device = devices.device | None

_OPTIONS = {
    "dtype": ("dtype | None", None),
    "layout": ("Any", None),
    "device": ("Any", None),
    "pin_memory": ("bool | None", False),
    "requires_grad": ("bool", False),
    "memory_format": ("Any", None),
    "out": ("Tensor | None", None),
}


def factory(at: Place | None = TOP, *, name: str | None = None) -> Callable[[Factory], Factory]:
    """Publish a factory. `pin_memory` and `memory_format` are only speed hints, and have no effect."""

    def declare(make: Factory) -> Factory:
        @wraps(make)
        def public(
            *arguments: Any,
            dtype: Any = None,
            layout: Any = None,
            device: Any = None,
            pin_memory: bool | None = False,
            requires_grad: bool = False,
            memory_format: Any = None,
            out: Tensor | None = None,
            **keywords: Any,
        ) -> Tensor:
            if layout is not None and layout is not formats.strided:
                raise TypeError(f"{make.__name__}: layout must be facade.strided, the only layout, not {layout!r}")
            formats.check_memory_format(memory_format)
            dtype = None if dtype is None else dtypes.as_dtype(dtype)
            if out is None:
                result = make(*arguments, dtype=dtype, device=devices.commitment(device), **keywords)
            else:
                if not isinstance(out, Tensor):
                    raise TypeError(f"{make.__name__}: out must be a Tensor, not {type(out).__name__}")
                if dtype not in (None, out.dtype):
                    raise RuntimeError(f"{make.__name__}: dtype {dtype} does not match out's dtype, {out.dtype}")
                if device is not None and devices.present(device) != out.device:
                    raise RuntimeError(f"{make.__name__}: device {device} does not match out's device, {out.device}")
                result = make(*arguments, dtype=out.dtype, device=out._spec.device, **keywords)
                result = write_out(out, result, make.__name__)
            return finish(result, requires_grad)

        own = Signature.from_callable(make)
        parameters = [parameter for parameter in own.parameters.values() if parameter.name not in _OPTIONS]
        parameters += [
            Parameter(option, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for option, (annotation, default) in _OPTIONS.items()
        ]
        vars(public)["__signature__"] = own.replace(parameters=parameters)
        public.__name__ = public.__qualname__ = name or make.__name__
        if at is not None:
            publish(public, public.__name__, at)
        return public

    return declare


def imitator(at: Place = TOP) -> Callable[[Factory], Factory]:
    """Publish a factory that takes the dtype and device of its first argument, unless it is given others."""

    def declare(make: Factory) -> Factory:
        plain = factory(None)(make)

        @wraps(plain)
        def public(input: Tensor, *arguments: Any, dtype: Any = None, device: Any = None, **keywords: Any) -> Tensor:
            if not isinstance(input, Tensor):
                raise TypeError(f"{make.__name__}: expected a Tensor to imitate, not {type(input).__name__}")
            dtype = input.dtype if dtype is None else dtype
            if device is None:
                # A tensor that is tied to no device stays so, unless the default has since moved elsewhere.
                device = input._spec.device or (devices.commitment(None) and input.device)
            return plain(input, *arguments, dtype=dtype, device=device, **keywords)

        publish(public, make.__name__, at)
        return public

    return declare


def finish(tensor: Tensor, requires_grad: bool) -> Tensor:
    """The last step of every factory."""
    if requires_grad:
        tensor.requires_grad = True
    return tensor


def new_shape(sizes: Any, size: Sequence[int] | None = None) -> Shape:
    """A new tensor's shape, from `*sizes` or from the keyword `size`."""
    if not sizes and size is None:
        raise TypeError("a size is needed, such as (2, 3), or () for a single number")
    shape = as_shape(sizes if size is None else (*sizes, size))
    if min(shape, default=0) < 0:
        raise RuntimeError(f"a tensor cannot have a negative size: {list(shape)}")
    return shape


def dtype_or_default(given: Any) -> dtype:
    return dtypes.get_default_dtype() if given is None else dtypes.as_dtype(given)


def from_computed(array: HostArray, dtype: dtype, device: Device) -> Tensor:
    """Round an array that NumPy computed. It is an input of the program, so other contents need no compilation."""
    return wrap(from_host(array.astype(dtype._numpy, order="C"), device))
