import itertools
import math

import numpy as np
import pytest
import scipy.stats
import torch

import facade
from facade import distributions
from facade.runtime import tiers
from tests.oracle import agree, assert_same, both_raise

COVARIANCE = [[2.0, 0.5, 0.1], [0.5, 1.0, -0.3], [0.1, -0.3, 1.5]]
FACTORS = [[[1.0, 0, 0], [0.5, 2, 0], [-1, 0.3, 0.7]], [[0.5, 0, 0], [0.1, 1, 0], [0.2, 0.3, 1.5]]]
LOC, SCALE, PROBS, ROWS = [0.5, -1.0], [0.7, 2.0], [0.3, 0.8], [[0.2, 0.5, 0.3], [3.0, 1.0, 2.0]]

# Each takes the package, and a function that makes parameters.
CASES = {
    "Normal": lambda d, t: d.Normal(t(LOC), t(SCALE)),
    "LogNormal": lambda d, t: d.LogNormal(t(LOC), t([0.3, 0.5])),
    "HalfNormal": lambda d, t: d.HalfNormal(t(SCALE)),
    "Laplace": lambda d, t: d.Laplace(t(LOC), t(SCALE)),
    "Cauchy": lambda d, t: d.Cauchy(t(LOC), t(SCALE)),
    "Gumbel": lambda d, t: d.Gumbel(t(LOC), t(SCALE)),
    "StudentT": lambda d, t: d.StudentT(t([7.0, 9.0]), t(LOC), 2),
    "Uniform": lambda d, t: d.Uniform(t(LOC), t(SCALE)),
    "Exponential": lambda d, t: d.Exponential(t(SCALE)),
    "Gamma": lambda d, t: d.Gamma(t([0.6, 3.0]), t(SCALE)),
    "Chi2": lambda d, t: d.Chi2(t([1.5, 3.0])),
    "Beta": lambda d, t: d.Beta(t([0.6, 3.0]), t(SCALE)),
    "Dirichlet": lambda d, t: d.Dirichlet(t(ROWS)),
    "Poisson": lambda d, t: d.Poisson(t(SCALE)),
    "Bernoulli": lambda d, t: d.Bernoulli(t(PROBS)),
    "Bernoulli logits": lambda d, t: d.Bernoulli(logits=t(LOC)),
    "Binomial": lambda d, t: d.Binomial(5, t(PROBS)),
    "Geometric": lambda d, t: d.Geometric(t(PROBS)),
    "Categorical": lambda d, t: d.Categorical(t(ROWS)),
    "Categorical logits": lambda d, t: d.Categorical(logits=t(ROWS)),
    "OneHotCategorical": lambda d, t: d.OneHotCategorical(logits=t(ROWS)),
    "Multinomial": lambda d, t: d.Multinomial(4, t(ROWS)),
    "MultivariateNormal": lambda d, t: d.MultivariateNormal(t(ROWS), t(COVARIANCE)),
    "MultivariateNormal precision": lambda d, t: d.MultivariateNormal(t(ROWS), precision_matrix=t(COVARIANCE)),
    "MultivariateNormal factor": lambda d, t: d.MultivariateNormal(t(ROWS[0]), scale_tril=t(FACTORS)),
    "Independent": lambda d, t: d.Independent(d.Normal(t(ROWS), 2.0), 1),
    "Mixture": lambda d, t: d.MixtureSameFamily(d.Categorical(t(ROWS)), d.Normal(t(ROWS), 0.5)),
    "Mixture of vectors": lambda d, t: d.MixtureSameFamily(
        d.Categorical(t(PROBS)), d.Independent(d.Normal(t(ROWS), 0.5), 1)
    ),
    "Squashed": lambda d, t: d.TransformedDistribution(
        d.Normal(t(LOC), 0.5), [d.TanhTransform(), d.AffineTransform(1.0, -2.0)]
    ),
    "Composed": lambda d, t: d.TransformedDistribution(
        d.Normal(t(ROWS[0]), 0.5),
        d.ComposeTransform([d.AffineTransform(t(ROWS), 0.5, event_dim=1), d.SigmoidTransform(), d.ExpTransform().inv]),
    ),
    "Powered": lambda d, t: d.TransformedDistribution(
        d.Normal(t(ROWS), 0.5), [d.IndependentTransform(d.SoftplusTransform(), 1), d.PowerTransform(t(2.0))]
    ),
}
each_case = pytest.mark.parametrize("case", CASES)


@pytest.fixture(autouse=True)
def few_compilations():
    with tiers.forced("host"):
        yield


def build(lib, case, factor=1.0):
    leaves = []

    def parameter(data):
        leaves.append(lib.tensor(np.float32(data) * np.float32(factor), requires_grad=True))
        return leaves[-1]

    return CASES[case](lib.distributions, parameter), leaves


def attempt(function):
    try:
        return function()
    except NotImplementedError:
        return None


