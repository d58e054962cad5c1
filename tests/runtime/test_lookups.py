"""A linear layer on looked-up rows multiplies their table instead, and gives the same numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import lax

import facade
from facade.runtime.cpu import lookups
from tests.runtime.rewriting import assert_rewritten_alike, normal, steps_left, with_gradients

ROWS, DEPTH, WIDTH = 11, 32, 40
INDICES = np.random.default_rng(0).integers(ROWS - 1, size=(6, 10, 10))  # The last row is never used.

ARRANGEMENTS = {
    "as they are": lambda rows: rows,
    "flattened": lambda rows: rows.reshape(-1, DEPTH),
    "two axes exchanged": lambda rows: rows.transpose(0, 2, 1, 3),
    "rotated and regrouped": lambda rows: rows.transpose(1, 2, 0, 3).reshape(4, -1, DEPTH).transpose(1, 0, 2),
}


def largest_factor(function, *arrays):
    return max(x.size for step in steps_left("dot_general", function, *arrays) for x in step.operands)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_all_three_products_shrink_to_the_table(name, axis):
    @with_gradients
    def layer(table, weight):
        rows = ARRANGEMENTS[name](jnp.take(table, INDICES, 0, mode="clip"))
        return lax.dot_general(rows, weight, (((rows.ndim - 1,), (axis,)), ((), ())))

    arrays = normal((ROWS, DEPTH), (WIDTH, DEPTH) if axis else (DEPTH, WIDTH))
    assert_rewritten_alike(layer, *arrays)
    assert largest_factor(layer, *arrays) == DEPTH * WIDTH


OTHER_PRODUCTS = {
    "rows joined": lambda table, weight: table[INDICES].reshape(-1, 2 * DEPTH) @ jnp.tile(weight, (2, 1)),
    "features moved": lambda table, weight: table[INDICES.ravel()[:576].reshape(18, DEPTH)].mT @ weight,
    "a product for each batch": lambda table, weight: table[INDICES[0]] @ jnp.stack([weight * i for i in range(10)]),
    "a vector": lambda table, weight: table[INDICES] @ weight[:, 0],
    "part of each row": lambda table, weight: table[INDICES, :16] @ weight[:16],
    "columns": lambda table, weight: table.T[:, INDICES.ravel()].T @ weight,
    "rows times themselves": lambda table, weight: (rows := table[INDICES.ravel()]).T @ rows @ weight,
    "all pairs of rows": lambda table, weight: table[INDICES] @ table[INDICES.ravel()].T,
    "rows also used directly": lambda table, weight: (rows := table[INDICES]) @ weight[:, :DEPTH] + rows,
    "missing rows filled": lambda table, weight: jnp.take(table, INDICES + 3, 0, fill_value=1) @ weight,
    "indices clipped": lambda table, weight: jnp.take(table, INDICES * 2 - 5, 0, mode="clip") @ weight,
    "indices from the end": lambda table, weight: table[INDICES - 5] @ weight,
    "added to a table": lambda table, weight: table.at[INDICES].add(
        jnp.sin(table[INDICES.T.reshape(INDICES.shape)]) @ weight[:, :DEPTH], mode="clip"
    ),
}


@pytest.mark.parametrize("name", OTHER_PRODUCTS)
def test_other_uses_of_rows_keep_their_values(name):
    assert_rewritten_alike(with_gradients(OTHER_PRODUCTS[name]), *normal((ROWS, DEPTH), (DEPTH, DEPTH)))


@pytest.mark.parametrize("spoiled", [0, 1])
def test_nan_stays_out_of_and_inside_a_row_that_is_not_used(spoiled):
    arrays = normal((ROWS, DEPTH), (DEPTH, WIDTH))
    arrays[spoiled][-1, 0] = np.nan
    assert_rewritten_alike(with_gradients(lambda table, weight: table[INDICES] @ weight), *arrays)


def test_a_table_with_few_repeats_is_left_alone():
    arrays = normal((INDICES.size, DEPTH), (DEPTH, WIDTH))
    made = steps_left("gather", lambda table, weight: [table[INDICES] @ weight], *arrays)
    assert [step.results[0].shape[-1] for step in made] == [DEPTH]


@pytest.mark.parametrize("options", [{}, {"padding_idx": 2}, {"scale_grad_by_freq": True}], ids=str)
@pytest.mark.sampled(every=3)
def test_a_character_model_trains_as_on_pytorch(options, monkeypatch):
    rewritten, original = [], lookups._layer_on_table
    monkeypatch.setattr(lookups, "_layer_on_table", lambda *given: rewritten.append(1) or original(*given))

    def trained(lib):
        table, gru = lib.nn.Embedding(ROWS, DEPTH, **options), lib.nn.GRU(DEPTH, 8, batch_first=True)
        params = [*table.parameters(), *gru.parameters()]
        for param, array in zip(params, normal(*(param.shape for param in params)), strict=True):
            param.data.copy_(lib.tensor(array / 4))
        optimizer = lib.optim.SGD(params, lr=1)
        for _ in range(2):
            optimizer.zero_grad()
            gru(table(lib.tensor(INDICES.reshape(20, 30))))[0].square().mean().backward()
            optimizer.step()
        return [np.array(tensor.tolist()) for param in params for tensor in (param, param.grad)]

    for found, expected in zip(trained(facade), trained(torch), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    assert rewritten or jax.default_backend() != "cpu"
