import itertools

import chex
import jax.extend.random
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import facade
from facade.runtime.cipher import draw, threefry
from facade.runtime.host_draws import draw_on_host
from tests.oracle import agree, both_raise

NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128".split()


def test_promotion_is_pytorchs_for_every_pair():
    for first, second in itertools.product(NAMES, NAMES):
        found = [str(lib.promote_types(getattr(lib, first), getattr(lib, second))) for lib in (facade, torch)]
        assert found[0] == found[1], (first, second)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("name", NAMES)
def test_zero_dim_tensors_and_numbers_count_for_less(name):
    def result_types(lib):
        x = lib.ones(2, dtype=getattr(lib, name))
        others = [True, 2, 1.5, np.float64(2), *(lib.ones((), dtype=getattr(lib, n)) for n in NAMES[4:10])]
        return [str((x * other).dtype) for other in others] + [str((x / 2).dtype), str(x.sum().dtype)]

    agree(result_types)


def test_64_bit_values_are_exact(tier):
    agree(lambda lib: (lib.tensor([2**40 + 5]) * 3 + 2**50, lib.tensor([2**31 - 1, 1], dtype=lib.int32).sum()))
    agree(lambda lib: lib.tensor([1.0], dtype=lib.float64) * 0.1 + 1e-12, rtol=1e-15, atol=0)


def test_a_number_is_not_rounded_to_half_precision():
    agree(lambda lib: (lib.tensor([1e-3]).half() * 1e5, lib.tensor([1000.0]).half() / 1e5), rtol=0, atol=0)


@pytest.mark.parametrize(
    "data",
    [[], 3, [True], [[1, 2.5]], [1j], np.arange(3.0), np.float16(2), [np.ones(2), np.ones(2)], range(3), [np.int32(1)]],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:Creating a tensor from a list")
def test_data_gets_pytorchs_dtype(data):
    agree(lambda lib: lib.tensor(data))


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.ones(2) + lib.ones(3),
        lambda lib: lib.ones(2, 3) @ lib.ones(2, 3),
        lambda lib: lib.ones(2, 2) @ lib.ones(2, 2).double(),
        lambda lib: lib.ones(2).sum(3),
        lambda lib: lib.ones(6).view(4),
        lambda lib: lib.ones(2, 3).t().view(6),
        lambda lib: lib.arange(3).mean(),
        lambda lib: lib.arange(3).add_(0.5),
        lambda lib: lib.ones(2).add_(lib.ones(2, 2)),
        lambda lib: lib.ones(3)[3],
        lambda lib: lib.exp([1.0]),
        lambda lib: lib.ones(2) + "text",
        lambda lib: lib.tensor([[1], [2, 3]]),
        lambda lib: lib.arange(3).requires_grad_(),
        lambda lib: lib.device("gpu"),
    ],
)
def test_shape_and_dtype_errors_are_immediate_and_of_pytorchs_type(program):
    expected = type(both_raise(program))
    with pytest.raises(expected):
        program(facade)


def test_tensors_in_a_list_count_as_numbers():
    agree(lambda lib: lib.tensor([lib.tensor([1]), lib.tensor(2.5)]))
    both_raise(lambda lib: lib.tensor([lib.ones(2), lib.ones(2)]))


def test_an_absent_device_is_named():
    with pytest.raises(RuntimeError, match="no xpu device"):
        facade.ones(1).to("xpu")


def test_arguments_that_contradict_each_other_are_refused():
    with pytest.raises(TypeError, match="both"):
        facade.ones(1).to(facade.ones(1), dtype=facade.int32)
    with pytest.raises(RuntimeError, match="tpu"):
        facade.zeros(2, out=facade.ones(2), device="tpu")


def test_to_returns_the_same_tensor_when_it_fits():
    x = facade.ones(2)
    assert x.to(facade.get_default_device()) is x and x.to(facade.float32) is x and x.float() is x
    assert x.to(x, copy=True) is not x and x.to("cpu", facade.int64).dtype is facade.long


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 4), (9,)], ids=str)
def test_a_few_elements_get_the_same_bits_from_python_as_from_xla(shape):
    for words in [*np.random.default_rng(0).integers(2**32, size=(4, 3), dtype=np.uint32), np.full(3, 2**32 - 1, "u4")]:
        key = [*map(np.asarray, words)]
        expected = draw(*map(jnp.asarray, key), shape=shape)
        with np.errstate(over="ignore"):
            for a, b in zip(draw_on_host(*key, shape=shape), expected, strict=True):
                np.testing.assert_array_equal(a, b, strict=True)


def test_the_cipher_is_jaxs_threefry():
    key, counts = jnp.array([7, 2**32 - 3], jnp.uint32), jnp.arange(8, dtype=jnp.uint32)
    ours = jnp.concatenate(threefry(tuple(key), counts[:4], counts[4:]))
    chex.assert_trees_all_equal(ours, jax.extend.random.threefry_2x32(key, counts))
