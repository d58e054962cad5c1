from __future__ import annotations

from collections.abc import Sequence

import facade
from facade import Tensor
from facade.distributions import constraints
from facade.distributions.distribution import Distribution
from facade.distributions.utils import broadcast_all

__all__ = ["Poisson"]


class Poisson(Distribution):
    """The number of independent events in a period that has `rate` of them on average."""

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    _batched = ("rate",)
    rate: Tensor

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self._init_elementwise(validate_args, rate=rate)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return facade.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        rate, count = broadcast_all(self.rate, self._checked(value))
        return count.xlogy(rate) - rate - (count + 1).lgamma()
