from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from facade import Tensor, no_grad
from facade.distributions import constraints
from facade.distributions.distribution import Distribution
from facade.distributions.independent import Independent
from facade.distributions.transforms import ComposeTransform, Transform, _with_event_dim
from facade.distributions.utils import _sum_rightmost

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """The distribution of samples from `base_distribution` that have been through `transforms`."""

    arg_constraints: dict[str, constraints.Constraint] = {}
    _batched = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = transforms if isinstance(transforms, list) else [transforms]
        if not all(isinstance(transform, Transform) for transform in self.transforms):
            raise ValueError(f"transforms must be a Transform or a list of them, but got {transforms}")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        base_shape, base_event_dim = base._extended_shape(), len(base.event_shape)
        if len(base_shape) < whole.domain.event_dim:
            raise ValueError(f"the transforms need {whole.domain.event_dim} dimensions, but the base has {base_shape}")

        # The transforms' parameters may widen the batch, and their events may take in some of its dimensions.
        shape = whole.forward_shape(base_shape)
        widened = whole.inverse_shape(shape)
        if tuple(widened) != tuple(base_shape):
            base = base.expand(widened[: len(widened) - base_event_dim])
        if whole.domain.event_dim > base_event_dim:
            base = Independent(base, whole.domain.event_dim - base_event_dim)
        self.base_dist: Any = base
        batch_dim = len(shape) - (len(base.event_shape) + whole.codomain.event_dim - whole.domain.event_dim)
        super().__init__(shape[:batch_dim], shape[batch_dim:], validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        return self.base_dist.has_rsample

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        return _with_event_dim(self.transforms[-1].codomain, len(self.event_shape))

    def _forward(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, event_dim, stretches = self._checked(value), len(self.event_shape), []
        for transform in reversed(self.transforms):
            x = transform.inv(y)
            outer_dims = event_dim - transform.codomain.event_dim
            stretches.append(_sum_rightmost(transform.log_abs_det_jacobian(x, y), outer_dims))
            y, event_dim = x, outer_dims + transform.domain.event_dim
        result: Tensor = self.base_dist.log_prob(y)
        return result - sum(stretches[1:], stretches[0]) if stretches else result

    def _oriented(self, probability: Tensor) -> Tensor:
        """A decreasing transform swaps the lower tail for the upper."""
        sign = ComposeTransform(self.transforms).sign
        return probability * sign + (1 - sign) / 2

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._oriented(value)))
