"""Connects functions to Python's operator symbols."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from facade.core.autocasting import Autocast
from facade.core.conversion import to_host_array
from facade.core.declare import METHOD, publish
from facade.core.tensor import Tensor, wrap
from facade.core.writes import update
from facade.functions.known_numbers import RULES, at_once
from facade.runtime import dtypes
from facade.runtime.values import from_host

_OPERAND_TYPES = (Tensor, float, int, complex, np.generic)


def _beside_array(symbol: str, tensor: Tensor, array: np.ndarray) -> tuple[Tensor, Tensor]:
    """PyTorch leaves arithmetic with an array to NumPy, so NumPy's promotion decides the dtype."""
    other = wrap(from_host(to_host_array(array)))
    if dtypes.bfloat16 in (tensor.dtype, other.dtype):
        return tensor, other
    common = dtypes.from_numpy(np.result_type(tensor.dtype._numpy, other.dtype._numpy))
    if symbol == "truediv" and not dtypes.is_inexact(common):
        common = dtypes.float64
    return tensor.to(common), other.to(common)


def binary_operator(
    symbol: str,
    function: Callable[..., Any],
    comparison: bool = False,
    on_the_right: Autocast | None = None,
    shortcut: Callable[[Tensor, Any], bool] | None = None,
) -> None:
    """Publish `__symbol__`, and unless it is a comparison, `__rsymbol__` and `__isymbol__` too.

    `on_the_right` is a policy for `__rsymbol__` alone. `shortcut` may do the work of `__isymbol__`, and says if it has.
    """
    has_a_rule = symbol in RULES

    def forward(self: Tensor, other: Any) -> Tensor:
        may_be_known = has_a_rule and not (self._view or self._cell).value.spec.shape
        if may_be_known and (known := at_once(symbol, self, other)) is not None:
            return known
        if isinstance(other, _OPERAND_TYPES):
            return function(self, other)
        return function(*_beside_array(symbol, self, other)) if isinstance(other, np.ndarray) else NotImplemented

    def reflected(self: Tensor, other: Any) -> Tensor:
        if has_a_rule and not self._spec.shape and (known := at_once(symbol, self, other, reflected=True)) is not None:
            return known
        if on_the_right:
            (self,) = on_the_right.cast(self)
        if isinstance(other, _OPERAND_TYPES):
            return function(other, self)
        return function(*_beside_array(symbol, self, other)[::-1]) if isinstance(other, np.ndarray) else NotImplemented

    def in_place(self: Tensor, other: Any) -> Tensor:
        if shortcut is not None and self._view is not None and shortcut(self, other):
            return self
        if isinstance(other, (_OPERAND_TYPES, np.ndarray)):
            return update(self, function(self, other), symbol)
        return NotImplemented

    publish(forward, f"__{symbol}__", METHOD)
    if not comparison:
        publish(reflected, f"__r{symbol}__", METHOD)
        publish(in_place, f"__i{symbol}__", METHOD)
