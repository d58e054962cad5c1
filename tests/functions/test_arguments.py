"""What holds for arguments of many operators: varying a number compiles nothing, and a bad one is refused."""

import operator

import numpy as np
import pytest
import torch

import facade
from facade.runtime import tiers
from tests.oracle import agree, assert_same, both_raise, sample


def with_varied_numbers(lib, n):
    functional, x = lib.nn.functional, sample(lib, 4, 6, requires_grad=True)
    results = [
        lib.round(x * 100, decimals=2 * n - 3),
        functional.lp_pool1d(x.abs(), n + 0.5, 2),
        functional.avg_pool2d(x[None], 2, divisor_override=n),
        x.kthvalue(n).values,
        lib.cdist(x, x[:2] + 1, n + 0.5),
        lib.pdist(x, n + 0.5),
        functional.embedding(lib.arange(2), x.detach().clone(), max_norm=0.5, norm_type=n + 0.5),
        lib.nn.utils.get_total_norm([x.detach()], n + 0.5),
    ]
    return results, lib.autograd.grad(sum(result.sum() for result in results), x)


def test_varying_a_number_compiles_nothing():
    compiles = []
    for n in (1, 2, 3):
        with tiers.forced("fused"):
            assert_same(with_varied_numbers(facade, n), with_varied_numbers(torch, n), rtol=1e-4, atol=1e-5)
        compiles.append(facade.stats().compiles)
    assert len(set(compiles)) == 1


def test_the_norm_of_a_power_pool_can_be_learnt():
    def program(lib):
        norm = lib.tensor(2.5, requires_grad=True)
        return lib.autograd.grad(lib.nn.functional.lp_pool1d(sample(lib, 1, 4).abs(), norm, 2).sum(), norm)

    agree(program, rtol=1e-4)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.ones(2).pin_memory("junk"),
        lambda lib: lib.ones(2).round(decimals=1.5),
        lambda lib: lib.arange(2).round(decimals=1),
        lambda lib: lib.nn.functional.avg_pool2d(lib.ones(1, 2, 2), 2, divisor_override=1.5),
        lambda lib: lib.grid_sampler_3d(lib.ones(1, 1, 2, 2), lib.ones(1, 2, 2, 2), 0, 0, False),
        lambda lib: lib.linalg.matrix_norm(lib.eye(2).double(), 2, dtype=lib.float32),
        lambda lib: lib.linalg.norm(lib.eye(2), "nuc", dtype=lib.complex64),
        lambda lib: lib.set_autocast_enabled("cpu", 1),
        lambda lib: lib.set_autocast_dtype("cpu", "half"),
    ],
)
def test_a_bad_argument_raises_as_in_pytorch(program):
    both_raise(program)


@pytest.mark.parametrize("modes", [(-1, 0), (3, 0), (0, -1)])
def test_grid_sampler_refuses_a_mode_that_it_does_not_have(modes):
    with pytest.raises(RuntimeError, match="_mode must be one of"):
        facade.grid_sampler(facade.ones(1, 1, 2, 2), facade.ones(1, 2, 2, 2), *modes, False)


@pytest.mark.parametrize("symbol", [operator.mul, operator.truediv])
def test_arithmetic_with_an_array_has_numpys_dtype(symbol):
    arrays = np.array([1, 3]), np.array(2.0), np.ones(2, np.float32)
    agree(lambda lib: [symbol(x, array) for x in (sample(lib, 2), lib.arange(2)) for array in arrays])


def test_a_numpy_number_can_be_looked_for():
    assert np.int64(1) in facade.arange(3) and np.float32(0.5) not in facade.arange(3)
