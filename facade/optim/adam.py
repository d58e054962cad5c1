"""Adam."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average, bias_correction
from facade.optim.optimizer import Group, ParamsT

__all__ = ["Adam"]


def _schedule(counters: Arrays, lr: Array, rest1: Array, rest2: Array, eps: Array) -> tuple[Array, ...]:
    step = counters["step"]
    return lr / bias_correction(rest1, step), lax.rsqrt(bias_correction(rest2, step)), rest1, rest2, eps


def _update(
    param: Array, grad: Array, state: Arrays, rate: Array, scale: Array, rest1: Array, rest2: Array, eps: Array
) -> Array:
    mean = state["exp_avg"] = average(state["exp_avg"], grad, rest1)
    square = state["exp_avg_sq"] = average(state["exp_avg_sq"], grad * grad, rest2)
    if "max_exp_avg_sq" in state:
        square = state["max_exp_avg_sq"] = jnp.maximum(state["max_exp_avg_sq"], square)
    return param - rate * mean / (jnp.sqrt(square) * scale + eps)


class Adam(ElementwiseOptimizer):
    """Steps by the gradient's running mean over its running root mean square. `amsgrad` uses the latter's peak."""

    _rule = Rule("adam", _schedule, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq") if group["amsgrad"] else ("exp_avg", "exp_avg_sq")

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        beta1, beta2 = group["betas"]
        return 1 - beta1, 1 - beta2, group["eps"]
