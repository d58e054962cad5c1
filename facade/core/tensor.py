"""Tensor: a mutable handle on an immutable value, with its place on the tape."""

from __future__ import annotations

import numbers
import warnings
import weakref
from typing import Any, Protocol

import numpy as np

from facade.core.conversion import to_host_array
from facade.core.hooks import NodeHooks
from facade.core.methods import TensorMethods
from facade.core.modes import mode
from facade.core.nodes import Edge, Node
from facade.runtime import devices, dtypes
from facade.runtime.values import Size, Spec, Value, from_host


class Cell:
    """The current value of some data, shared by every tensor that aliases it. A write replaces the value."""

    __slots__ = ("inference", "value", "version")
    value: Value
    version: int
    inference: bool


class Window(Protocol):
    """What a Tensor needs from `views.View`, which shows part of a cell."""

    value: Value
    version: int
    base: Tensor | None

    def refresh(self, tensor: Tensor) -> None: ...


class Tensor(TensorMethods):
    """An array that can track gradients. `Variable` is another name for this class.

    `Tensor([1, 2])` and `Tensor(2, 3)` make tensors of the default float type, from data and from sizes.
    `facade.tensor` is usually the better choice.
    """

    __module__ = "facade"
    __slots__ = ("__dict__", "__weakref__", "_cell", "_edge", "_grad", "_leaf", "_requires_grad", "_view")
    _cell: Cell
    _view: Window | None
    _edge: Edge | None
    """The node that made this tensor, and which of its outputs this is. None for a leaf."""
    _requires_grad: bool
    _grad: Tensor | None
    _leaf: LeafState | None

    # Makes NumPy leave `array + tensor` to the tensor.
    __array_priority__ = 1000

    def __init__(
        self,
        *data: Any,
        requires_grad: bool | None = None,
        volatile: bool = False,
        device: devices.DeviceLike | None = None,
    ) -> None:
        if volatile:
            warnings.warn("volatile has no effect: use `with facade.no_grad():` instead", UserWarning, stacklevel=2)
        if len(data) == 1 and isinstance(data[0], Tensor):
            source = data[0] if device is None else data[0].to(device)
            self._become(source.view(source.shape) if requires_grad is None else source.detach())
        else:
            self._become(wrap(legacy_value(data, dtypes.get_default_dtype(), device)))
        if requires_grad:
            self.requires_grad = True

    def _become(self, other: Tensor) -> None:
        """Set up a new handle as a twin of `other`, which is then thrown away."""
        self._cell, self._view, self._edge = other._cell, other._view, other._edge
        self._requires_grad, self._grad, self._leaf = other._requires_grad, None, None

    def _value(self) -> Value:
        view = self._view
        if view is None:
            return self._cell.value
        if view.version != self._cell.version:
            view.refresh(self)
        return view.value

    @property
    def _spec(self) -> Spec:
        return (self._view or self._cell).value.spec

    @property
    def shape(self) -> Size:
        return (self._view or self._cell).value.spec.size

    @property
    def ndim(self) -> int:
        return len((self._view or self._cell).value.spec.shape)

    @property
    def dtype(self) -> dtypes.dtype:
        return (self._view or self._cell).value.spec.dtype

    @property
    def device(self) -> devices.device:
        return self._spec.device or devices.best_device()

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are put on the tape."""
        self._value()
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not isinstance(wanted, bool):
            raise RuntimeError(f"requires_grad must be a bool, not {type(wanted).__name__}")
        if not self.is_leaf:
            if wanted:
                return
            raise RuntimeError("you can only change requires_grad flags of leaf variables; use detach() for others")
        if wanted and not self._spec.differentiable:
            raise RuntimeError(
                f"only Tensors of floating point and complex dtype can require gradients, not {self.dtype}"
            )
        if wanted and self._cell.inference and not mode.inference:
            raise RuntimeError("a tensor made in inference mode cannot require gradients outside it; clone() it first")
        self._requires_grad = wanted

    @property
    def grad_fn(self) -> Node | None:
        """The node that computes this tensor's backward step, or None for a leaf."""
        self._value()
        return None if self._edge is None else self._edge[0]

    @property
    def output_nr(self) -> int:
        """Which of `grad_fn`'s outputs this tensor is."""
        self._value()
        return 0 if self._edge is None else self._edge[1]

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def retains_grad(self) -> bool:
        hooks = None if (node := self.grad_fn) is None else node._hooks
        return hooks is not None and self.output_nr in hooks.retained

    @property
    def grad(self) -> Tensor | None:
        """The gradient that `backward()` has accumulated."""
        if self._grad is None and self._edge is not None and not self.retains_grad:
            message = "the .grad of a tensor that is not a leaf stays None, unless you call retain_grad() on it"
            warnings.warn(message, UserWarning, stacklevel=2)
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise TypeError(f"grad must be a Tensor or None, not {type(grad).__name__}")
            if grad is self:
                raise RuntimeError("a tensor cannot be its own grad")
            if (grad.shape, grad.dtype, grad.device) != (self.shape, self.dtype, self.device):
                raise RuntimeError(
                    f"a grad must match its tensor, which is {self._spec} on {self.device}, "
                    f"but got {grad._spec} on {grad.device}"
                )
        self._grad = grad

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    @property
    def _version(self) -> int:
        return self._cell.version

    @property
    def _base(self) -> Tensor | None:
        return None if self._view is None else self._view.base

    __hash__ = object.__hash__


class LeafState:
    """What a leaf needs to take part in the tape. It refers to its node weakly, because the node holds the leaf."""

    __slots__ = ("hooks", "node", "optimized")

    def __init__(self) -> None:
        self.hooks: NodeHooks | None = None
        self.node: weakref.ref[Node] | type[None] = type(None)
        self.optimized = False
        """Whether it has been given to an optimizer."""


_new = object.__new__


def wrap(value: Value) -> Tensor:
    """A new leaf with a cell of its own."""
    cell = Cell()
    cell.value = value
    cell.version = 0
    cell.inference = mode.inference
    tensor = _new(Tensor)
    tensor._cell = cell
    tensor._view = tensor._edge = tensor._grad = tensor._leaf = None
    tensor._requires_grad = False
    return tensor


def legacy_value(arguments: tuple[Any, ...], dtype: dtypes.dtype, device: devices.DeviceLike | None) -> Value:
    """The value for `Tensor(...)` or `LongTensor(...)`, whose arguments are either sizes or one sequence of data."""
    if len(arguments) == 1 and isinstance(arguments[0], Size):
        arguments = tuple(arguments[0])
    elif len(arguments) == 1 and not isinstance(arguments[0], numbers.Number):
        return from_host(to_host_array(arguments[0], dtype), devices.commitment(device))
    elif not arguments:
        arguments = (0,)
    if not all(isinstance(size, numbers.Integral) for size in arguments):
        raise TypeError(f"expected sizes or a sequence of data, got {arguments}; facade.tensor() takes single numbers")
    if any(size < 0 for size in arguments):
        raise RuntimeError(f"a tensor cannot have a negative size: {list(arguments)}")
    return from_host(np.zeros(arguments, dtype._numpy), devices.commitment(device))
