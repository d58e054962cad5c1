"""Probability distributions, each in the submodule where PyTorch has it."""

from facade.distributions import _cross_entropies, constraints, transforms, utils
from facade.distributions.bernoulli import Bernoulli
from facade.distributions.beta import Beta
from facade.distributions.binomial import Binomial
from facade.distributions.categorical import Categorical
from facade.distributions.cauchy import Cauchy
from facade.distributions.chi2 import Chi2
from facade.distributions.dirichlet import Dirichlet
from facade.distributions.distribution import Distribution
from facade.distributions.exponential import Exponential
from facade.distributions.gamma import Gamma
from facade.distributions.geometric import Geometric
from facade.distributions.gumbel import Gumbel
from facade.distributions.half_normal import HalfNormal
from facade.distributions.independent import Independent
from facade.distributions.kl import kl_divergence, register_kl
from facade.distributions.laplace import Laplace
from facade.distributions.log_normal import LogNormal
from facade.distributions.mixture_same_family import MixtureSameFamily
from facade.distributions.multinomial import Multinomial
from facade.distributions.multivariate_normal import MultivariateNormal
from facade.distributions.normal import Normal
from facade.distributions.one_hot_categorical import OneHotCategorical, OneHotCategoricalStraightThrough
from facade.distributions.poisson import Poisson
from facade.distributions.studentT import StudentT
from facade.distributions.transformed_distribution import TransformedDistribution
from facade.distributions.transforms import (
    AbsTransform,
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    IndependentTransform,
    PowerTransform,
    SigmoidTransform,
    SoftmaxTransform,
    SoftplusTransform,
    TanhTransform,
    Transform,
    identity_transform,
)
from facade.distributions.uniform import Uniform

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "Laplace",
    "LogNormal",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Poisson",
    "PowerTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "identity_transform",
    "kl_divergence",
    "register_kl",
]
