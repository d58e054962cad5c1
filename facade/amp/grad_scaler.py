"""Loss scaling, which keeps small float16 gradients from rounding to zero."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.declare import op
from facade.core.kernels import Array, Offset, Raw, Scalar
from facade.core.modes import no_grad
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write
from facade.optim._elementwise import ElementwiseOptimizer
from facade.optim.optimizer import Optimizer
from facade.runtime import devices, dtypes
from facade.runtime.recording import cut
from facade.runtime.tiers import Cause
from facade.runtime.values import from_host

__all__ = ["GradScaler"]


@op(differentiable=False)
def _unscale(grad: Raw, scale: Raw, overflowed: Raw | None) -> tuple[Array, Array]:
    """The true gradient, and whether this or an earlier one has an infinity or a NaN."""
    found = ~jnp.isfinite(grad).all()
    return (grad * (1 / scale)).astype(grad.dtype), found if overflowed is None else found | overflowed


@op(differentiable=False)
def _adjust_scale(
    scale: Raw, streak: Raw, overflowed: Raw, growth: Scalar, backoff: Scalar, interval: Offset
) -> tuple[Array, Array]:
    """The next scale, and the number of steps since it last changed."""
    due = streak + 1 >= interval
    grown = scale * growth.astype(scale.dtype)
    kept = jnp.where(due & jnp.isfinite(grown), grown, scale)
    return jnp.where(overflowed, scale * backoff.astype(scale.dtype), kept), jnp.where(overflowed | due, 0, streak + 1)


def _scalar(value: float, dtype: type) -> Tensor:
    return wrap(from_host(np.array(value, dtype)))


class GradScaler:
    """Multiplies the loss by a scale, and skips each step whose gradients overflow.

    An overflow multiplies the scale by `backoff_factor`, and `growth_interval` steps without one by `growth_factor`.
    With the built-in optimizers all of this is part of the step's program, and reads no value.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device == "cuda" and not devices.jax_devices("cuda"):
            warnings.warn("GradScaler is enabled, but CUDA is not available. Disabling it.", UserWarning, stacklevel=2)
            enabled = False
        if enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError(
                f"growth_factor must be above 1 and backoff_factor below it, not {growth_factor} and {backoff_factor}"
            )
        self._enabled = enabled
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        self._scale, self._growth_tracker = _scalar(init_scale, np.float32), _scalar(0, np.int32)
        self._start_iteration()

    def _start_iteration(self) -> None:
        self._overflowed: dict[int, Tensor | None] = {}
        """For each optimizer that has been unscaled, by id. None means that it had no gradients."""
        self._stepped: set[int] = set()
        self._next: tuple[Tensor, Tensor] | None = None

    def _plan_update(self) -> None:
        """Record `update`'s result ahead of time. After the step, it would change the next step's program."""
        flags = [flag for flag in self._overflowed.values() if flag is not None]
        if flags:
            options = self._growth_factor, self._backoff_factor, int(self._growth_interval)
            self._next = _adjust_scale(self._scale, self._growth_tracker, sum(flags[1:], flags[0]), *options)

    def scale(self, outputs: Any) -> Any:
        """A tensor times the scale, or likewise each one of an iterable."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self._scale
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ValueError(f"scale takes a Tensor or an iterable of Tensors, not a {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the optimizer's gradients by the scale now, so that they can be clipped before `step`."""
        if not self._enabled:
            return
        if id(optimizer) in self._overflowed:
            raise RuntimeError("this optimizer's gradients have already been unscaled since the last update()")
        grads = [p._grad for group in optimizer.param_groups for p in group["params"] if p._grad is not None]
        if any(grad.dtype is dtypes.float16 for grad in grads):
            raise ValueError("float16 gradients cannot be unscaled; keep the parameters in float32 and use autocast")
        overflowed = None
        with no_grad():
            for grad in grads:
                unscaled, overflowed = _unscale(grad, self._scale, overflowed)
                write(grad, unscaled)
        self._overflowed[id(optimizer)] = overflowed
        self._plan_update()

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients if that is still to do, and call `optimizer.step` unless they overflowed."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("an enabled GradScaler cannot step with a closure")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step() has already been called for this optimizer since the last update()")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        overflowed = self._overflowed[id(optimizer)]
        if overflowed is None:
            raise AssertionError("No inf checks were recorded: none of this optimizer's parameters has a gradient")
        self._stepped.add(id(optimizer))

        if not args and isinstance(optimizer, ElementwiseOptimizer) and optimizer._can_skip_without_reading():
            optimizer._skip = overflowed
            try:
                return optimizer.step(**kwargs)
            finally:
                optimizer._skip = None
        cut(Cause.STEP)
        return None if overflowed.item() else optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration, once every optimizer has stepped: adjust the scale, or set it to `new_scale`."""
        if not self._enabled:
            return
        if isinstance(new_scale, Tensor):
            self._scale = new_scale.detach().reshape(()).to(dtypes.float32, copy=True)
        elif new_scale is not None:
            self._scale = _scalar(new_scale, np.float32)
        elif self._next is None:
            raise AssertionError("No inf checks were recorded before update(); call step() or unscale_() first")
        else:
            self._scale, self._growth_tracker = self._next
        self._start_iteration()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        """The scale, which is 1 for a disabled scaler. Reading it waits for the last step."""
        return float(self._scale) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor
        self._plan_update()

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor
        self._plan_update()

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval
        self._plan_update()

    def state_dict(self) -> dict[str, Any]:
        """The scale and the options as numbers, or nothing for a disabled scaler."""
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": int(self._growth_tracker),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` gave. A disabled scaler ignores it."""
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("the state dict is empty, so it probably comes from a disabled GradScaler")
        self._scale = _scalar(state_dict["scale"], np.float32)
        self._growth_tracker = _scalar(state_dict["_growth_tracker"], np.int32)
        self._growth_factor, self._backoff_factor = state_dict["growth_factor"], state_dict["backoff_factor"]
        self._growth_interval = state_dict["growth_interval"]
        self._plan_update()
