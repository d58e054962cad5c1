"""The corrections that a GPU's programs get. They hold on any device."""

import jax
import numpy as np
import pytest
from jax import lax

from facade.functions.arithmetic import exact_divide
from facade.runtime import gpu

EDGES = np.float32([0, -0.0, 1, -3, 41, 1e-30, 3e30, np.inf, -np.inf, np.nan])


def bits(array):
    return np.where(np.isnan(array), np.float32("nan"), array).view(np.int32)


def off_by(units, array):
    return (array.view(np.int32) + units).view(np.float32)


@pytest.mark.parametrize("units", [-2, -1, 0, 1, 2])
def test_an_estimate_that_is_a_few_units_off_becomes_the_rounded_result(units):
    random = np.random.default_rng(0)
    x, y = np.float32(random.standard_normal((2, 20_000)) * 10.0 ** random.integers(-9, 9, (2, 20_000)))
    whole, other = np.float32(random.integers(1, 4096, (2, 20_000)))
    refined = jax.jit(gpu._refined)

    def quotient(a, b):
        return refined(off_by(units, a / b), a, b, b)

    def root(a):
        estimate = off_by(units, np.sqrt(a))
        return refined(estimate, a, estimate, 2 * estimate)

    np.testing.assert_array_equal(quotient(whole * other, other), whole)
    np.testing.assert_array_equal(root(whole * whole), whole)
    for found, rounded in ((quotient(x, y), x / y), (root(abs(x)), np.sqrt(abs(x)))):
        misses = abs(bits(found) - bits(rounded))
        assert misses.max() <= 1 and misses.mean() < 1e-3


def test_zeros_infinities_and_nans_are_kept():
    def function(a, b):
        return [exact_divide(a[:, None], b), lax.sqrt(lax.optimization_barrier(a))]

    with np.errstate(all="ignore"):
        rounded = EDGES[:, None] / EDGES, np.sqrt(EDGES)
    for found, expected in zip(jax.jit(gpu.exact(function))(EDGES, EDGES), rounded, strict=True):
        np.testing.assert_array_equal(bits(found), bits(expected))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_first_of_equal_extremes_or_of_nans_is_found(dtype):
    x = np.random.default_rng(0).integers(-9, 9, (6, 5000)).astype(dtype)
    x[1:3, 7::13], x[3], x[4] = np.nan, -np.inf, np.inf
    found = jax.jit(gpu.exact(lambda x: [x.argmax(1), x.argmin(1), x.argmax(0)]))(x)
    assert [each.tolist() for each in found] == [x.argmax(1).tolist(), x.argmin(1).tolist(), x.argmax(0).tolist()]


def test_only_float32_loses_its_barriers_and_steps_keep_their_names():
    def function(a):
        with jax.named_scope("layer"):
            return [exact_divide(a, a + 1)]

    narrow, half = (jax.jit(gpu.exact(function)).lower(np.ones(3, t)).as_text(debug_info=True) for t in ("f4", "f2"))
    assert "stablehlo.optimization_barrier" not in narrow and "stablehlo.optimization_barrier" in half
    assert "layer/add" in narrow


def test_a_convolution_is_always_autotuned():
    def tunes(function, autotune):
        text = jax.jit(function).lower(np.ones((2, 2, 2), np.float32)).as_text()
        return gpu.options(text, autotune).get("xla_gpu_autotune_level") != 0

    assert tunes(lambda x: lax.conv(x, x, (1,), "SAME"), False)
    assert tunes(lambda x: x @ x, True) and not tunes(lambda x: x @ x, False)


@pytest.mark.parametrize("largest", [False, True])
def test_an_extremes_position_is_the_same_in_any_order_of_reduction(largest, monkeypatch):
    random = np.random.default_rng(0)

    def at_random(operands, worst, better, axes):
        pairs = [*zip(*map(np.asarray, operands), strict=True), worst, worst]
        while len(pairs) > 1:
            pairs.append(better(*(pairs.pop(random.integers(len(pairs))) for _ in range(2))))
        return pairs[0]

    monkeypatch.setattr(lax, "reduce", at_random)
    for x in random.choice(np.float32([-np.inf, 0, 1, np.inf, np.nan]), (60, 4)):
        assert gpu._first_extreme(largest, x, (0,), np.int32) == (x.argmax() if largest else x.argmin())
