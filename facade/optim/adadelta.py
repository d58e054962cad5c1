"""Adadelta."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average
from facade.optim.optimizer import Group, ParamsT

__all__ = ["Adadelta"]


def _update(param: Array, grad: Array, state: Arrays, lr: Array, rest: Array, eps: Array) -> Array:
    square = state["square_avg"] = average(state["square_avg"], grad * grad, rest)
    delta = jnp.sqrt(state["acc_delta"] + eps) / jnp.sqrt(square + eps) * grad
    state["acc_delta"] = average(state["acc_delta"], delta * delta, rest)
    return param - lr * delta


class Adadelta(ElementwiseOptimizer):
    """Scales the gradient by the size of recent updates over the size of recent gradients."""

    _rule = Rule("adadelta", lambda counters, *hyperparameters: hyperparameters, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            maximize=maximize,
            capturable=capturable,
            foreach=foreach,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return "square_avg", "acc_delta"

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        return 1 - group["rho"], group["eps"]
