"""A Python loop whose graph repeats runs as one NumPy function."""

import random

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import facade
from facade.runtime import host_graphs, tiers
from tests.counting import compiles
from tests.oracle import agree

RUNS = host_graphs.RUNS_PER_JOINING + 3


@pytest.fixture
def joined_runs(monkeypatch):
    """Gets, for each run of a joined function, whether its checks held."""
    runs, run = [], host_graphs._Joined.has_run
    monkeypatch.setattr(host_graphs._Joined, "has_run", lambda *given: runs.append(run(*given)) or runs[-1])
    monkeypatch.setattr(host_graphs, "_STEPS_PER_CALL", 100)
    tiers.forget()
    return runs


@pytest.mark.parametrize("shape, batch", [((64,), 140), ((5,), 8), ((3, 64, 64), 32)])
def test_samples_that_are_stacked_into_batches_compile_nothing(shape, batch, joined_runs):
    data = np.random.default_rng(0).random((batch + RUNS, *shape), np.float32)

    def batches(t):
        rows = t.tensor(data)
        mean, std = rows[0].clone(), rows[1] + 1
        return [
            t.stack([(rows[n + i] - mean) / std for i in range(batch)]).flatten(1)[:, :5].tolist() for n in range(RUNS)
        ]

    assert compiles(lambda: agree(batches)) == 0
    assert any(joined_runs) == (len(shape) == 1)


@pytest.mark.parametrize("seed", range(20))
def test_a_write_does_not_show_in_what_was_taken_before_it(seed, joined_runs):
    def program(t):
        table, kept, found = t.zeros(4, 5), [], []
        for run in range(RUNS):
            structure, places = random.Random(seed), random.Random(run)
            for _ in range(24):
                i, j = places.randrange(4), places.randrange(5)
                match structure.randrange(8):
                    case 0:
                        kept.append(table.clone())
                    case 1:
                        kept.append(table.T.clone().reshape(20))
                    case 2:
                        kept.append(table[i].clone())
                    case 3:
                        table[i] = table[3 - i] + 1
                    case _:
                        table[i, j] += run
            found.append(table.tolist())
        return found, kept

    with tiers.forced("host"):
        agree(program)
    assert any(joined_runs)


def test_a_write_into_a_constant_does_not_last_until_the_next_run(joined_runs):
    def marked(place):
        constant = lax.dynamic_update_slice(jnp.zeros(RUNS), jnp.ones(1), [0])
        return lax.dynamic_update_slice(constant, jnp.ones(1), [place])

    mark = facade.wrap_jax(marked)
    with tiers.forced("host"):
        for place in range(1, RUNS):
            assert sum(mark(facade.tensor(place)) for _ in range(16)).sum().item() == 32
    assert any(joined_runs)


def test_a_failed_check_names_its_operator_and_skips_its_write(joined_runs):
    table, total = facade.arange(5.0), facade.zeros(1)

    def add_up(last):
        for index in [1] * 15 + [last]:
            total.add_(table.index_select(0, facade.tensor([index])))
        facade.sync()

    with tiers.forced("host"):
        for _ in range(RUNS):
            add_up(1)
        with pytest.raises(IndexError, match="index_select.* 7"):
            add_up(7)
        add_up(1)
    assert joined_runs[-2:] == [False, True] and total.item() == 16 * RUNS + 31
