"""Stochastic gradient descent."""

from __future__ import annotations

from typing import Any

from jax import Array, lax

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, uses_momentum
from facade.optim.optimizer import Group, ParamsT

__all__ = ["SGD"]


def _update(
    param: Array, grad: Array, state: Arrays, lr: Array, momentum: Array, gain: Array, nesterov: Array
) -> Array:
    if "momentum_buffer" in state:
        velocity = state["momentum_buffer"] * momentum + grad * gain
        velocity = state["momentum_buffer"] = lax.select(momentum == 0, state["momentum_buffer"], velocity)
        grad = lax.select(momentum == 0, grad, lax.select(nesterov == 0, velocity, grad + momentum * velocity))
    return param - lr * grad


class SGD(ElementwiseOptimizer):
    """Gradient descent, with optional momentum in its plain or Nesterov form."""

    _rule = Rule("sgd", lambda counters, *hyperparameters: hyperparameters, _update)
    _counters = ()

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum above 0 and a dampening of 0")
        defaults = dict(
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return ("momentum_buffer",) if uses_momentum(group, state) else ()

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        # The buffer starts as the first gradient, undamped.
        return group["momentum"], 1 - group["dampening"] * (not first), bool(group["nesterov"])

    def _starts_alike_at_any_step(self) -> bool:
        return all(group["dampening"] == 0 for group in self.param_groups)
