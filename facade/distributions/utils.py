"""Helpers for writing distributions."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import facade
from facade import Tensor

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]

T = TypeVar("T")


class lazy_property(cached_property[T]):
    """An attribute that is computed at first use. It tracks gradients even if that use is under `no_grad`."""

    def __init__(self, wrapped: Callable[[Any], T]) -> None:
        super().__init__(facade.enable_grad()(wrapped))


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and the device of the first tensor."""
    if not all(isinstance(value, (Tensor, numbers.Number)) for value in values):
        raise ValueError(f"expected tensors or numbers, but got {[type(value).__name__ for value in values]}")
    model = next((value for value in values if isinstance(value, Tensor)), None)
    like = facade.zeros(()) if model is None else model
    tensors = tuple(value if isinstance(value, Tensor) else like.new_full((), value) for value in values)
    if all(tensor.shape == like.shape for tensor in tensors):
        return tensors
    return tuple(facade.broadcast_tensors(*tensors))


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities a rounding error away from 0 and 1."""
    eps = facade.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds if `is_binary`, or else from log-weights along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of `logits_to_probs`. Its results are finite."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _standard_normal(shape: Any, dtype: facade.dtype, device: facade.device) -> Tensor:
    """Private in PyTorch, but reinforcement-learning code imports it."""
    return facade.randn(shape, dtype=dtype, device=device)


def _open_uniform(like: Tensor, shape: facade.Size) -> Tensor:
    """Uniform draws that are neither 0 nor 1, so that their logarithms are finite and not zero."""
    return like.new_empty(shape).uniform_().clamp(min=facade.finfo(like.dtype).eps / 4)
