from __future__ import annotations

import math
from collections.abc import Sequence

from facade import Tensor
from facade.distributions import constraints
from facade.distributions._families import Counts
from facade.distributions.binomial import Binomial
from facade.distributions.categorical import Categorical
from facade.distributions.utils import broadcast_all

__all__ = ["Multinomial"]


class Multinomial(Counts):
    """How often each category comes up in `total_count` draws from a `Categorical`."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError(f"total_count must be one int for the whole batch, not {total_count!r}")
        self.total_count = total_count
        self._init_from(Categorical(probs, logits, validate_args), validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draws = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = draws.new_zeros(self._extended_shape(sample_shape)).scatter_add(-1, draws, draws.new_ones(draws.shape))
        return counts.to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        logits, counts = broadcast_all(self.logits, self._checked(value))
        orderings = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return orderings + (counts * logits.masked_fill((counts == 0) & (logits == -math.inf), 0)).sum(-1)

    def entropy(self) -> Tensor:
        # Each count is binomial, which gives the mean of its log-factorial.
        marginal = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginal._enumerated(self.probs.new_tensor(range(self.total_count + 1)), expand=False)
        log_factorials = (marginal.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._categorical.entropy() + log_factorials - math.lgamma(self.total_count + 1)
