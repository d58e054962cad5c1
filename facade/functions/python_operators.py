"""Connects functions to Python's operator symbols."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from facade.core.declare import METHOD, publish
from facade.core.tensor import Tensor
from facade.core.writes import update

_OPERAND_TYPES = (Tensor, float, int, complex, np.ndarray, np.generic)


def binary_operator(symbol: str, function: Callable[..., Any], comparison: bool = False) -> None:
    """Publish `__symbol__`, and unless it is a comparison, `__rsymbol__` and `__isymbol__` too."""

    def forward(self: Tensor, other: Any) -> Tensor:
        return function(self, other) if isinstance(other, _OPERAND_TYPES) else NotImplemented

    def reflected(self: Tensor, other: Any) -> Tensor:
        return function(other, self) if isinstance(other, _OPERAND_TYPES) else NotImplemented

    def in_place(self: Tensor, other: Any) -> Tensor:
        return update(self, function(self, other), symbol) if isinstance(other, _OPERAND_TYPES) else NotImplemented

    publish(forward, f"__{symbol}__", METHOD)
    if not comparison:
        publish(reflected, f"__r{symbol}__", METHOD)
        publish(in_place, f"__i{symbol}__", METHOD)
