from __future__ import annotations

from collections.abc import Sequence

from facade import Tensor, zeros_like
from facade.distributions import constraints
from facade.distributions._families import Chances
from facade.distributions.utils import _open_uniform, broadcast_all
from facade.nn.functional import binary_cross_entropy_with_logits

__all__ = ["Geometric"]


class Geometric(Chances):
    """The number of failed Bernoulli trials before the first success."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.nonnegative_integer

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._init_elementwise(validate_args, **self._one_of(probs, logits))
        if self._validate_args and probs is not None:
            self._require(constraints.positive, self.probs, "parameter probs")

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach()
        return (_open_uniform(probs, self._extended_shape(sample_shape)).log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        probs, failures = broadcast_all(self.probs, self._checked(value))
        return failures * (-probs.masked_fill(failures == 0, 0)).log1p() + probs.log()

    def entropy(self) -> Tensor:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none") / self.probs
