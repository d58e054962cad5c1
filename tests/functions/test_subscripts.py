"""`x[...]` and assignment, against PyTorch on seeded random subscripts and on the odd forms."""

import random
import warnings

import numpy as np
import pytest
import torch

import facade
from facade.runtime import tiers
from tests.oracle import agree, assert_same, sample

SHAPE = (3, 2, 3)
ITEMS = """
0 | -1 | 1 | 3 | np.int64(1) | lib.tensor(-2) | lib.tensor(0) + 1 | None | ... | True | False | lib.tensor(True)
slice(None) | slice(None) | slice(1, None) | slice(None, -1) | slice(0, 9, 2) | slice(2, 1) | slice(lib.tensor(1), 3)
[1, 0] | [-1] | [] | [[0], [1]] | (0, 1) | range(2) | [0, 5] | np.array([1, -2]) | [lib.tensor(1), lib.tensor(0)]
lib.tensor([1, 1]) | lib.tensor([[0], [-1]]).int() | [True, False, True] | np.array([False, True])
lib.tensor([True, False, True]) | lib.tensor([0, 1], dtype=lib.uint8) | sample(lib, 3, 2) > 0 | sample(lib, 2, 3) > 0
"""
ODD_SUBSCRIPTS = """
() | [[0, 1], [1, 0]] | [slice(None), 0] | [None] | [lib.tensor([0, 1]), lib.tensor([1, 1])]
[np.array([0, 1]), np.array([1, 1])] | [[0]] * 32 | np.array(1) | np.array([[0, 1]])
np.array([1], np.int16) | np.array([1.0]) | [1.5] | np.array([2, 1])[::-1].copy() | np.bool_(True) | lib.Size([1, 0])
np.ones((3, 2), bool) | 1.0 | {0} | slice(0.5, 1) | slice(None, None, -1)
slice(0, 1, 0) | (..., ...) | (..., 0, ...) | (0, 0, 0, 0) | lib.tensor(1.0) | lib.tensor([1.0])
lib.tensor(1).short() | lib.tensor(1).byte() | ([0, 1], [0, 1, 1]) | (0, slice(None), [0, 2]) | ([0], None, [1])
([0, 2], slice(None), [1, 1]) | ([0, 2], ..., [1, 1], [0, 0]) | [[0, 1], [0]] | ([[0, 1], [0]],) | ([9], []) | [True, 2]
(slice(0), 0, [9]) | sample(lib, 3, 2, 3) > 0 | sample(lib, 3, 2, 3) > 9 | (True, False) | slice(2**70)
[np.int64(1), np.int64(0)] | lib.tensor([1]).short()
"""
VALUES = """
2.5 | True | np.float64(2) | np.int64(2) | 1j | None | [1.0, 2, 3] | np.ones(3, np.float32) | np.array(2.0)
lib.tensor(2) | lib.tensor([2.0]) | lib.tensor([[[[2]]]]) | lib.tensor(2.0).double() | sample(lib, 3)
sample(lib, 3).double() | sample(lib, 1, 1, 1, 3) | sample(lib, 2) | sample(lib, 0)
"""


def choices(table):
    return [item.strip() for line in table.strip().splitlines() for item in line.split("|")]


def evaluate(code, lib):
    return eval(code, {"lib": lib, "np": np, "sample": sample})


def assert_same_outcome(program):
    """Both libraries give the same results, or raise the same type of exception."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = program(torch)
        except Exception as error:
            with pytest.raises(type(error)):
                program(facade)
                facade.sync()
        else:
            assert_same(program(facade), expected)


def check_reading_and_writing(subscript):
    def read(lib):
        leaf = sample(lib, *SHAPE, requires_grad=True)
        x = leaf * 1
        part = x[evaluate(subscript, lib)]
        (part * sample(lib, *part.shape, seed=1)).sum().backward()
        seen = part.detach().clone()
        part.detach().zero_()
        return seen, leaf.grad, x

    def assign(lib):
        leaf, index = sample(lib, *SHAPE, requires_grad=True), evaluate(subscript, lib)
        x = leaf * 1
        value = sample(lib, *x[index].shape, seed=2, requires_grad=True)
        x[index] = value
        x[index] += 1
        (x * sample(lib, *SHAPE, seed=3)).sum().backward()
        return x, leaf.grad, value.grad if value.numel() else None

    def fill(lib):
        x = sample(lib, *SHAPE)
        x[evaluate(subscript, lib)] = 7
        return x

    for program in (read, assign, fill):
        assert_same_outcome(program)


def random_subscript(seed):
    rng = random.Random(seed)
    return f"({', '.join(rng.choices(choices(ITEMS), k=rng.randint(1, 4)))},)"


@pytest.mark.parametrize("seed", range(60))
def test_random_subscripts_match_pytorch(seed):
    check_reading_and_writing(random_subscript(seed))


@pytest.mark.parametrize("subscript", choices(ODD_SUBSCRIPTS))
def test_odd_subscripts_match_pytorch(subscript):
    check_reading_and_writing(subscript)


@pytest.mark.parametrize("subscript", ["0", "(0, 0, 0)", "[0, 2]", "lib.tensor([True, False, True])", "True"])
@pytest.mark.parametrize("value", choices(VALUES))
def test_assigned_values_convert_and_broadcast_as_in_pytorch(subscript, value):
    def program(lib):
        x = sample(lib, *SHAPE)
        x[evaluate(subscript, lib)] = evaluate(value, lib)
        return x

    assert_same_outcome(program)


@pytest.mark.parametrize("subscript", ["0", "slice(None)", "None", "...", "True", "[0]", "lib.tensor(False)"])
def test_a_0_dim_tensor_takes_few_subscripts(subscript):
    assert_same_outcome(lambda lib: lib.tensor(2.0)[evaluate(subscript, lib)])


@pytest.mark.parametrize("tier", ["host", "fused"])
@pytest.mark.parametrize(("start", "stop"), [(0, 1), (0, 2), (0, 4), (1, 3), (2, 4), (3, 4)])
@pytest.mark.parametrize("least", [0, 9])
def test_a_mask_over_any_neighbouring_dimensions_picks_and_puts(start, stop, least, tier):
    def program(lib):
        x = sample(lib, 2, 5, 4, 3, requires_grad=True)
        y = (x * 1).transpose(1, 2)
        index = (*[slice(None)] * start, sample(lib, *y.shape[start:stop], seed=1) > least)
        picked = y[index]
        y[index] = picked.square()
        y.mul(sample(lib, *y.shape, seed=2)).sum().backward()
        return picked, type(picked.grad_fn).__name__, y, x.grad

    with tiers.forced(tier):
        agree(program)


def test_assigning_a_number_under_a_mask_reads_nothing():
    x = sample(facade, 3, 4)
    before = facade.stats().cuts
    x[x > 0] = 0
    x[:, x[0] < 0] = x[0, 0]
    assert facade.stats().cuts == before


def test_iteration_gives_views():
    def program(lib):
        x = sample(lib, 3, 2)
        for number, row in enumerate(x):
            row += number
        return x

    agree(program)
