"""Calling a Python function on each element. These read their tensors, so they split a fused step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from facade.core.declare import METHOD, composite
from facade.core.tensor import Tensor
from facade.functions.operands import check_tensor


def _overwrite(name: str, function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    for tensor in (target, *others):
        check_tensor(name, tensor)
        if tensor.requires_grad:
            raise RuntimeError(f"{name}: a Python function has no gradient; detach() the tensors first")
        if tensor.dtype is not target.dtype:
            raise TypeError(f"{name}: expected tensors of the same dtype, but got {target.dtype} and {tensor.dtype}")
    columns = [tensor.expand_as(target).flatten().tolist() for tensor in (target, *others)]
    return target.copy_(target.new_tensor(list(map(function, *columns))).view_as(target))


@composite(at=METHOD)
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element with `callable(element)`."""
    return _overwrite("apply_", callable, self)


@composite(at=METHOD)
def map_(self: Tensor, other: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Replace each element with `callable` of it and of the same element of `other`."""
    return _overwrite("map_", callable, self, other)


@composite(at=METHOD)
def map2_(self: Tensor, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
    """Replace each element with `callable` of it and of the same elements of `x` and `y`."""
    return _overwrite("map2_", callable, self, x, y)
