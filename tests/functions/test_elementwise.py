from math import inf, nan

import numpy as np
import pytest

from tests.functions.edges import AWKWARD, agree_with_gradients, every_pair, with_gradients
from tests.oracle import agree, both_raise


@pytest.mark.parametrize("name", "abs sign reciprocal log2 logit frac nan_to_num angle".split())
def test_functions_of_awkward_numbers(name):
    agree_with_gradients(name, AWKWARD)


@pytest.mark.parametrize("name", "maximum minimum fmax fmin clamp_min clamp_max atan2 copysign logaddexp xlogy".split())
def test_functions_of_awkward_pairs(name):
    agree_with_gradients(name, *every_pair())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_frexp_splits_extreme_and_subnormal_numbers_exactly(dtype, tier):
    def split(lib):
        info = lib.finfo(getattr(lib, dtype))
        numbers = [*AWKWARD, info.max, info.tiny, -info.tiny / 4, info.tiny * info.eps]
        return lib.frexp(lib.tensor(numbers, dtype=getattr(lib, dtype)))

    agree(split, rtol=0, atol=0)


def test_clamp_passes_the_gradient_at_its_bounds_and_not_at_nan(tier):
    agree_with_gradients("clamp", AWKWARD, min=-1, max=1)
    agree_with_gradients("clamp", [0.0, 1, 2, 0, 1, 3], [1.0, 1, 1, 2, 2, 2], [1.0] * 6)


def test_an_infinite_gradient_stops_at_the_side_that_lost():
    agree(lambda lib: with_gradients(lib, lambda x: x.clamp(min=0).sqrt() + x.maximum(x * 0).sqrt(), [-1.0, 4.0]))


def test_powers_and_logarithms_are_exact_at_whole_exponents(tier):
    def program(lib):
        exponents = lib.arange(-30.0, 30.0)
        return exponents.exp2(), exponents.exp2().log2(), lib.tensor([10.0**n for n in range(10)]).log10()

    agree(program, rtol=0, atol=0)


def test_rounding_sends_ties_to_even(tier):
    def program(lib):
        x = lib.tensor([0.5, 1.5, 2.5, -2.5, 4.1, 0.125, 1250.0])
        return x.round(), x.round(decimals=1), x.round(decimals=2), x.round(decimals=-2)

    agree(program, rtol=0, atol=0)


def test_nan_survives_large_comparisons(tier):
    values = np.ones(5000, "float32")
    values[4321] = nan
    agree(lambda lib: (lib.tensor(values).clamp(0, 2).sum(), lib.tensor(values).maximum(lib.zeros(1)).sum()))


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.ones(2).byte().clamp(0, 300),
        lambda lib: lib.ones(2).half().masked_fill(lib.tensor(True), -1e9),
        lambda lib: lib.ones(2).long().masked_fill(lib.tensor(True), -inf),
        lambda lib: lib.where(lib.ones(2), 1, 0),
        lambda lib: lib.ones(2) & 1,
        lambda lib: lib.isclose(lib.ones(2), lib.ones(2).double()),
        lambda lib: lib.heaviside(lib.ones(2, requires_grad=True), lib.ones(2)).sum().backward(),
    ],
)
def test_what_pytorch_refuses_raises(program):
    both_raise(program)


def test_where_takes_numbers_or_a_condition_alone():
    def program(lib):
        mask = lib.tensor([[True, False], [False, True]])
        return lib.where(mask, 1, 0), lib.where(mask, 1.0, mask), mask.long().where(mask, 2.5), lib.where(mask)

    agree(program)


@pytest.mark.parametrize("candidates", [3, 100])
def test_isin_never_finds_nan(candidates):
    agree(lambda lib: lib.isin(lib.tensor(AWKWARD), lib.tensor([nan, -0.0, inf, *range(3, candidates)])))


def test_questions_with_python_answers():
    def program(lib):
        x = lib.tensor([2])
        return x.is_nonzero(), x.is_signed(), x.byte().is_signed(), x.is_same_size(x[0]), x.equal(x[0]), x.equal(x / 1)

    agree(program)


def test_shifts_past_the_width():
    def program(lib):
        x, places = lib.tensor([[-5], [5]]).int(), lib.tensor([-1, 0, 31, 32, 100]).int()
        return x << places, x >> places

    agree(program)
