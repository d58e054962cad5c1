from __future__ import annotations

from collections.abc import Sequence

import facade
from facade import Tensor
from facade.distributions import constraints
from facade.distributions._families import Chances
from facade.distributions.utils import broadcast_all
from facade.nn.functional import logsigmoid

__all__ = ["Binomial"]


class Binomial(Chances):
    """The number of successes in `total_count` Bernoulli trials."""

    arg_constraints = {
        "total_count": constraints.nonnegative_integer,
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }
    has_enumerate_support = True
    _batched = ("total_count", "probs", "logits")
    total_count: Tensor

    def __init__(
        self,
        total_count: Tensor | float = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        ((name, given),) = self._one_of(probs, logits).items()
        (chance,) = broadcast_all(given)
        count = total_count.to(chance.dtype) if isinstance(total_count, Tensor) else total_count
        self._init_elementwise(validate_args, total_count=count, **{name: chance})

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().clamp(max=self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return facade.binomial(self.total_count.detach().expand(shape), self.probs.detach().expand(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - self._checked(value)
        orderings = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orderings + value * logsigmoid(self.logits) + failures * logsigmoid(-self.logits)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(expand=False))
        return -(log_probs.exp() * log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        # The shape of the result depends on the count, so it has to be read.
        counts = self.total_count.unique()
        if len(counts) != 1:
            raise NotImplementedError("the support cannot be enumerated when total_count varies across the batch")
        return self._enumerated(counts.new_tensor(range(int(counts) + 1)), expand)
