"""Adamax."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average, bias_correction
from facade.optim.optimizer import Group, ParamsT

__all__ = ["Adamax"]


def _schedule(counters: Arrays, lr: Array, rest1: Array, beta2: Array, eps: Array) -> tuple[Array, ...]:
    return lr / bias_correction(rest1, counters["step"]), rest1, beta2, eps


def _update(param: Array, grad: Array, state: Arrays, rate: Array, rest1: Array, beta2: Array, eps: Array) -> Array:
    mean = state["exp_avg"] = average(state["exp_avg"], grad, rest1)
    peak = state["exp_inf"] = jnp.maximum(state["exp_inf"] * beta2, jnp.abs(grad) + eps)
    return param - rate * mean / peak


class Adamax(ElementwiseOptimizer):
    """Adam with a decaying peak of the gradient in place of its root mean square."""

    _rule = Rule("adamax", _schedule, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return "exp_avg", "exp_inf"

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        beta1, beta2 = group["betas"]
        return 1 - beta1, beta2, group["eps"]
