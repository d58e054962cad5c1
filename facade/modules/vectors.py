"""A model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from facade.core.tensor import Tensor
from facade.modules.operators import ops


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the parameters' elements, in order."""
    return ops.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its stretch of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vector_to_parameters takes a Tensor, not a {type(vec).__name__}")
    start = 0
    for parameter in parameters:
        parameter.data = vec[start : start + parameter.numel()].view_as(parameter)
        start += parameter.numel()
