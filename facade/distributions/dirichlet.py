from __future__ import annotations

from collections.abc import Sequence

import facade
from facade import Tensor
from facade.distributions import constraints
from facade.distributions.distribution import Distribution
from facade.functions.variates import sample_dirichlet
from facade.nn.functional import one_hot

__all__ = ["Dirichlet"]


class Dirichlet(Distribution):
    """A distribution of probability vectors, whose mean is in proportion to `concentration`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    _batched = ("concentration",)

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("concentration must have at least one dimension")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        inside = excess / excess.sum(-1, True)
        corner = one_hot(inside.argmax(-1), inside.shape[-1]).to(inside.dtype)
        return corner.where((self.concentration < 1).all(-1, True), inside)

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, True)
        return self.mean * (total - self.concentration) / (total * (total + 1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))
        # A part that rounded up to 1 would give Beta an infinite log_prob.
        return drawn.clamp(max=1 - facade.finfo(drawn.dtype).eps / 2)

    def _log_normaliser(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, True).digamma()

    def log_prob(self, value: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(self._checked(value)).sum(-1) - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() - ((self.concentration - 1) * self._mean_log()).sum(-1)
