"""Adam with Nesterov momentum."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average, bias_correction
from facade.optim.optimizer import Group, ParamsT

__all__ = ["NAdam"]


def _schedule(counters: Arrays, lr: Array, rest1: Array, rest2: Array, eps: Array, decay: Array) -> tuple[Array, ...]:
    step = counters["step"]
    mu, next_mu = ((1 - rest1) * (1 - 0.5 * 0.96 ** (count * decay)) for count in (step, step + 1))
    product = counters["mu_product"] = counters["mu_product"] * mu
    grad_rate, mean_rate = lr * (1 - mu) / (1 - product), lr * next_mu / (1 - product * next_mu)
    return grad_rate, mean_rate, lax.rsqrt(bias_correction(rest2, step)), rest1, rest2, eps


def _update(param: Array, grad: Array, state: Arrays, *coefficients: Array) -> Array:
    grad_rate, mean_rate, scale, rest1, rest2, eps = coefficients
    mean = state["exp_avg"] = average(state["exp_avg"], grad, rest1)
    square = state["exp_avg_sq"] = average(state["exp_avg_sq"], grad * grad, rest2)
    return param - (grad_rate * grad + mean_rate * mean) / (jnp.sqrt(square) * scale + eps)


class NAdam(ElementwiseOptimizer):
    """Adam that looks ahead along its momentum, which warms up at a pace set by `momentum_decay`."""

    _rule = Rule("nadam", _schedule, _update)
    _counters = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return "exp_avg", "exp_avg_sq"

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        beta1, beta2 = group["betas"]
        return 1 - beta1, 1 - beta2, group["eps"], group["momentum_decay"]

    def _initial_value(self, group: Group, name: str) -> float:
        return 1.0 if name == "mu_product" else 0.0
