"""Limited-memory BFGS."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import op
from facade.core.kernels import Array, Raw, Scalar
from facade.core.modes import enable_grad, no_grad
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write
from facade.optim._checks import check_options
from facade.optim._curvature import SAVED_NAMES, Curvature
from facade.optim._line_search import Trial, strong_wolfe
from facade.optim.optimizer import Optimizer, ParamsT
from facade.runtime.dtypes import promote_types
from facade.runtime.recording import cut
from facade.runtime.tiers import Cause
from facade.runtime.values import from_host

__all__ = ["LBFGS"]


@op(differentiable=False)
def _lbfgs_gather(grads: Sequence[Raw], direction: Raw) -> tuple[Array, Array]:
    """The gradients as one real vector, and its slope along `direction` together with its largest element."""
    real = [jnp.stack([grad.real, grad.imag], -1) if jnp.iscomplexobj(grad) else grad for grad in grads]
    flat = jnp.concatenate([grad.ravel().astype(direction.dtype) for grad in real])
    return flat, jnp.stack([flat @ direction, jnp.abs(flat).max()])


@op(differentiable=False)
def _lbfgs_move(direction: Raw, distance: Scalar, origin: Sequence[Raw]) -> list[Array]:
    """The parameters at `distance` from `origin`."""
    step, moved = direction * distance.astype(direction.dtype), []
    for param in origin:
        is_complex = jnp.iscomplexobj(param)
        own, step = jnp.split(step, [param.size * (1 + is_complex)])
        own = lax.complex(own[::2], own[1::2]) if is_complex else own
        moved.append((param + own.reshape(param.shape)).astype(param.dtype))
    return moved


class LBFGS(Optimizer):
    """A quasi-Newton method for objectives without noise. One `step` makes up to `max_iter` iterations.

    It takes one group of parameters, and its history is `2 * history_size` times their size.
    `line_search_fn` is None, for steps of length `lr`, or "strong_wolfe".
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = dict(
            lr=lr,
            max_iter=max_iter,
            max_eval=max_iter * 5 // 4 if max_eval is None else max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
        )
        check_options(defaults)
        if history_size < 1:
            raise ValueError(f"Invalid history_size value: {history_size}; it must be at least 1")
        super().__init__(params, defaults)
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options: give it one group of parameters")

    @property
    def _params(self) -> list[Tensor]:
        params: list[Tensor] = self.param_groups[0]["params"]
        return params

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:
        """Minimise the loss that `closure` computes and differentiates. Returns the loss from before the step."""
        group, state = self.param_groups[0], self.state[self._params[0]]
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(f"line_search_fn must be None or 'strong_wolfe', not {group['line_search_fn']!r}")
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        last_eval = state["func_evals"] + group["max_eval"]
        lr, tolerance = float(group["lr"]), group["tolerance_change"]
        direction = self._zero_direction() if state.get("d") is None else state["d"]
        first_loss, here = self._evaluate(closure, direction, 0.0)
        if here.largest_grad <= group["tolerance_grad"]:
            return first_loss

        curvature = self._curvature(state, here.grad)
        for iteration in range(1, group["max_iter"] + 1):
            state["n_iter"] += 1
            # Before the first iteration there is no last step. One of length 0 leaves the history empty.
            last = state.get("prev_flat_grad", direction), direction, float(state.get("t", 0))
            direction, summary = curvature.direction(here.grad, *last)
            cut(Cause.STEP)
            slope, reach, grad_norm = summary.tolist()
            distance = lr / max(1.0, grad_norm) if state["n_iter"] == 1 else lr
            state.update(d=direction, t=distance, prev_flat_grad=here.grad, prev_loss=here.loss)
            if slope > -tolerance:
                break

            origin = [wrap(param._value()) for param in self._params]
            evaluate = partial(self._evaluate_at, closure, origin, direction)
            if group["line_search_fn"] is not None:
                start = here._replace(distance=0.0, slope=slope)
                here = strong_wolfe(evaluate, start, distance, reach, last_eval - state["func_evals"])
                state["t"] = here.distance
                self._move(origin, direction, here.distance)
            elif iteration < group["max_iter"]:
                here = evaluate(distance)
            else:
                self._move(origin, direction, distance)
            if (
                state["func_evals"] >= last_eval
                or here.largest_grad <= group["tolerance_grad"]
                or abs(here.distance * reach) <= tolerance
                or abs(here.loss - state["prev_loss"]) < tolerance
            ):
                break
        return first_loss

    def _zero_direction(self) -> Tensor:
        size = sum(param.numel() * (1 + param.is_complex()) for param in self._params)
        dtype = reduce(promote_types, (param.dtype.to_real() for param in self._params))
        return wrap(from_host(np.zeros(size, dtype._numpy)))

    def _curvature(self, state: dict[str, Any], grad: Tensor) -> Curvature:
        size = self.param_groups[0]["history_size"]
        if "curvature" not in state:
            saved = {name: state.pop(name) for name in SAVED_NAMES if name in state}
            state["curvature"] = Curvature(size, grad, saved)
        elif state["curvature"].size != size:
            state["curvature"] = Curvature(size, grad, state["curvature"].saved())
        curvature: Curvature = state["curvature"]
        return curvature

    def _state_to_save(self, state: Any) -> Any:
        saved = dict(state)
        if "curvature" in saved:
            saved.update(saved.pop("curvature").saved())
        return saved

    def _move(self, origin: list[Tensor], direction: Tensor, distance: float) -> None:
        for param, moved in zip(self._params, _lbfgs_move(direction, distance, origin), strict=True):
            write(param, moved)
        cut(Cause.READ)  # On its own, so that the closure has the same program whether or not a move came before it.

    def _evaluate_at(
        self, closure: Callable[[], Any], origin: list[Tensor], direction: Tensor, distance: float
    ) -> Trial:
        self._move(origin, direction, distance)
        return self._evaluate(closure, direction, distance)[1]

    def _evaluate(self, closure: Callable[[], Any], direction: Tensor, distance: float) -> tuple[Any, Trial]:
        with enable_grad():
            loss = closure()
        self.state[self._params[0]]["func_evals"] += 1
        grads = [param.detach().clone().zero_() if param._grad is None else param._grad for param in self._params]
        grad, summary = _lbfgs_gather(grads, direction)
        cut(Cause.STEP)
        slope, largest = summary.tolist()
        return loss, Trial(distance, float(loss), slope, grad, largest)
