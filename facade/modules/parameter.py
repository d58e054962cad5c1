"""Tensors that a Module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from facade.core.tensor import Tensor
from facade.core.views import detached, point_at
from facade.modules.operators import ops
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype
from facade.runtime.forecasts import note_setup

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]


class _Member(Tensor):
    """Set up in `__new__`, which is what the subclasses in PyTorch code override."""

    __slots__ = ()

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"a {cls.__name__} is made from a Tensor, not from a {type(data).__name__}")
        self = object.__new__(cls)
        self._become(Tensor() if data is None else detached(data))
        self.requires_grad = requires_grad
        note_setup()
        return self

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass


class Parameter(_Member):
    """A leaf that a Module learns. It shares the data of `data`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()


class Buffer(_Member):
    """State that a Module keeps but does not learn. Unless `persistent`, `state_dict` leaves it out."""

    __slots__ = ()
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        self = super().__new__(cls, data, isinstance(data, Tensor) and data.requires_grad)
        self.persistent = persistent
        return self


class UninitializedTensorMixin(Tensor):
    """A placeholder whose shape is not known yet. It can be moved and converted, but not computed with."""

    __slots__ = ()
    cls_to_become: ClassVar[type[Tensor]]
    _USABLE = frozenset(
        "cls_to_become cpu cuda data device double dtype float grad grad_fn half is_complex is_cuda is_floating_point "
        "is_leaf materialize persistent requires_grad requires_grad_ to".split()
    )

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and name not in UninitializedTensorMixin._USABLE and hasattr(Tensor, name):
            error = RuntimeError if name == "shape" else ValueError
            raise error(f"an uninitialized tensor has no `{name}` yet: run its lazy module on a batch first")
        return super().__getattribute__(name)

    def materialize(self, shape: Sequence[int], device: DeviceLike | None = None, dtype: dtype | None = None) -> None:
        """Become an ordinary parameter or buffer of this shape."""
        point_at(self, ops.empty(shape, device=device or self._spec.device, dtype=dtype or self.dtype))
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A lazy module's parameter, before the first input gives it a shape."""

    __slots__ = ()
    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: DeviceLike | None = None, dtype: dtype | None = None) -> Self:
        return super().__new__(cls, ops.empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Buffer):
    """A lazy module's buffer, before the first input gives it a shape."""

    __slots__ = ()
    cls_to_become = Buffer

    def __new__(
        cls,
        requires_grad: bool = False,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
        persistent: bool = True,
    ) -> Self:
        data = ops.empty(0, device=device, dtype=dtype, requires_grad=requires_grad)
        return super().__new__(cls, data, persistent=persistent)


def is_lazy(param: Any) -> bool:
    """Whether this is a parameter or buffer that still waits for its shape."""
    return isinstance(param, UninitializedTensorMixin)


def new_parameter(*shape: int, device: DeviceLike | None, dtype: dtype | None, wanted: bool = True) -> Any:
    """A parameter for `reset_parameters` to fill, or None where the layer goes without it."""
    return Parameter(ops.empty(shape, device=device, dtype=dtype)) if wanted else None
