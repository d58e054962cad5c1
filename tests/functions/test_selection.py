"""Large rows are searched for a rank without sorting, and must give the very element that a stable sort puts there."""

import jax
import numpy as np
import pytest
import torch

import facade
from facade.functions import sorting
from tests.counting import compiles


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(sorting, "_MANY", 1)


def awkward(dtype, length=128):
    pool = [-np.inf, -2.5, -1, -0.0, 0.0, 1e-3, 1, 7, np.inf, np.nan, -np.nan]
    if not dtype.startswith(("float", "bfloat")):
        limits = np.iinfo(dtype)
        pool = [limits.min, limits.min + 1, 0, 1, 5, limits.max - 1, limits.max]
    return np.random.default_rng(length).choice(pool, (3, length))


@pytest.mark.parametrize(
    ("dtype", "tier"),
    [
        *((d, "fused") for d in ("float32", "float64")),
        *((d, "host") for d in "float32 float64 bfloat16 int64 int32 int8 uint8".split()),
    ],
    indirect=["tier"],
)
@pytest.mark.parametrize("length", [64, 127])
def test_every_rank_has_the_element_of_a_stable_sort(dtype, tier, length):
    ours, theirs = (lib.tensor(awkward(dtype, length)).to(getattr(lib, dtype)) for lib in (facade, torch))
    expected = theirs.sort(stable=True).indices
    for rank in (*range(0, length, 9), length - 1):
        assert ours.kthvalue(rank + 1).indices.tolist() == expected[:, rank].tolist()


@pytest.mark.parametrize(
    "call",
    [
        "x.median(1).values",
        "x.T.nanmedian(0, keepdim=True).values",
        "x[1:].median()",
        "x.quantile(0.3, 1)",
        "x.nanquantile(lib.tensor([0.9]), interpolation='midpoint')",
        "lib.func.vmap(lambda row: row.kthvalue(5).values)(x)",
        "lib.func.vmap(lambda column: column.nanmedian(0).values, in_dims=1)(x.T)",
    ],
)
def test_values_and_gradients_match_pytorch(call):
    array = np.random.default_rng(0).standard_normal((3, 101), np.float32)
    array[0, 17] = np.nan

    def outcome(lib):
        x = lib.tensor(array, requires_grad=True)
        result = eval(call, {"x": x, "lib": lib})
        return result.detach().numpy(), lib.autograd.grad(result, x, lib.ones_like(result))[0].numpy()

    for found, expected in zip(outcome(facade), outcome(torch), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6, strict=True)


def test_a_batch_of_fractions():
    array, fractions = np.random.default_rng(0).random((3, 101)), np.array([0.1, 0.55])
    found = facade.func.vmap(lambda q: facade.tensor(array).quantile(q, 1))(facade.tensor(fractions))
    np.testing.assert_allclose(found.numpy(), np.quantile(array, fractions, 1))


@pytest.mark.parametrize("dtype", [facade.float32, facade.float64])
def test_inside_the_users_jit(dtype):
    array = np.random.default_rng(0).random((3, 101), np.float32)
    median = jax.jit(facade.as_jax(lambda x: x.to(dtype).median(1).values.float()))
    np.testing.assert_array_equal(median(array), np.median(array, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_median_does_not_compile(dtype):
    array = np.random.default_rng(0).random(1_000_001, dtype)
    assert compiles(lambda: np.testing.assert_equal(facade.tensor(array).median().item(), np.median(array))) == 0


def test_the_mode_is_at_its_last_occurrence():
    x = np.random.default_rng(0).integers(5, size=(4, 90), dtype=np.int32)
    values, indices = facade.tensor(x).mode(1)
    assert values.tolist() == [np.bincount(row).argmax() for row in x]
    assert indices.tolist() == [np.flatnonzero(row == v)[-1] for row, v in zip(x, values.tolist(), strict=True)]


def test_an_operator_may_have_no_results():
    assert facade.unravel_index(facade.tensor(0), ()) == ()
