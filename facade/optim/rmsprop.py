"""RMSprop."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average, uses_momentum
from facade.optim.optimizer import Group, ParamsT

__all__ = ["RMSprop"]


def _update(param: Array, grad: Array, state: Arrays, lr: Array, rest: Array, eps: Array, momentum: Array) -> Array:
    square = state["square_avg"] = average(state["square_avg"], grad * grad, rest)
    if "grad_avg" in state:
        mean = state["grad_avg"] = average(state["grad_avg"], grad, rest)
        square = square - mean * mean
    direction = grad / (jnp.sqrt(square) + eps)
    if "momentum_buffer" in state:
        direction = state["momentum_buffer"] * momentum + direction
        state["momentum_buffer"] = lax.select(momentum == 0, state["momentum_buffer"], direction)
    return param - lr * direction


class RMSprop(ElementwiseOptimizer):
    """Divides the gradient by its running root mean square, or by its standard deviation if `centered`."""

    _rule = Rule("rmsprop", lambda counters, *hyperparameters: hyperparameters, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            momentum=momentum,
            alpha=alpha,
            eps=eps,
            centered=centered,
            weight_decay=weight_decay,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        names = ("square_avg", "momentum_buffer") if uses_momentum(group, state) else ("square_avg",)
        return (*names, "grad_avg") if group["centered"] else names

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        return 1 - group["alpha"], group["eps"], group["momentum"]
