from __future__ import annotations

import math

from facade import Size, Tensor
from facade.distributions._families import LocationScale

__all__ = ["Normal"]


class Normal(LocationScale):
    """The Gaussian distribution with mean `loc` and standard deviation `scale`."""

    _ENTROPY = math.log(math.tau * math.e) / 2

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def _standard_sample(self, shape: Size) -> Tensor:
        return self.loc.new_empty(shape).normal_()

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -0.5 * z.square() - math.log(math.tau) / 2

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return 0.5 * (z * -math.sqrt(0.5)).erfc()

    def _standard_icdf(self, probability: Tensor) -> Tensor:
        return math.sqrt(2) * (2 * probability - 1).erfinv()
