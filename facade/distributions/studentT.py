from __future__ import annotations

import math

from facade import Size, Tensor
from facade.distributions import constraints
from facade.distributions._families import LocationScale
from facade.distributions.chi2 import Chi2

__all__ = ["StudentT"]


class StudentT(LocationScale):
    """Student's t distribution with `df` degrees of freedom."""

    arg_constraints = {"df": constraints.positive, **LocationScale.arg_constraints}
    _batched = ("df", "loc", "scale")
    df: Tensor

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self._init_elementwise(validate_args, df=df, loc=loc, scale=scale)

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def variance(self) -> Tensor:
        unbounded = self.df <= 2
        finite = self.scale.square() * self.df / (self.df - 2).masked_fill(unbounded, 1)
        return finite.masked_fill(unbounded, math.inf).masked_fill(self.df <= 1, math.nan)

    def _standard_sample(self, shape: Size) -> Tensor:
        squares = Chi2(self.df.expand(shape), validate_args=False).rsample()
        return self.df.new_empty(shape).normal_() * (squares / self.df).rsqrt()

    def _log_normaliser(self) -> Tensor:
        return (math.pi * self.df).log() / 2 + (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()

    def _standard_log_prob(self, z: Tensor) -> Tensor:
        return -(self.df + 1) / 2 * (z.square() / self.df).log1p() - self._log_normaliser()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return self.scale.log() + self._log_normaliser() + power * (power.digamma() - (self.df / 2).digamma())
