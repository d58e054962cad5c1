"""What several distributions have in common."""

from __future__ import annotations

from collections.abc import Sequence

from facade import Size, Tensor
from facade.distributions import constraints
from facade.distributions.distribution import Distribution
from facade.distributions.utils import lazy_property, logits_to_probs, probs_to_logits


class LocationScale(Distribution):
    """The distribution of `loc + scale * z`. A subclass describes `z`, and its `_ENTROPY` is that of `z`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _batched: tuple[str, ...] = ("loc", "scale")
    _ENTROPY: float
    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._init_elementwise(validate_args, loc=loc, scale=scale)

    def _standard_sample(self, shape: Size) -> Tensor:
        raise NotImplementedError

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_cdf(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_icdf(self, probability: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def mode(self) -> Tensor:
        return self.loc

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * self._standard_sample(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._standard_log_prob((self._checked(value) - self.loc) / self.scale) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standard_cdf((self._checked(value) - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._standard_icdf(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + self._ENTROPY


class Chances(Distribution):
    """A distribution that is given either `probs` or `logits`, and works out the other when it is wanted."""

    _batched: tuple[str, ...] = ("probs", "logits")
    _is_binary = True

    def _one_of(self, probs: Tensor | float | None, logits: Tensor | float | None) -> dict[str, Tensor | float]:
        given = {name: value for name, value in (("probs", probs), ("logits", logits)) if value is not None}
        if len(given) != 1:
            raise ValueError(f"{type(self).__name__} needs either probs or logits, but not both")
        (self._given,) = given
        return given

    @property
    def _param(self) -> Tensor:
        return getattr(self, self._given)

    @property
    def param_shape(self) -> Size:
        return self._param.shape

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)


class Counts(Distribution):
    """A distribution of vectors that count the draws from a `Categorical`."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _batched = ("_categorical",)

    def _init_from(self, categorical: Chances, validate_args: bool | None) -> None:
        # The Categorical has validated the parameters.
        self._categorical = categorical
        self._batch_shape, self._event_shape = categorical.batch_shape, categorical.param_shape[-1:]
        if validate_args is not None:
            self._validate_args = validate_args

    @property
    def probs(self) -> Tensor:
        return self._categorical.probs

    @property
    def logits(self) -> Tensor:
        return self._categorical.logits

    @property
    def param_shape(self) -> Size:
        return self._categorical.param_shape
