"""The divergences that serve several families of `p`: each is the mean of `-q.log_prob`, less the entropy of `p`.

That mean needs only a few expectations under `p`. Importing this registers them.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from facade import Tensor, broadcast_shapes
from facade.distributions.bernoulli import Bernoulli
from facade.distributions.beta import Beta
from facade.distributions.binomial import Binomial
from facade.distributions.distribution import Distribution
from facade.distributions.exponential import Exponential
from facade.distributions.gamma import Gamma
from facade.distributions.gumbel import Gumbel
from facade.distributions.kl import R, register_kl
from facade.distributions.laplace import Laplace
from facade.distributions.normal import Normal
from facade.distributions.poisson import Poisson
from facade.distributions.uniform import Uniform

_ON_THE_LINE = (Gumbel, Laplace, Normal)


def _between(sources: tuple[type, ...], *targets: type) -> Callable[[R], R]:
    def register(rule: R) -> R:
        for source in sources:
            for target in targets:
                register_kl(source, target)(rule)
        return rule

    return register


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


def _mean_log(p: Beta | Exponential | Gamma | Uniform) -> Tensor:
    if isinstance(p, Uniform):
        return _mean_log_between(p.low, p.high)
    if isinstance(p, Beta):
        return p._dirichlet._mean_log()[..., 0]
    return (p.concentration.digamma() if isinstance(p, Gamma) else -np.euler_gamma) - p.rate.log()


def _log_mean_decay(p: Exponential | Gamma | Gumbel | Normal | Uniform, scale: Tensor) -> Tensor:
    """The logarithm of the mean of `exp(-x / scale)`."""
    if isinstance(p, Uniform):
        width = (p.high - p.low) / scale
        return (-(-width).expm1() / width).log() - p.low / scale
    if isinstance(p, Normal):
        return (p.scale / scale).square() / 2 - p.loc / scale
    if isinstance(p, Gumbel):
        return (1 + p.scale / scale).lgamma() - p.loc / scale
    return -(p.concentration if isinstance(p, Gamma) else 1) * (p.rate * scale).reciprocal().log1p()


def _if_never_negative(p: Distribution, divergence: Tensor) -> Tensor:
    return divergence.masked_fill(p.low < 0, math.inf) if isinstance(p, Uniform) else divergence


@_between((Beta, Exponential, Gamma, Uniform), Gamma)
def _to_gamma(p: Beta | Exponential | Gamma | Uniform, q: Gamma) -> Tensor:
    normaliser = q.concentration.lgamma() - q.concentration * q.rate.log()
    return _if_never_negative(p, normaliser + q.rate * p.mean - (q.concentration - 1) * _mean_log(p) - p.entropy())


@_between((Beta, Exponential, Gamma, Uniform), Exponential)
def _to_exponential(p: Distribution, q: Exponential) -> Tensor:
    return _if_never_negative(p, q.rate * p.mean - q.rate.log() - p.entropy())


@_between((Beta, Exponential, Gamma, Gumbel, Laplace, Uniform), Normal)
def _to_normal(p: Distribution, q: Normal) -> Tensor:
    return q.entropy() - p.entropy() + ((p.variance + (p.mean - q.loc).square()) / q.variance - 1) / 2


@register_kl(Normal, Laplace)
def _normal_to_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    mean_gap = p.scale * math.sqrt(2) * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    return mean_gap / q.scale + (2 * q.scale).log() - p.entropy()


@_between((Exponential, Gamma, Gumbel, Normal, Uniform), Gumbel)
def _to_gumbel(p: Exponential | Gamma | Gumbel | Normal | Uniform, q: Gumbel) -> Tensor:
    mean_exponential = (q.loc / q.scale + _log_mean_decay(p, q.scale)).exp()
    return q.scale.log() + (p.mean - q.loc) / q.scale + mean_exponential - p.entropy()


@_between((Beta, Uniform), Uniform)
def _to_uniform(p: Beta | Uniform, q: Uniform) -> Tensor:
    low, high = (p.low, p.high) if isinstance(p, Uniform) else (0, 1)
    return (q.entropy() - p.entropy()).masked_fill((q.low > low) | (q.high < high), math.inf)


@register_kl(Uniform, Beta)
def _uniform_to_beta(p: Uniform, q: Beta) -> Tensor:
    mean_log_prob = (q.concentration1 - 1) * _mean_log(p)
    mean_log_prob += (q.concentration0 - 1) * _mean_log_between(1 - p.high, 1 - p.low)
    divergence = q._dirichlet._log_normaliser() - mean_log_prob - p.entropy()
    return divergence.masked_fill((p.low < 0) | (p.high > 1), math.inf)


@register_kl(Bernoulli, Poisson)
def _bernoulli_to_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs * q.rate.log() - p.entropy()


@_between(_ON_THE_LINE, Exponential, Gamma)
@_between((*_ON_THE_LINE, Exponential, Gamma), Beta, Uniform)
@_between((Poisson,), Bernoulli, Binomial)
def _infinite(p: Distribution, q: Distribution) -> Tensor:
    """`p` takes values that `q` never does."""
    return p.mean.new_full(broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)