def gradients(lib, result, leaves):
    return lib.autograd.grad(result.sum(), leaves, retain_graph=True, allow_unused=True)


@each_case
def test_densities_moments_and_gradients_match_pytorch(case):
    torch.manual_seed(0)
    drawn = build(torch, case)[0].sample((4,)).numpy()

    def program(lib):
        p, leaves = build(lib, case)
        value = lib.tensor(drawn)
        return {
            "shapes": (tuple(p.batch_shape), tuple(p.event_shape), p.has_rsample, p.has_enumerate_support),
            "support": (p.support.event_dim, p.support.is_discrete, p.support.check(value)),
            "log_prob": p.log_prob(value),
            "gradient": gradients(lib, p.log_prob(value), leaves),
            "expanded": p.expand((4, *p.batch_shape)).log_prob(value[0]),
            **{name: attempt(lambda name=name: getattr(p, name)) for name in ("mean", "mode", "variance", "stddev")},
            "entropy": attempt(p.entropy),
            "values": attempt(p.enumerate_support),
            "cdf": None if p.event_shape else attempt(lambda: p.cdf(value)),
            "icdf": None if p.event_shape else attempt(lambda: p.icdf(lib.tensor([0.1, 0.7]))),
        }

    agree(program, rtol=2e-4, atol=2e-5)


# Those two only call their samplers, which compile slowly and have tests of their own.
@pytest.mark.parametrize("case", [case for case in CASES if case not in ("Binomial", "Poisson")])
def test_samples_are_distributed_as_pytorch_s_are(case):
    torch.manual_seed(0)
    ours, theirs = (build(lib, case)[0].sample((2000,)) for lib in (facade, torch))
    assert (str(ours.dtype), tuple(ours.shape), ours.requires_grad) == (str(theirs.dtype), tuple(theirs.shape), False)
    assert scipy.stats.ks_2samp(ours.numpy(), theirs.numpy(), method="asymp").pvalue.min() > 1e-4


@pytest.mark.parametrize("case", ["Normal", "Laplace", "Uniform", "Exponential", "MultivariateNormal"])
def test_rsample_estimates_the_gradient_of_the_mean(case):
    p, leaves = build(facade, case)
    estimate = gradients(facade, p.rsample((2000,)).mean(0), leaves[:1])
    np.testing.assert_allclose(estimate[0].numpy(), gradients(facade, p.mean, leaves[:1])[0].numpy(), rtol=0.1)


