from __future__ import annotations

import math

import numpy as np

from facade import Size, Tensor
from facade.distributions._families import LocationScale
from facade.distributions.utils import _open_uniform

__all__ = ["Gumbel"]


class Gumbel(LocationScale):
    """The limiting distribution of the largest of many draws."""

    _ENTROPY = 1 + np.euler_gamma

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * np.euler_gamma

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (math.pi**2 / 6)

    def _standard_sample(self, shape: Size) -> Tensor:
        return self._standard_icdf(_open_uniform(self.loc, shape))

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -z - (-z).exp()

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return (-(-z).exp()).exp()

    def _standard_icdf(self, probability: Tensor) -> Tensor:
        return -(-probability.log()).log()
