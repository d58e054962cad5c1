from __future__ import annotations

import math
from collections.abc import Sequence

import facade
from facade import Tensor
from facade.distributions import constraints
from facade.distributions._families import Chances

__all__ = ["Categorical"]


class Categorical(Chances):
    """An index into the last dimension of the weights `probs`, or of their logarithms `logits`."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    has_enumerate_support = True
    _is_binary = False

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        ((name, weights),) = self._one_of(probs, logits).items()
        if not isinstance(weights, Tensor) or weights.ndim < 1:
            raise ValueError(f"{name} must be a tensor with at least one dimension")
        if name == "probs":
            self.probs = weights / weights.sum(-1, True)
        else:
            self.logits = weights - weights.logsumexp(-1, True)
        self._num_events = weights.shape[-1]
        super().__init__(weights.shape[:-1], (), validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self._param.new_full(self.batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = self.probs.detach().reshape(-1, self._num_events).multinomial(math.prod(sample_shape), True)
        return drawn.t().reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        index, logits = self._checked(value).long(), self.logits
        if index.shape != self.batch_shape:
            shape = facade.broadcast_shapes(index.shape, self.batch_shape)
            index, logits = index.expand(shape), logits.expand(*shape, -1)
        return logits.gather(-1, index.unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        # A masked category has a logit of -inf, and must add nothing.
        return -(self.probs * self.logits.clamp(min=facade.finfo(self.logits.dtype).min)).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(self._param.new_tensor(range(self._num_events), dtype=facade.int64), expand)
