from __future__ import annotations

import math

from facade import Size, Tensor, full_like
from facade.distributions._families import LocationScale

__all__ = ["Cauchy"]


class Cauchy(LocationScale):
    """The distribution with median `loc` and half-width `scale` whose tails are too heavy for it to have a mean."""

    _ENTROPY = math.log(4 * math.pi)

    @property
    def mean(self) -> Tensor:
        return full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return full_like(self.loc, math.inf)

    def _standard_sample(self, shape: Size) -> Tensor:
        return self.loc.new_empty(shape).cauchy_()

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z.square().log1p() - math.log(math.pi)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return z.atan() / math.pi + 0.5

    def _standard_icdf(self, probability: Tensor) -> Tensor:
        return (math.pi * (probability - 0.5)).tan()