@each_case
def test_kl_within_a_family_matches_pytorch(case):
    def program(lib):
        (p, leaves), (q, more) = build(lib, case), build(lib, case, 1.2)
        divergence = attempt(lambda: lib.distributions.kl_divergence(p, q))
        return divergence if divergence is None else (divergence, gradients(lib, divergence, leaves + more))

    agree(program, rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("step", [1, -1])
def test_kl_between_forms_of_a_covariance_matches_pytorch(step):
    p, q = ("MultivariateNormal", "MultivariateNormal factor")[::step]
    agree(lambda lib: lib.distributions.kl_divergence(build(lib, p)[0], build(lib, q, 1.2)[0]), rtol=2e-4)


PARAMETERS = {
    "Bernoulli": [[0.2, 0.6, 0.9]],
    "Beta": [[0.7, 2.0, 3.0], [1.5, 0.6, 4.0]],
    "Binomial": [[3.0, 5.0, 1.0], [0.2, 0.5, 0.7]],
    "Exponential": [[0.5, 1.0, 3.0]],
    "Gamma": [[0.7, 2.0, 5.0], [1.5, 0.6, 4.0]],
    "Gumbel": [[-1.0, 0.3, 2.0], [0.5, 1.0, 3.0]],
    "Laplace": [[-1.0, 0.3, 2.0], [0.7, 1.0, 2.0]],
    "Normal": [[-0.5, 0.0, 1.0], [0.4, 1.0, 2.0]],
    "Poisson": [[0.5, 1.0, 3.0]],
    "Uniform": [[-0.5, 0.1, 0.5], [1.5, 0.8, 2.0]],
}


@pytest.mark.parametrize("names", [*itertools.permutations(PARAMETERS, 2)], ids=" to ".join)
def test_kl_between_families_matches_pytorch(names):
    def program(lib):
        own, other = ([lib.tensor(row).double().requires_grad_() for row in PARAMETERS[name]] for name in names)
        p = getattr(lib.distributions, names[0])(*(row.expand(3, 3) for row in own))
        q = getattr(lib.distributions, names[1])(*(column[:, None].expand(3, 3) for column in other))
        if (divergence := attempt(lambda: lib.distributions.kl_divergence(p, q))) is None:
            return None
        is_finite = bool(divergence.isfinite().all())
        return divergence.detach(), is_finite and gradients(lib, divergence, own + other)

    agree(program)


def test_an_infinite_divergence_has_the_shape_of_both_and_lies_where_p_strays():
    d, rates = distributions, facade.ones(2, 1)
    assert d.kl_divergence(d.Normal(facade.zeros(3), 1), d.Exponential(rates)).tolist() == [[math.inf] * 3] * 2
    partly = d.kl_divergence(d.Uniform(facade.tensor([-1.0, 0.0]), 1), d.Exponential(rates))
    assert partly.tolist() == [[math.inf, 0.5]] * 2


def test_a_masked_category_adds_nothing_and_gets_no_gradient():
    logits = facade.tensor([0.0, -math.inf, 1.0], requires_grad=True)
    p = distributions.Categorical(logits=logits)
    q = distributions.Categorical(logits=facade.tensor([1.0, -math.inf, 0.0]))
    total = p.entropy() + distributions.kl_divergence(p, q)
    total.backward()
    assert total.item() == pytest.approx(0.5822 + 0.4621, abs=1e-3)
    assert logits.grad.isfinite().all() and logits.grad[1] == 0
    assert (p.sample((200,)) != 1).all()


def test_register_kl_prefers_the_nearest_classes():
    class Mine(distributions.Normal):
        pass

    mine, standard = Mine(1.0, 1.0), distributions.Normal(0.0, 1.0)
    assert distributions.kl_divergence(mine, standard).item() == 0.5
    distributions.register_kl(Mine, distributions.Normal)(lambda p, q: p.loc + 6)
    assert distributions.kl_divergence(mine, standard).item() == 7


def test_a_cached_tanh_keeps_saturated_samples_finite():
    p = distributions.TransformedDistribution(
        distributions.Normal(30.0, 1.0), distributions.TanhTransform(cache_size=1)
    )
    action = p.rsample()
    assert action.item() == 1 and p.log_prob(action).isfinite()


def test_a_user_s_transform_needs_only_three_methods():
    def program(lib):
        d = lib.distributions

        class Sinh(d.transforms.Transform):
            domain = codomain = d.constraints.real
            bijective, sign = True, 1

            def _call(self, x):
                return x.sinh()

            def _inverse(self, y):
                return y.asinh()

            def log_abs_det_jacobian(self, x, y):
                return x.cosh().log()

        return d.TransformedDistribution(d.normal.Normal(0.0, 2.0), [Sinh(cache_size=1)]).log_prob(lib.tensor(LOC))

    agree(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda d, t: d.Normal(0.0, -1.0),
        lambda d, t: d.Normal(t([math.nan]), 1.0),
        lambda d, t: d.Normal(t(LOC), 1.0).log_prob(0.5),
        lambda d, t: d.Normal(t(LOC), 1.0).log_prob(t(ROWS)),
        lambda d, t: d.Uniform(1.0, 0.0),
        lambda d, t: d.Uniform(0.0, 1.0).log_prob(t(2.0)),
        lambda d, t: d.Bernoulli(),
        lambda d, t: d.Bernoulli(0.5).log_prob(t(0.5)),
        lambda d, t: d.Geometric(0.0),
        lambda d, t: d.Categorical(t([2.0, -1.0])),
        lambda d, t: d.Categorical(t(PROBS)).log_prob(t(2)),
        lambda d, t: d.OneHotCategorical(t(PROBS)).log_prob(t([1.0, 1.0])),
        lambda d, t: d.MultivariateNormal(t(LOC), t([[1.0, 2.0], [2.0, 1.0]])),
        lambda d, t: d.Independent(d.Normal(0.0, 1.0), 1),
    ],
)
def test_invalid_arguments_raise_as_in_pytorch(program):
    both_raise(lambda lib: program(lib.distributions, lib.tensor))


def test_validation_can_be_turned_off():
    agree(lambda lib: lib.distributions.Uniform(0.0, 1.0, validate_args=False).log_prob(lib.tensor([0.5, 1.0, 2.0])))


def test_a_validated_step_is_one_program_whatever_its_numbers():
    weight = facade.zeros(4, 3, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0.1)

    def step(scale):
        policy, noise = distributions.Categorical(logits=weight), distributions.Normal(weight, scale)
        loss = -policy.log_prob(policy.sample()).mean() - noise.log_prob(noise.sample()).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    with tiers.forced("fused"):
        facade.sync()
        step(1.0)
        before = facade.stats()
        step(0.5)
        after = facade.stats()
    assert (after.compiles - before.compiles, after.launches - before.launches) == (0, 1)


def test_derived_parameters_track_gradients_when_first_used_under_no_grad():
    p = distributions.Bernoulli(logits=facade.zeros(2, requires_grad=True))
    with facade.no_grad():
        p.sample()
    assert p.probs.requires_grad


@pytest.mark.parametrize("case", ["Normal", "Categorical", "Independent", "MultivariateNormal", "Binomial"])
def test_repr_matches_pytorch(case):
    assert_same(repr(build(facade, case)[0]), repr(build(torch, case)[0]))
