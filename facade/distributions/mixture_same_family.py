from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from facade import Tensor, no_grad
from facade.distributions import constraints
from facade.distributions.categorical import Categorical
from facade.distributions.distribution import Distribution

__all__ = ["MixtureSameFamily"]


class _EveryComponent(constraints.Constraint):
    def __init__(self, base_constraint: constraints.Constraint) -> None:
        self.base_constraint = base_constraint
        self.is_discrete, self.event_dim = base_constraint.is_discrete, base_constraint.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)


class MixtureSameFamily(Distribution):
    """A mixture whose components lie along the last batch dimension of `component_distribution`."""

    arg_constraints: dict[str, constraints.Constraint] = {}
    _batched = ("component_distribution",)

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        if not isinstance(mixture_distribution, Categorical) or not isinstance(component_distribution, Distribution):
            raise ValueError("a mixture needs a Categorical for its weights and a Distribution for its components")
        weights, components = mixture_distribution.param_shape, component_distribution.batch_shape
        sizes = zip(weights[::-1], components[::-1], strict=False)
        if weights[-1:] != components[-1:] or any(a != b and 1 not in (a, b) for a, b in sizes):
            raise ValueError(f"weights of shape {list(weights)} do not suit components of shape {list(components)}")
        self.mixture_distribution, self.component_distribution = mixture_distribution, component_distribution
        self._axis = -1 - len(component_distribution.event_shape)
        super().__init__(components[:-1], component_distribution.event_shape, validate_args)

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        # The weights may have fewer batch dimensions than the mixture.
        new = super().expand(batch_shape, _instance)
        new.mixture_distribution = self.mixture_distribution.expand(batch_shape)
        return new

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return _EveryComponent(self.component_distribution.support)

    def _average(self, per_component: Tensor) -> Tensor:
        probs = self.mixture_distribution.probs
        return (probs.reshape(*probs.shape, *[1] * len(self.event_shape)) * per_component).sum(self._axis)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        components = self.component_distribution
        return self._average(components.variance + (components.mean - self.mean.unsqueeze(self._axis)).square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            chosen = self.mixture_distribution.expand(self.batch_shape).sample(sample_shape)
            index = chosen.reshape(*chosen.shape, *[1] * -self._axis).expand(*chosen.shape, 1, *self.event_shape)
            return self.component_distribution.sample(sample_shape).gather(self._axis, index).squeeze(self._axis)

    def log_prob(self, value: Tensor) -> Tensor:
        per_component = self.component_distribution.log_prob(self._checked(value).unsqueeze(self._axis))
        return (per_component + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return (self.component_distribution.cdf(value.unsqueeze(self._axis)) * self.mixture_distribution.probs).sum(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
