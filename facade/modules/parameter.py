"""Tensors that a Module learns."""

from __future__ import annotations

from facade.core.tensor import Tensor


class Parameter(Tensor):
    """A leaf that shares the data of `data`, and that a Module registers when it is assigned as an attribute."""

    __slots__ = ()

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"a Parameter is made from a Tensor, not from a {type(data).__name__}")
        self._become(Tensor() if data is None else data.detach())
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()
