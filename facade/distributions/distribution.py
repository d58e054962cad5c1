"""The base class of distributions, and the validation of their arguments."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Self

from facade import Size, Tensor, no_grad
from facade.core.declare import op
from facade.core.kernels import Array, Raw, require
from facade.distributions import constraints
from facade.distributions.utils import broadcast_all, lazy_property

__all__ = ["Distribution"]


@op(differentiable=False)
def _validation(valid: Raw, message: str) -> Array:
    """Raises ValueError when the pending work runs. Testing `valid` in Python would split the fused step."""
    require(valid, ValueError, message)
    return valid.all()


class Distribution:
    """A batch of probability distributions. A sample has the shape `sample_shape + batch_shape + event_shape`.

    Unless `validate_args` is False, a parameter or a value that breaks its constraint raises ValueError.
    Like every error that depends on data, it comes by the next read of a value.
    """

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__
    _batched: tuple[str, ...] = ()
    """The attributes whose leading dimensions are the batch's, for `expand`. Each is a tensor or a distribution."""

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()

    def _init_elementwise(self, validate_args: bool | None, **parameters: Tensor | float) -> None:
        """Set up a distribution of single numbers, whose batch shape is that of its broadcast parameters."""
        tensors = broadcast_all(*parameters.values())
        vars(self).update(zip(parameters, tensors, strict=True))
        Distribution.__init__(self, tensors[0].shape, (), validate_args)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Turn validation on or off for every distribution that does not choose for itself."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, not {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        """The constraint on each parameter."""
        raise NotImplementedError

    @property
    def support(self) -> Any:
        """The constraint that samples satisfy."""
        raise NotImplementedError

    @property
    def mean(self) -> Tensor:
        raise NotImplementedError

    @property
    def mode(self) -> Tensor:
        raise NotImplementedError

    @property
    def variance(self) -> Tensor:
        raise NotImplementedError

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw samples that carry no gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw samples that are differentiable in the parameters."""
        raise NotImplementedError

    def sample_n(self, n: int) -> Tensor:
        """The older spelling of `sample((n,))`."""
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the mass, at `value`."""
        raise NotImplementedError

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample no greater than `value`."""
        raise NotImplementedError

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise NotImplementedError

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value, along a new first dimension. The batch dimensions have size 1 unless `expand`."""
        raise NotImplementedError

    def entropy(self) -> Tensor:
        """The entropy of each distribution in the batch, in nats."""
        raise NotImplementedError

    def perplexity(self) -> Tensor:
        """The exponential of `entropy`."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """The same distribution with its batch broadcast to `batch_shape`."""
        if not self._batched:
            raise NotImplementedError(f"{type(self).__name__} does not define expand")
        new = object.__new__(type(self)) if _instance is None else _instance
        vars(new).update(vars(self) | vars(new), _batch_shape=Size(batch_shape))
        for name in self._batched:
            if name in vars(self):
                part = vars(self)[name]
                shape = part.shape if isinstance(part, Tensor) else part.batch_shape
                vars(new)[name] = part.expand((*batch_shape, *shape[len(self._batch_shape) :]))
        return new

    def _get_checked_instance(self, cls: type, _instance: Self | None = None) -> Self:
        """A blank object for the `expand` of the subclass `cls` to fill."""
        if _instance is None and type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(f"{type(self).__name__} has its own __init__, so it needs its own expand")
        return object.__new__(type(self)) if _instance is None else _instance

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        """Give the batch dimensions to a list of events."""
        values = values.reshape(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def _declared(self, name: str) -> Any:
        """`arg_constraints` or `support`, or None and a warning if the subclass has left it out."""
        try:
            return getattr(self, name)
        except NotImplementedError:
            warnings.warn(f"{type(self).__name__} has no {name}: define it, or pass validate_args=False", stacklevel=4)
            return None

    def _require(self, constraint: constraints.Constraint, value: Tensor, what: str) -> None:
        # The message is compiled in, so it holds nothing that varies between steps.
        message = (
            f"expected {what} of {type(self).__name__} to satisfy {constraint._describe()}, but found invalid values"
        )
        _validation(constraint.check(value), message)

    def _validate_parameters(self) -> None:
        for name, constraint in (self._declared("arg_constraints") or {}).items():
            derived = name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property)
            if not derived and not constraints.is_dependent(constraint):
                self._require(constraint, getattr(self, name), f"parameter {name}")

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError(f"the value must be a Tensor, not {type(value).__name__}")
        if value.shape[value.ndim - len(self._event_shape) :] != self._event_shape:
            raise ValueError(f"the value's shape {list(value.shape)} must end with {list(self._event_shape)}")
        expected = self._extended_shape()
        if any(a != b and 1 not in (a, b) for a, b in zip(value.shape[::-1], expected[::-1], strict=False)):
            raise ValueError(f"the value's shape {list(value.shape)} does not broadcast with {list(expected)}")
        if (support := self._declared("support")) is not None:
            self._require(support, value, "a value in the support")

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        parts = (f"{name}: {value if value.numel() == 1 else value.shape}" for name, value in given.items())
        return f"{type(self).__name__}({', '.join(parts)})"
