"""Kullback-Leibler divergences in closed form, looked up by the classes of the two distributions."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from facade import Tensor, linalg
from facade.distributions.bernoulli import Bernoulli
from facade.distributions.beta import Beta
from facade.distributions.binomial import Binomial
from facade.distributions.categorical import Categorical
from facade.distributions.cauchy import Cauchy
from facade.distributions.dirichlet import Dirichlet
from facade.distributions.distribution import Distribution, _validation
from facade.distributions.geometric import Geometric
from facade.distributions.half_normal import HalfNormal
from facade.distributions.independent import Independent
from facade.distributions.laplace import Laplace
from facade.distributions.multivariate_normal import MultivariateNormal
from facade.distributions.normal import Normal
from facade.distributions.one_hot_categorical import OneHotCategorical
from facade.distributions.poisson import Poisson
from facade.distributions.transformed_distribution import TransformedDistribution
from facade.distributions.utils import _sum_rightmost
from facade.nn.functional import logsigmoid

__all__ = ["kl_divergence", "register_kl"]

Rule = Callable[[Any, Any], Tensor]
R = TypeVar("R", bound=Rule)

_rules: dict[tuple[type, type], Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[R], R]:
    """Decorate the function that gives `kl_divergence(p, q)` for these classes and their subclasses."""
    if not isinstance(type_p, type) or not isinstance(type_q, type):
        raise TypeError(f"register_kl takes two Distribution classes, not {type_p!r} and {type_q!r}")

    def register(rule: R) -> R:
        _rules[type_p, type_q] = rule
        _rule_for.cache_clear()
        return rule

    return register


@cache
def _rule_for(type_p: type, type_q: type) -> Rule:
    """The rule for the nearest base classes."""
    matches = [(p, q) for p in type_p.__mro__ for q in type_q.__mro__ if (p, q) in _rules]
    pair = f"{type_p.__name__} and {type_q.__name__}"
    if not matches:
        raise NotImplementedError(f"no KL divergence is registered for {pair}; add one with register_kl")
    if _rules[matches[0]] is not _rules[min(matches, key=lambda match: type_q.__mro__.index(match[1]))]:
        warnings.warn(f"several KL divergences suit {pair}; choose with register_kl", RuntimeWarning, stacklevel=3)
    return _rules[matches[0]]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """`KL(p || q)`: the mean of `p.log_prob(x) - q.log_prob(x)` when `x` is drawn from `p`."""
    classes: tuple[type, type] = (type(p), type(q))
    return _rule_for(*classes)(p, q)


def _weighted(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """One outcome's part of a divergence: nothing if `p` rules it out, and otherwise infinite if `q` does."""
    return (p * log_ratio.masked_fill((p == 0) | (q == 0), 0)).masked_fill((q == 0) & (p != 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    success = _weighted(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    return success + _weighted(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    _validation(p.total_count >= q.total_count, "KL between Binomials needs q.total_count <= p.total_count")
    per_trial = p.probs * (p.logits - q.logits) + (-p.probs).log1p() - (-q.probs).log1p()
    return (p.total_count * per_trial).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _weighted(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - p.mean * (-q.probs).log1p() - q.probs.log()


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return p.rate * (p.rate.log() - q.rate.log()) + q.rate - p.rate


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    return q._log_normaliser() - p._log_normaliser() + ((p.concentration - q.concentration) * p._mean_log()).sum(-1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return (ratio.square() + ((p.loc - q.loc) / q.scale).square() - 1) / 2 - ratio.log()


@register_kl(HalfNormal, HalfNormal)
def _half_normal(p: HalfNormal, q: HalfNormal) -> Tensor:
    return _normal(p.base_dist, q.base_dist)


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"the event shapes must match, but they are {list(p.event_shape)} and {list(q.event_shape)}")
    relative = linalg.solve_triangular(q._unbroadcasted_scale_tril, p._unbroadcasted_scale_tril, upper=False)
    spread = relative.square().sum((-2, -1)) + q._squared_distance(p.loc) - p.event_shape[0]
    return spread / 2 + q._half_log_det() - p._half_log_det()


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("KL between Independents needs the same reinterpreted_batch_ndims in both")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("KL between TransformedDistributions needs the same transforms and event shape")
    return kl_divergence(p.base_dist, q.base_dist)
