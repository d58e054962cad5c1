import copy

import numpy as np
import pytest
from scipy import special, stats

import facade
import facade.nn.functional as F
import facade.random
from facade.runtime import tiers
from tests.counting import compiles
from tests.oracle import agree, both_raise

COUNT = 20_000
# Seeds are fixed, so this is the chance that a correct sampler fails after a change to its bits.
SIGNIFICANCE = 1e-4


def blank(dtype=facade.float32):
    return facade.empty(COUNT, dtype=dtype)


def repeated(value):
    return facade.full((COUNT,), float(value))


def attention_weights(dropout):
    x = facade.ones(1, COUNT, 1)
    return facade.nn.MultiheadAttention(1, 1, dropout)(x, x, x)[1].flatten()


CONTINUOUS = {
    "rand": (lambda: facade.rand(COUNT), stats.uniform()),
    "randn": (lambda: facade.randn(COUNT), stats.norm()),
    "float64 randn": (lambda: facade.randn_like(blank(facade.float64)), stats.norm()),
    "rand_like": (lambda: facade.rand_like(blank(facade.float64)), stats.uniform()),
    "complex randn": (lambda: facade.randn(COUNT, dtype=facade.complex64).imag, stats.norm(0, 0.5**0.5)),
    "uniform_": (lambda: blank().uniform_(-2, 5), stats.uniform(-2, 7)),
    "normal_": (lambda: blank().normal_(3, 0.5), stats.norm(3, 0.5)),
    "normal of tensors": (lambda: facade.normal(repeated(-1), repeated(2)), stats.norm(-1, 2)),
    "normal of a size": (lambda: facade.normal(1, 3, (COUNT,)), stats.norm(1, 3)),
    "exponential_": (lambda: blank().exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda: blank().cauchy_(1, 2), stats.cauchy(1, 2)),
    "log_normal_": (lambda: blank().log_normal_(0.5, 0.7), stats.lognorm(0.7, scale=np.exp(0.5))),
    "small gamma": (lambda: facade._standard_gamma(repeated(0.3)), stats.gamma(0.3)),
    "large gamma": (lambda: facade._standard_gamma(repeated(40)), stats.gamma(40)),
    "dirichlet": (
        lambda: facade._sample_dirichlet(facade.tensor([0.5, 1, 2]).expand(COUNT, 3))[:, 0],
        stats.beta(0.5, 3),
    ),
}
WEIGHTS = [1.0, 0.0, 3.0, 4.0]
CATEGORIES = stats.rv_discrete(values=(range(4), np.divide(WEIGHTS, 8)))
DISCRETE = {
    "randint": (lambda: facade.randint(-3, 4, (COUNT,)), stats.randint(-3, 4)),
    "randint_like": (lambda: facade.randint_like(blank(), 5), stats.randint(0, 5)),
    "random_": (lambda: blank(facade.int8).random_(), stats.randint(0, 128)),
    "random_ up to": (lambda: blank().random_(3), stats.randint(0, 3)),
    "random_ from": (lambda: blank(facade.uint8).random_(250, None), stats.randint(250, 256)),
    "bernoulli": (lambda: facade.bernoulli(repeated(0.2)), stats.bernoulli(0.2)),
    "bernoulli_": (lambda: blank(facade.bool).bernoulli_(0.9), stats.bernoulli(0.9)),
    "geometric_": (lambda: blank(facade.int64).geometric_(0.3), stats.geom(0.3)),
    **{f"poisson {r}": (lambda r=r: facade.poisson(repeated(r)), stats.poisson(r)) for r in (0.5, 30, 4000, 1e6)},
    **{
        f"binomial {n} {p}": (lambda n=n, p=p: facade.binomial(repeated(n), repeated(p)), stats.binom(n, p))
        for n, p in ((10, 0.3), (500, 0.8), (100_000, 0.5))
    },
    "feature_alpha_dropout": (
        lambda: F.feature_alpha_dropout(facade.ones(1, COUNT, 2), 0.3, training=True)[0, :, 0] < 0,
        stats.bernoulli(0.3),
    ),
    "dropout of attention weights": (lambda: attention_weights(dropout=0.3) == 0, stats.bernoulli(0.3)),
    "multinomial": (lambda: facade.multinomial(facade.tensor(WEIGHTS), COUNT, True), CATEGORIES),
    "multinomial of rows": (lambda: facade.tensor(WEIGHTS).expand(COUNT, 4).multinomial(2)[:, 0], CATEGORIES),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_draws_follow_their_distribution(name):
    draw, distribution = CONTINUOUS[name]
    assert stats.kstest(draw().numpy(), distribution.cdf).pvalue > SIGNIFICANCE


@pytest.mark.sweep
@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_draws_follow_their_distribution(name):
    draw, distribution = DISCRETE[name]
    drawn = draw().numpy().astype(float)
    assert distribution.pmf(drawn).min() > 0
    # A point chosen evenly within each draw's step of the cdf is uniform if the distribution is right.
    spread = distribution.cdf(drawn) - np.random.default_rng(0).random(COUNT) * distribution.pmf(drawn)
    assert stats.kstest(spread, "uniform").pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    "mean, chance", [(0.01, 0), (31.9, 0), (32, 0), (500, 0), (1, 0.5), (31, 0.5), (32, 0.5), (40, 0.1)]
)
def test_a_count_is_the_quantile_of_the_uniform_draw_with_its_seed(mean, chance):
    trials = round(mean / chance) if chance else None
    facade.manual_seed(0)
    uniform = facade.rand(COUNT).numpy()
    facade.manual_seed(0)
    drawn = facade.binomial(repeated(trials), repeated(chance)) if chance else facade.poisson(repeated(mean))
    errors = drawn.numpy() - (stats.binom(trials, chance) if chance else stats.poisson(mean)).ppf(uniform)
    assert np.abs(errors).max() <= 1 and np.count_nonzero(errors) <= 3


