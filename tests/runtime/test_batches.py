"""Batches of small products are shared among the cores, and YNNPACK gets nothing else to compute."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from facade.runtime import xla
from facade.runtime.cpu import batches, lanes, tuning
from tests.runtime.rewriting import compiled, normal, with_gradients

pytestmark = pytest.mark.skipif(not batches._KEEPS_TO_ONE_CORE, reason="this JAX shares a batch by itself")

HEADS = (48, 64, 32), (48, 32, 64)


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(lanes, "are_available", lambda: True)


def is_shared(function, *arrays):
    with xla.tracing():
        return batches.OPTIONS.items() <= tuning.tuned(function, arrays)[1].items()


def left_to_ynnpack(function, *arrays):
    """The arithmetic in each of its fusions."""
    with xla.tracing():
        shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype) for a in arrays]
        text = xla._lowering(jax.devices("cpu")[0], function, shapes, (), False).compile().as_text()
    names = re.findall(r"kind=kCustom, calls=(%[\w.]+)", text)
    bodies = (text.split(f"\n{name} ")[1].split("\n}")[0] for name in names)
    steps = (re.findall(r" = \S+ ([\w-]+)\(", body) for body in bodies)
    return sorted(sorted(set(each) - {"parameter", "bitcast", "broadcast"}) for each in steps)


def assert_alike(function, *arrays):
    with xla.tracing():
        found = compiled(function, *arrays)(*arrays)
        expected = jax.jit(function).lower(*arrays).compile(xla._YNNPACK)(*arrays)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5 * np.abs(np.nan_to_num(b)).max(), strict=True)


def attention(queries, keys, values):
    return jax.nn.softmax(queries @ keys / 8) @ values


def test_attention_and_its_gradients_are_shared():
    function, arrays = with_gradients(attention), normal(*HEADS, HEADS[0])
    assert left_to_ynnpack(function, *arrays) == [["dot", "multiply"]] * 6
    assert_alike(function, *arrays)


@pytest.mark.parametrize("finish", [lambda x: jnp.maximum(x, 0), lambda x: x.max(-1)], ids=["relu", "max"])
@pytest.mark.parametrize("large", [1, 1 << 30])
@pytest.mark.sampled(every=2)
def test_no_neighbour_of_a_product_is_fused_with_it_and_nan_survives(finish, large, monkeypatch):
    monkeypatch.setattr(batches, "_LARGE", large)
    monkeypatch.setattr(tuning, "stored_variables", lambda listing: set())  # Its barriers would hide a missing fence.

    def function(a, b, x, weight, images, filters):
        features = lax.conv_general_dilated(jnp.tanh(images), filters, (1, 1), "VALID")
        return [*map(finish, (jnp.exp(a) @ (b * b), (x * x) @ weight, x[:2, :3] @ weight[:3, :2], features))]

    arrays = normal(*HEADS, (256, 64), (64, 256), (2, 16, 32, 32), (16, 16, 1, 1))
    for array in arrays:
        array.flat[1] = np.nan
    fusions = left_to_ynnpack(function, *arrays)
    assert fusions[-1] == ["dot", "multiply"]
    assert fusions[:-1] == [["dot"]] * (len(fusions) - 1)
    assert_alike(function, *arrays)


def test_logits_are_still_overwritten_by_their_gradient(monkeypatch):
    def loss(a, b, words):
        return jax.nn.logsumexp(((a @ b) @ words).reshape(-1, words.shape[1]), -1).sum()

    arrays = normal(*HEADS, (64, 2048))

    def scratch():
        program = compiled(lambda *arrays: [*jax.grad(loss, (0, 1, 2))(*arrays)], *arrays)
        return program.memory_analysis().temp_size_in_bytes

    with_sharing = scratch()
    monkeypatch.setattr(lanes, "are_available", lambda: False)
    assert with_sharing < 1.1 * scratch()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.sampled(every=9)
def test_batches_of_any_shape_and_order(seed):
    random = np.random.default_rng(seed)
    sizes = dict(zip("bhmkn", random.integers([5, 5, 40, 40, 40], [9, 9, 90, 90, 90]).tolist(), strict=True))
    sizes["b"] *= 3
    left, right, result = ("".join(random.permutation([*axes])) for axes in ("bhmk", "bhkn", "bhmn"))
    function = with_gradients(lambda a, b: jnp.einsum(f"{left},{right}->{result}", a, b))
    arrays = normal(*([sizes[axis] for axis in axes] for axes in (left, right)), seed=seed)
    assert is_shared(function, *arrays)
    assert_alike(function, *arrays)


LEFT_ALONE = {
    "a product in a loop": lambda a, b: [a @ b, lax.fori_loop(0, 3, lambda _, x: x @ x / 9, a[0, :32])],
    "a product in a branch": lambda a, b: [a @ b, lax.cond(a[0, 0, 0] > 0, lambda x: x @ x, jnp.sin, a[0, :32])],
    "a product of halves": lambda a, b: [a @ b, a[0].astype(jnp.bfloat16) @ b[0].astype(jnp.bfloat16)],
    "a short batch": lambda a, b: [a[:8] @ b[:8]],
    "no batch": lambda a, b: [a.reshape(-1, 32) @ b[0]],
    "large matrices": lambda a, b: [a.reshape(3, -1, 64) @ b.reshape(3, 64, -1)],
    "mostly large matrices": lambda a, b: [a @ b, a.reshape(3, -1, 64) @ b.reshape(3, 64, -1)],
    "many tiny products": lambda a, b: [a @ b, *(a[i, :2] @ b[i] for i in range(48))],
}


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_a_program_is_left_alone_if_it_cannot_be_fenced_or_would_not_gain(name):
    assert is_shared(lambda a, b: [a @ b], *normal(*HEADS))
    assert not is_shared(LEFT_ALONE[name], *normal(*HEADS))


def test_one_core_has_nothing_to_share(monkeypatch):
    monkeypatch.setattr(lanes, "are_available", lambda: False)
    assert not is_shared(lambda a, b: [a @ b], *normal(*HEADS))
