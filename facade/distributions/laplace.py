from __future__ import annotations

import math

from facade import Size, Tensor
from facade.distributions._families import LocationScale
from facade.distributions.utils import _open_uniform

__all__ = ["Laplace"]


class Laplace(LocationScale):
    """The distribution whose density falls exponentially on both sides of `loc`."""

    _ENTROPY = 1 + math.log(2)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def _standard_sample(self, shape: Size) -> Tensor:
        return self._standard_icdf(_open_uniform(self.loc, shape))

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z.abs() - math.log(2)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return 0.5 - 0.5 * z.sign() * (-z.abs()).expm1()

    def _standard_icdf(self, probability: Tensor) -> Tensor:
        return (0.5 - probability).sign() * (2 * probability.minimum(1 - probability)).log()
