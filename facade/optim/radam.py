"""Rectified Adam."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average, bias_correction
from facade.optim.optimizer import Group, ParamsT

__all__ = ["RAdam"]


def _langevin(x: Array) -> Array:
    """coth(x) - 1 / x, for small x."""
    square = x * x
    return x * (1 / 3 - square * (1 / 45 - square * (2 / 945 - square * (1 / 4725 - square * 2 / 93555))))


def _schedule(counters: Arrays, lr: Array, rest1: Array, rest2: Array, eps: Array) -> tuple[Array, ...]:
    step = counters["step"]
    correction = bias_correction(rest2, step)
    # The number of samples that the mean square in effect covers: in the limit, and so far.
    limit = 2 / rest2 - 1
    samples = limit - 2 * step * (1 - correction) / correction
    # Early on, that difference cancels badly in float32. This is the same quantity without its two large terms.
    half_decay = -jnp.log1p(-rest2) / 2
    early = step + _langevin(half_decay) - step * _langevin(step * half_decay)
    samples = jnp.where(step * half_decay < 0.05, early, samples)

    adaptive = samples > 5
    ratio = (samples - 4) * (samples - 2) * limit / ((limit - 4) * (limit - 2) * samples)
    rectifier = jnp.sqrt(jnp.where(adaptive, ratio * correction, 1))
    return lr / bias_correction(rest1, step) * rectifier, adaptive.astype(lr.dtype), rest1, rest2, eps


def _update(
    param: Array, grad: Array, state: Arrays, rate: Array, adaptive: Array, rest1: Array, rest2: Array, eps: Array
) -> Array:
    mean = state["exp_avg"] = average(state["exp_avg"], grad, rest1)
    square = state["exp_avg_sq"] = average(state["exp_avg_sq"], grad * grad, rest2)
    return param - rate * lax.select(adaptive != 0, mean / (jnp.sqrt(square) + eps), mean)


class RAdam(ElementwiseOptimizer):
    """Adam that takes plain momentum steps until its mean square rests on enough samples, and then phases it in."""

    _rule = Rule("radam", _schedule, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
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
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            decoupled_weight_decay=decoupled_weight_decay,
            differentiable=differentiable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return "exp_avg", "exp_avg_sq"

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        beta1, beta2 = group["betas"]
        return 1 - beta1, 1 - beta2, group["eps"]
