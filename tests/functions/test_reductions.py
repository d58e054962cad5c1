from math import inf, nan

import numpy as np
import pytest

import facade
from tests.functions.edges import agree_with_gradients, with_gradients
from tests.oracle import agree, both_raise, sample


def test_integers_accumulate_in_int64():
    def program(lib):
        small = lib.tensor([100, 100], dtype=lib.int8)
        wide = lib.tensor([2**31 - 1, 1], dtype=lib.int32)
        return small.sum(), small.byte().sum(), small.prod(), small.cumsum(0), small.cumprod(0), wide.sum()

    agree(program)


def test_half_precision_accumulates_in_float32():
    def program(lib):
        tenths = lib.full((3000,), 0.1, dtype=lib.bfloat16)
        return tenths.sum(), tenths.mean(), tenths.cumsum(0)[-1], lib.tensor([300.0, 400.0]).half().norm()

    agree(program)


def test_the_mean_of_equal_elements_is_exact(tier):
    assert facade.ones(41).mean().item() == 1
    assert facade.ones(2, 41).mean(1).tolist() == [1, 1]


def test_large_reductions_keep_nan(tier):
    values = np.ones((2, 5000), "float32")
    values[1, 4321] = nan

    def program(lib):
        x = lib.tensor(values)
        return x.max(), x.min(), x.amax(1), x.max(1), x.aminmax(), x.norm(inf), x.argmin(), x.logsumexp(1)

    agree(program)


@pytest.mark.parametrize("values", [[2.0, 1.0, 2.0, 1.0], [1.0, nan, nan, 0.0]])
@pytest.mark.parametrize("name", ["max", "min", "median", "cummax", "cummin"])
def test_ties_and_nan_take_pytorchs_gradient(name, values):
    agree_with_gradients(name, values, dim=0)
    if not name.startswith("cum"):
        agree_with_gradients(name, values)


@pytest.mark.parametrize("order", [2, 1, 3, 1.5, 0.5, -1, inf, -inf])
def test_norms_have_finite_gradients_at_zero(order):
    agree_with_gradients("linalg.vector_norm", [[0.0, 0.0, 0.0], [0.0, 3.0, -3.0]], ord=order, dim=1)


def test_equal_elements_have_no_spread_and_no_gradient(tier):
    result, (gradient,) = with_gradients(facade, facade.std, [0.1] * 7)
    assert result.item() == 0
    assert gradient.tolist() == [0] * 7


def test_variance_without_degrees_of_freedom_warns():
    with pytest.warns(UserWarning, match="var: degrees of freedom"):
        agree(lambda lib: (lib.ones(1).var(), lib.arange(2.0).var(correction=3)))


def test_ways_to_name_dimensions():
    def program(lib):
        x = sample(lib, 2, 3)
        return x.sum(()), x.all(()), x[0, 0].sum(0), x.mean(axis=1, keepdims=True), x.std(False), x.amax([0, -1])

    agree(program)


@pytest.mark.parametrize(("shape", "dim"), [((2, 3, 4), 0), ((2, 3, 4), 1), ((2, 3), -1), ((3,), 0)])
def test_the_norm_of_each_slice(shape, dim):
    agree(lambda lib: lib.norm_except_dim(sample(lib, *shape), 2, dim))


def test_reductions_of_nothing():
    def program(lib):
        x = lib.ones(0, 2)
        return x.sum(0), x.prod(0), x.mean(0), x.logsumexp(0), x.median(), x.norm(), x.all(), x.max(1), x.cumsum(0)

    agree(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.tensor([1, 2]).mean(),
        lambda lib: lib.ones(0).max(),
        lambda lib: lib.ones(0).max(0),
        lambda lib: lib.ones(0).argmax(),
        lambda lib: lib.ones(0).norm(inf),
        lambda lib: lib.ones(0).norm(-1),
        lambda lib: lib.ones(2, 2).sum((0, -2)),
        lambda lib: lib.ones(2).sum(1),
        lambda lib: lib.ones(2).quantile(1.5),
    ],
)
def test_what_pytorch_refuses_raises(program):
    both_raise(lambda lib: program(lib).tolist())


def test_nodes_have_pytorchs_names():
    def program(lib):
        x = sample(lib, 2, 3, requires_grad=True)
        results = x.sum(), x.sum(0), x.mean(), x.mean(0), x.std(), x.norm(), x.min(), x.max(0)[0], 2 * x, x**2, x + 1
        return [result.grad_fn.name() for result in results]

    agree(program)


@pytest.mark.parametrize("name", ["trapezoid", "cumulative_trapezoid"])
def test_integrals_of_bytes_wrap_around_as_in_pytorch(name):
    def program(lib):
        y, x = lib.tensor([[200, 100, 250], [5, 3, 9]], dtype=lib.uint8)
        return getattr(lib, name)(y), getattr(lib, name)(y, x)

    agree(program)
