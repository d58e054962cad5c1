"""Weighted sums of the elements at constant positions along an axis, as in resizing and adaptive pooling.

JAX's gradient of such a sum is a scatter, which runs on one core and fuses with nothing. But the positions are known
in advance, so the gradient can be the same kind of sum, with a table that lists where each input was used.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from facade.core.kernels import Array
from facade.functions.tangents import transpose_of, with_tangents
from facade.functions.windows import along, take


class Taps(NamedTuple):
    """Each table has a row for each output."""

    positions: np.ndarray
    weights: np.ndarray | None = None
    """None weighs every tap as 1."""
    counted: np.ndarray | None = None
    """False for a tap that only fills its row. Unlike a weight of 0, that keeps out NaN and infinity too."""

    def summed(self, x: Array, axis: int) -> Array:
        terms = take(x, self.positions, axis)
        if self.weights is not None:
            terms = terms * along(self.weights, axis)
        if self.counted is not None and not self.counted.all():
            terms = jnp.where(along(self.counted, axis), terms, 0)
        return terms.sum(axis, terms.dtype)

    def transposed(self, size: int) -> Taps:
        """The taps by which each of `size` inputs collects from the outputs that used it."""
        outputs, taps = np.nonzero(np.ones(self.positions.shape) if self.counted is None else self.counted)
        inputs = np.clip(self.positions[outputs, taps], 0, size - 1).astype(int)
        uses = np.bincount(inputs, minlength=size)
        counted = np.arange(uses.max()) < uses[:, None]
        chosen = np.zeros(counted.shape, int)
        chosen[counted] = np.argsort(inputs, kind="stable")
        outputs, taps = outputs[chosen], taps[chosen]
        return Taps(outputs, None if self.weights is None else self.weights[outputs, taps], counted)


def blend(x: Array, taps: Taps, axis: int) -> Array:
    """The sums along a negative axis. A position out of range stands for the nearest end."""
    rule = transpose_of(lambda grad: taps.transposed(x.shape[axis]).summed(grad, axis))
    return with_tangents(rule)(lambda x: taps.summed(x, axis))(x)
