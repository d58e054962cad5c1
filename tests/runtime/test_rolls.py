"""A roll on the CPU gathers rows, and does not write the array twice."""

from itertools import permutations

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import lax

import facade
from facade.runtime import xla
from tests.runtime.rewriting import compiled, normal, steps_left


def cut_from_two_copies(axis, order=(0, 1, 2), shorter=(0, 0, 0)):
    def program(x, start):
        x = x.transpose(order)
        corner = [start if each == axis else jnp.zeros_like(start) for each in range(x.ndim)]
        sizes = np.subtract(x.shape, shorter).tolist()
        return [lax.dynamic_slice(jnp.concatenate([x, x], axis), corner, sizes, allow_negative_indices=False)]

    return program


@pytest.mark.parametrize("order", [*permutations(range(3))])
@pytest.mark.parametrize("axis", range(3))
def test_only_a_roll_across_rows_in_memory_is_gathered(axis, order):
    program, arrays = cut_from_two_copies(axis, order), (*normal((9, 20, 32)), np.int32(5))
    assert len(steps_left("gather", program, *arrays)) == (order[axis] != 2)
    np.testing.assert_array_equal(compiled(program, *arrays)(*arrays)[0], np.roll(arrays[0].transpose(order), -5, axis))


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64])
def test_a_start_beyond_either_end_is_clamped(dtype):
    (x,), limits = normal((2, 300, 32)), np.iinfo(dtype)
    with xla.tracing():
        run = compiled(cut_from_two_copies(1), x, dtype(0))
        for start in (limits.min, 0, 1, 127, min(299, limits.max), min(301, limits.max), limits.max):
            np.testing.assert_array_equal(run(x, dtype(start))[0], np.roll(x, -min(max(start, 0), 300), 1))


@pytest.mark.parametrize("shorter", [(1, 0, 0), (0, 3, 0), (0, -3, 0)])
def test_a_cut_of_another_size_is_no_roll(shorter):
    program, arrays = cut_from_two_copies(1, shorter=shorter), (*normal((9, 20, 32)), np.int32(5))
    np.testing.assert_array_equal(compiled(program, *arrays)(*arrays)[0], program(*arrays)[0])


def test_the_two_copies_are_never_written():
    arrays = *normal((16, 64, 64)), np.int32(5)
    assert compiled(cut_from_two_copies(1), *arrays).memory_analysis().temp_size_in_bytes < arrays[0].nbytes


@pytest.mark.parametrize("dims", [(0, 1), (1, 3), (2, 2)])
def test_changing_shifts_of_a_convolutions_result_share_one_program(dims):
    images, filters = normal((6, 8, 10, 12), (16, 8, 3, 3))

    def step(lib, shift):
        x, weight = lib.tensor(images), lib.tensor(filters, requires_grad=True)
        y = lib.nn.functional.conv2d(x, weight, padding=1)
        loss = (y.roll((shift, 1 - shift), dims) * y.tanh()).mean()
        loss.backward()
        return (loss + weight.grad).detach().numpy()

    for shift in range(4):
        step(facade, shift)
    before = facade.stats()
    for shift in (-25, -1, 0, 6, 10, 1000):
        np.testing.assert_allclose(step(facade, shift), step(torch, shift), rtol=1e-4, atol=1e-5)
    assert facade.stats().compiles == before.compiles
    assert facade.stats().launches >= before.launches + 6