def test_small_draws_of_counts_at_new_shapes_compile_nothing():
    x = facade.full((7,), 50.0)
    assert compiles(lambda: (facade.poisson(x).tolist(), facade.binomial(x, x / 70).tolist())) == 0


def test_few_samples_of_categories_are_the_first_of_many():
    def drawn(count):
        facade.manual_seed(0)
        return facade.multinomial(facade.tensor([0, 3, 0, 0, 1, 2, 0.0]), count, replacement=True).tolist()

    assert drawn(500) == drawn(COUNT)[:500]


def test_randperm_gives_every_order_equally_often():
    orders = [tuple(facade.randperm(3).tolist()) for _ in range(600)]
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(found) == 6 and all(sorted(order) == [0, 1, 2] for order in found)
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE


def test_the_gradient_of_a_gamma_draw_holds_its_quantile_fixed():
    concentration = facade.tensor([0.003, 0.4, 1.0, 7.0], dtype=facade.float64, requires_grad=True)
    drawn = facade._standard_gamma(concentration)
    drawn.sum().backward()
    a = concentration.detach().numpy()
    quantile = special.gammainc(a, drawn.detach().numpy())
    slope = (special.gammaincinv(a + 1e-8, quantile) - special.gammaincinv(a - 1e-8, quantile)) / 2e-8
    np.testing.assert_allclose(concentration.grad.numpy(), slope, rtol=1e-5)


def test_other_draws_have_zero_gradients():
    def program(t):
        x = t.full((COUNT,), 0.5, requires_grad=True)
        draws = [t.normal(x, x), t.bernoulli(x), t.poisson(x), (x * 2).uniform_(), (x * 2).exponential_()]
        return [t.autograd.grad(drawn.sum(), x) for drawn in draws]

    agree(program)


