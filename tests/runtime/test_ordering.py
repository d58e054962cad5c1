"""The quick forms of sorting and ranking, for the CPU and for NumPy, give what XLA's plain ones give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from facade.runtime import xla
from facade.runtime.cpu import ordering
from tests.runtime.rewriting import compiled, result_of, steps_left

DTYPES = [np.float64, np.float32, jnp.bfloat16, np.int64, np.uint64, np.int32, np.uint32, np.int8]
SHAPE = (4, 150, 30)


def samples(dtype):
    """Ties, extremes, keys that differ only in their last bits, any bits at all, a narrow range, and a constant."""
    draw, bits = np.random.default_rng(0), np.dtype(f"u{np.dtype(dtype).itemsize}")
    if jnp.issubdtype(dtype, jnp.floating):
        rare = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1, -1], dtype)
    else:
        rare = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    near = draw.choice(np.array([3, 100, -3]).astype(dtype), SHAPE).view(bits) + draw.integers(0, 9, SHAPE, bits)
    yield draw.choice(rare, SHAPE)
    yield np.where(draw.random(SHAPE) < 0.01, draw.choice(rare, SHAPE), near.view(dtype))
    noise = draw.integers(0, np.iinfo(bits).max, SHAPE, bits).view(dtype)
    yield noise if noise.dtype.kind in "iu" else draw.standard_normal(SHAPE).astype(dtype)
    yield draw.integers(-20, 20, SHAPE).astype(dtype)
    yield np.ones(SHAPE, dtype)


def assert_all_alike(function, dtype):
    with xla.tracing(), np.errstate(all="ignore"):
        plain, rewritten = jax.jit(function), compiled(function, next(samples(dtype)))
        for x in samples(dtype):
            expected = [np.asarray(array).astype(float) for array in plain(x)]
            for found in (rewritten(x), result_of(function, [x])):
                np.testing.assert_equal([np.asarray(array).astype(float) for array in found], expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=3)
def test_a_stable_sort(dtype):
    def orders(x):
        return [jnp.argsort(x, 1), jnp.argsort(x.ravel(), descending=True), *lax.sort_key_val(x, x[::-1], 0)]

    assert_all_alike(orders, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=3)
def test_the_greatest_elements(dtype):
    def greatest(x):
        return [*lax.top_k(x.mT, 7), *lax.top_k(x.mT, 100), *lax.top_k(x.ravel(), 1), *lax.top_k(x.ravel(), 600)]

    assert_all_alike(greatest, dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.int32])
def test_xla_is_left_only_its_quick_forms_at_full_size(dtype):
    x = np.ones((4, ordering._MANY), dtype)
    assert [len(step.operands) for step in steps_left("sort", lambda x: [jnp.argsort(x)], x)] == [1]
    assert {step.operands[0].dtype.name for step in steps_left("top_k", lambda x: [*lax.top_k(x, 5)], x)} == {"float32"}
