"""Large float32 arrays get elementary functions of facade's own. They are checked against NumPy's in float64."""

import itertools

import jax
import numpy as np
import pytest
import torch
from jax import lax

import facade
from facade.runtime import tiers, xla
from facade.runtime.cpu import elementary, tuning
from facade.runtime.cpu.storing import SMALL

TINY = np.finfo(np.float32).tiny
EDGES = [0, TINY, 1e-30, 0.1, 0.5, 1 - 2**-24, 1, 1 + 2**-23, 1.5, np.pi / 2, 2, 3, np.pi, 10, 127, 128, 2**23 + 1]
# The first two lie closer to a multiple of pi / 2 than almost any other float32.
EDGES += [7.729179e28, 4.870576e23, 2**24, 3.4e38, np.inf, np.nan]
EDGES = np.array([*EDGES, *np.negative(EDGES)], np.float32)

UNARY = {"sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
UNARY["rsqrt"] = lambda x: 1 / np.sqrt(x)
BINARY = {"pow": np.power, "atan2": np.arctan2, "rem": np.fmod}


@pytest.fixture(autouse=True)
def nothing_is_left_to_xla(monkeypatch):
    monkeypatch.setattr(elementary, "_LEFT_TO_XLA", ())


def flushed(x):
    return np.where(np.abs(x) < TINY, np.copysign(0, x), x)


def operands(count):
    """Every combination of edges, then of random bit patterns, ordinary numbers and small integers."""
    random, size = np.random.default_rng(0), 20_000
    kinds = (
        lambda: flushed(random.integers(1 << 32, size=size, dtype=np.uint32).view(np.float32)),
        lambda: random.standard_normal(size, np.float32) * 3,
        lambda: random.integers(-40, 40, size).astype(np.float32),
    )
    parts = [[kind() for kind in each] for each in itertools.product(kinds, repeat=count)]
    return np.concatenate([np.array([*itertools.product(EDGES, repeat=count)]).T, *parts], 1, dtype=np.float32)


def run(name, *arrays):
    arguments = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
    program = xla.compile_for(facade.device("cpu"), lambda *given: [getattr(lax, name)(*given)], arguments)
    with jax.enable_x64(True):
        return np.asarray(program(*arrays)[0])


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_results_are_within_one_unit_in_the_last_place(name):
    with np.errstate(all="ignore"):
        arrays = operands(1 + (name in BINARY))
        expected = flushed((UNARY | BINARY)[name](*arrays.astype(np.float64)).astype(np.float32))
    found, numbers = run(name, *arrays), ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(found), ~numbers)
    np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))
    np.testing.assert_array_equal(np.isinf(found), np.isinf(expected))
    np.testing.assert_array_max_ulp(found[numbers], expected[numbers], 0 if name == "rem" else 1)


def test_powers_that_a_float32_can_hold_are_exact():
    cases = [(base, power) for base in range(1, 4097) for power in range(25) if base**power <= 1 << 24]
    cases += [(2, power) for power in range(-126, 128)] + [(root * root, 0.5) for root in range(4097)]
    bases, powers = np.array(cases).T
    found = run("pow", bases.astype(np.float32), powers.astype(np.float32))
    np.testing.assert_array_equal(found, bases**powers)


@pytest.mark.parametrize(
    ("size", "dtype", "replaced"), [(SMALL, np.float32, True), (SMALL, np.float64, False), (8, np.float32, False)]
)
def test_only_large_float32_arrays_take_them(size, dtype, replaced):
    arrays = np.ones(size, dtype), np.ones(SMALL, dtype)
    with xla.tracing():
        faster, _ = tuning.tuned(lambda x, large: [lax.tan(x), -large], arrays)
        assert (" tan " not in str(jax.make_jaxpr(faster)(*arrays))) == replaced


def test_a_step_with_broadcasts_and_transposes_agrees_with_pytorch():
    def step(lib):
        random = np.random.default_rng(0)
        x, y = (lib.tensor(random.random(shape, np.float32) + 0.1, requires_grad=True) for shape in ((80, 70), (80,)))
        result = (30 * x.T).sin() * y.cos() + x.T**y + 2.0**x.T + lib.atan2(y, x.T) + (x.T / 2).asin() + x.T % 0.3
        result.square().sum().backward()
        return [each.detach().cpu().numpy() for each in (result, x.grad, y.grad)]

    with tiers.forced("fused"):
        for found, expected in zip(step(facade), step(torch), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