def test_degenerate_parameters_give_certain_draws():
    agree(
        lambda t: [
            t.bernoulli(t.tensor([0.0, 1.0])),
            t.empty(2).uniform_(3, 3),
            t.normal(t.ones(2), 0),
            t.poisson(t.zeros(COUNT)),
            t.binomial(t.tensor([0.0, 5, 5, 1] * (COUNT // 4)), t.tensor([0.5, 0, 1, 1] * (COUNT // 4))),
            t.empty(2).random_(**{"from": 4, "to": 5}),
            t.empty(2).uniform_(**{"from": 4, "to": 4}),
            t.randint(high=1, size=(2,)),
        ]
    )


@pytest.mark.parametrize("dtype", [facade.bfloat16, facade.float16])
def test_rounding_to_half_precision_stays_inside_the_range(dtype):
    assert facade.rand(COUNT, dtype=dtype).float().numpy().max() < 1
    drawn = blank(dtype).uniform_(1, 2).float().numpy()
    assert 1 <= drawn.min() and drawn.max() < 2


def test_random_can_span_all_64_bit_integers():
    drawn = blank(facade.int64).random_(-(2**63), None).numpy()
    assert stats.kstest(drawn / 2.0**64 + 0.5, "uniform").pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    "program",
    [
        lambda t: t.randint(3, 3, (1,)),
        lambda t: t.randint(300, (1,), dtype=t.uint8),
        lambda t: t.randint(2.5, (1,)),
        lambda t: t.rand(1, dtype=t.int64),
        lambda t: t.empty(1).uniform_(1, 0),
        lambda t: t.empty(1).uniform_(a=0, b=1),
        lambda t: t.bernoulli(t.tensor([1.5])).tolist(),
        lambda t: t.empty(1).bernoulli_(-0.1),
        lambda t: t.normal(t.zeros(1), -t.ones(1)).tolist(),
        lambda t: t.poisson(-t.ones(COUNT)).tolist(),
        lambda t: t.zeros(1, requires_grad=True).normal_(),
    ],
)
def test_bad_parameters_raise(program):
    both_raise(program)


def common_draws():
    facade.manual_seed(7)
    draws = [
        facade.rand(1000),
        facade.randn(1000),
        facade.randint(-5, 10**12, (1000,)),
        facade.randperm(1000),
        facade.empty(1000).uniform_(-0.3, 0.7),
        facade.empty(1000).normal_(0.1, 0.3),
        facade.bernoulli(facade.rand(1000)),
    ]
    return [drawn.numpy().tobytes() for drawn in draws]


def test_a_seed_gives_the_same_bits_in_every_tier():
    results = []
    for tier in ("host", "xla", "fused"):
        with tiers.forced(tier):
            results.append(common_draws())
    with facade.eager():
        results.append(common_draws())
    assert all(result == results[0] for result in results)


def test_draws_and_ranges_in_a_step_never_recompile():
    def step(i):
        batch = facade.randint(i, 10 + 2 * i, (4,)) + facade.randperm(4) + facade.arange(i, i + 4)
        noise = facade.empty(4).uniform_(-i, i + 0.5) + facade.empty(4).bernoulli_(i / 10) + facade.full((4,), i / 2)
        return (batch + noise + facade.linspace(0, i, 4)).sum().item()

    with tiers.forced("fused"):
        step(0)
        compiles = facade.stats().compiles
        assert len({step(i) for i in range(1, 8)}) == 7
    assert facade.stats().compiles == compiles


def test_a_generator_has_a_stream_of_its_own():
    generator, before = facade.Generator().manual_seed(3), facade.get_rng_state().tolist()
    twins = [generator.clone_state(), copy.deepcopy(generator)]
    drawn = facade.rand(3, generator=generator).tolist()
    assert [facade.rand(3, generator=twin).tolist() for twin in twins] == [drawn, drawn]
    assert facade.rand(3, generator=generator).tolist() != drawn
    assert facade.get_rng_state().tolist() == before


@pytest.mark.parametrize("enabled", [True, False])
def test_fork_rng_restores_the_state_if_enabled(enabled):
    with facade.random.fork_rng(enabled=enabled):
        inside = facade.rand(3).tolist()
    assert (facade.rand(3).tolist() == inside) is enabled
