"""A loop that works out a function does not also go back over a broadcast within each row."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import facade
from facade.runtime import tiers
from facade.runtime.cpu import elementary, tiles
from facade.runtime.listings import listing_of
from tests.runtime.rewriting import assert_rewritten_alike, compiled, normal, with_gradients


def merged(x, bias):
    return (x + bias).reshape(len(x), -1)


def repeated(x, times):
    return jnp.broadcast_to(x[..., None, :], (*x.shape[:-1], times, x.shape[-1])).reshape(*x.shape[:-1], -1)


def stored_shapes(function, *shapes):
    listing = listing_of(jax.make_jaxpr(function)(*normal(*shapes)))
    return [variable.shape for variable in tiles.sources_to_store(listing, set())]


TILED = {
    "after": (lambda x, bias: jnp.tanh(2 * merged(x, bias)), (32, 8, 16), (16,)),
    "beside": (lambda x, bias: merged(x, bias) * jnp.tanh(x.reshape(32, -1)), (32, 8, 16), (16,)),
    "outer product": (lambda x, y: jnp.tanh((x[:, :, None] * y[:, None]).reshape(32, -1)), (32, 8), (32, 16)),
    "repeat": (lambda x, y: jnp.tanh(x * repeated(y, 8)), (32, 128), (32, 16)),
    "two reshapes": (lambda x, bias: jnp.tanh((x + bias).reshape(256, 16).ravel()), (32, 8, 16), (16,)),
}


@pytest.mark.parametrize("case", TILED)
def test_the_functions_loop_has_no_broadcast_of_a_tile(case):
    function, *shapes = TILED[case]
    assert_rewritten_alike(with_gradients(function), *normal(*shapes))
    text = compiled(lambda *arrays: [function(*arrays)], *normal(*shapes)).as_text()
    (loop,) = [part for part in text.split("\n\n") if " tanh(" in part]
    assert not [line for line in loop.splitlines() if " broadcast(" in line and "dimensions={}" not in line]


def test_a_tile_is_stored_for_a_larger_loop():
    assert stored_shapes(lambda x, y: x * repeated(y, 64), (3, 6400), (100,)) == [(64, 100)]


def test_a_function_of_our_own_loses_by_any_period(monkeypatch):
    monkeypatch.setattr(elementary, "_LEFT_TO_XLA", set())
    assert stored_shapes(lambda x, bias: jnp.sin(merged(x, bias)), (64, 8, 10), (10,)) == [(64, 8, 10)]


@pytest.mark.parametrize(
    "function, x, bias",
    [
        (lambda x, bias: 2 * merged(x, bias), (32, 8, 16), (16,)),
        (lambda x, bias: jnp.tanh(merged(x, bias)), (32, 8, 24), (24,)),
        (lambda x, bias: jnp.tanh(merged(x, bias)), (32, 8, 16), (8, 1)),
        (lambda x, bias: jnp.tanh(merged(x, bias)), (4, 8, 16), (16,)),
        (lambda x, bias: jnp.tanh((x + bias).reshape(-1, 16)), (32, 8, 16), (16,)),
        (lambda x, bias: 2 * jnp.tanh(x + bias).reshape(32, -1), (32, 8, 16), (16,)),
    ],
    ids=["arithmetic", "another period", "runs of one element", "small", "whole rows", "function first"],
)
def test_nothing_is_stored_where_it_would_not_gain(function, x, bias):
    assert stored_shapes(function, x, bias) == []


def test_a_positional_encoding_gives_pytorchs_numbers():
    def run(lib):
        points, frequencies = (lib.tensor(array, requires_grad=True) for array in normal((512, 3), (8,)))
        angles = (points[..., None] * frequencies).flatten(1)
        code = lib.cat([angles.sin(), angles.cos()], 1)
        code.softmax(1)[:, 5].sum().backward()
        return [tensor.detach().numpy() for tensor in (code, points.grad, frequencies.grad)]

    with tiers.forced("fused"):
        for found, expected in zip(run(facade), run(torch), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
