"""The memory of L-BFGS: recent steps, the changes of gradient that they caused, and the direction that they suggest."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core import loops
from facade.core.declare import op
from facade.core.kernels import Array, Raw, Scalar
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write
from facade.runtime.recording import read
from facade.runtime.values import from_host

SAVED_NAMES = ("old_dirs", "old_stps", "ro", "H_diag")


@op(differentiable=False)
def _lbfgs_direction(
    grad: Raw,
    last_grad: Raw,
    last_direction: Raw,
    last_distance: Scalar,
    changes: Raw,
    steps: Raw,
    weights: Raw,
    scale: Raw,
    count: Raw,
) -> tuple[Array, ...]:
    """Remember the last step if its curvature is positive, and apply the two-loop recursion to the gradient."""
    size = len(weights)
    change, step = grad - last_grad, last_direction * last_distance.astype(grad.dtype)
    curvature = change @ step
    usable, row = curvature > 1e-10, count % size
    changes, steps, weights = (
        ring.at[row].set(jnp.where(usable, new, ring[row]))
        for ring, new in ((changes, change), (steps, step), (weights, 1 / curvature))
    )
    scale = jnp.where(usable, curvature / (change @ change), scale)
    count = count + usable
    held = jnp.minimum(count, size)

    def newest_first(age: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        direction, shares = carry
        row = (count - 1 - age) % size
        share = steps[row] @ direction * weights[row]
        return direction - share * changes[row], shares.at[row].set(share)

    def oldest_first(index: Array, direction: Array) -> Array:
        row = (count - held + index) % size
        return direction + (shares[row] - changes[row] @ direction * weights[row]) * steps[row]

    direction, shares = loops.repeat(held, newest_first, (-grad, jnp.zeros_like(weights)))
    direction = loops.repeat(held, oldest_first, direction * scale)
    summary = jnp.stack([grad @ direction, jnp.abs(direction).max(), jnp.abs(grad).sum()])
    return direction, summary, changes, steps, weights, scale, count


class Curvature:
    """Rings of a fixed size, so that one program serves however much of the history has been filled."""

    def __init__(self, size: int, grad: Tensor, saved: dict[str, Any]) -> None:
        """`saved` is empty, or has the history as PyTorch keeps it: in lists, oldest first."""
        self.size = size
        rings = []
        for name, shape in zip(SAVED_NAMES, (grad.shape, grad.shape, ()), strict=False):
            rings.append(np.zeros((size, *shape), grad.dtype._numpy))
            rows = saved.get(name, [])[-size:]
            for index, row in enumerate(rows):
                rings[-1][index] = read(row._value())
        scale = np.array(float(saved.get("H_diag", 1)), grad.dtype._numpy)
        self._tensors = [wrap(from_host(array)) for array in (*rings, scale, np.array(len(rows), np.int64))]

    def direction(
        self, grad: Tensor, last_grad: Tensor, last_direction: Tensor, last_distance: float
    ) -> tuple[Tensor, Tensor]:
        """The next direction, and a tensor of its slope, its largest element and the gradient's 1-norm."""
        direction, summary, *results = _lbfgs_direction(grad, last_grad, last_direction, last_distance, *self._tensors)
        for target, result in zip(self._tensors, results, strict=True):
            write(target, result)
        return direction, summary

    def saved(self) -> dict[str, Any]:
        *rings, scale, count = (read(tensor._value()) for tensor in self._tensors)
        rows = [index % self.size for index in range(max(int(count) - self.size, 0), int(count))]
        lists = [[wrap(from_host(np.array(ring[row]))) for row in rows] for ring in rings]
        return dict(zip(SAVED_NAMES, (*lists, wrap(from_host(np.array(scale)))), strict=True))
