"""Scans whose batch is divided between two cores. These run on XLA itself."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import facade
from facade.runtime import tiers, xla
from facade.runtime.cpu import halves, lanes
from tests.runtime.rewriting import compiled, normal, result_of, rewritten_steps


@pytest.fixture
def forks(monkeypatch):
    """Shares every scan that can be shared, and gives a list with an item for each."""
    found, side_by_side = [], lanes.side_by_side
    for name in ("_MIN_FOR_A_TURN", "_MIN_FOR_A_SCAN"):
        monkeypatch.setattr(halves, name, 1)
    monkeypatch.setattr(lanes, "are_available", lambda: True)
    monkeypatch.setattr(lanes, "side_by_side", lambda *arguments: found.append(1) or side_by_side(*arguments))
    return found


SCAN_BODIES = {
    "plain": (True, lambda h, x, w: jnp.tanh(h @ w + x)),
    "gated": (True, lambda h, x, w: jnp.concatenate(jnp.split(jnp.tanh(h @ w + x), 2, 1)[::-1], 1)),
    "normalised rows": (True, lambda h, x, w: jax.nn.softmax((h @ w + x).reshape(len(h), 2, -1)).reshape(h.shape)),
    "transposed twice": (True, lambda h, x, w: jnp.tanh((jnp.exp(h.T) - x.T).T @ w)),
    "a fixed term for each row": (True, lambda h, x, w: jnp.tanh(h @ w * x + w[: len(h)])),
    "a loop over the weights": (True, lambda h, x, w: jnp.tanh(h @ lax.fori_loop(0, 2, lambda _, v: v @ w, w) + x)),
    "normalised columns": (False, lambda h, x, w: jax.nn.softmax(h @ w + x, 0)),
    "shifted rows": (False, lambda h, x, w: jnp.tanh(jnp.roll(h, 1, 0) @ w + x)),
    "reversed rows": (False, lambda h, x, w: jnp.tanh(h[::-1] @ w + x)),
    "rows against rows": (False, lambda h, x, w: jnp.tanh(h @ x.T @ h @ w / 32)),
    "regrouped rows": (False, lambda h, x, w: jnp.tanh((h @ w).reshape(-1, len(h)).T + x)),
}


@pytest.mark.parametrize("name", SCAN_BODIES)
@pytest.mark.parametrize(("length", "batch", "reverse"), [(6, 32, False), (5, 27, True)])
@pytest.mark.sampled(every=6)
def test_scans_share_only_independent_rows(name, length, batch, reverse, forks):
    independent, advance = SCAN_BODIES[name]

    def function(xs, weight):
        def body(h, x):
            new = advance(h, x, weight / 8)
            return new, (new, h, new > 0)

        last, stacks = lax.scan(body, xs[0], jnp.sin(xs), reverse=reverse)
        return [last, *stacks[:2], stacks[2] & (stacks[0] > 0.01)]

    arrays = normal((length, batch, 32), (32, 32))
    for found, expected in zip(compiled(function, *arrays)(*arrays), result_of(function, arrays), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    assert bool(forks) == independent


@pytest.mark.sweep
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_run_in_lanes_both_ways(kind, forks):
    def gradients(tier):
        facade.manual_seed(0)
        layer, x = getattr(facade.nn, kind)(8, 64, bidirectional=True), facade.randn(6, 17, 8)
        packed = facade.nn.utils.rnn.pack_padded_sequence(x, [6] * 9 + [3] * 8)
        with tiers.forced(tier):
            layer(packed)[0].data.square().sum().backward()
            facade.sync()
        return [parameter.grad.numpy() for parameter in layer.parameters()]

    expected = gradients("host")
    forks.clear()
    for a, b in zip(gradients("fused"), expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)
    assert len(forks) == 4


def recurrence(incoming, weight):
    def body(h, x):
        new = jnp.tanh(h @ weight / 8 + x)
        return new, new

    return lax.scan(body, jnp.zeros_like(incoming[0]), incoming)[1]


def test_a_scan_of_one_turn(forks):
    x, weight = normal((1, 65, 64), (64, 64))
    np.testing.assert_allclose(compiled(lambda *a: [recurrence(*a)], x, weight)(x, weight)[0], np.tanh(x), atol=1e-6)
    assert forks


LENGTH, BATCH, WIDTH = 12, 23, 64
TOKENS = np.random.default_rng(0).integers(7, size=(LENGTH, BATCH), dtype=np.int32)

# What comes before a scan, and what uses its result.
MAKERS = {
    "a product": lambda x, w: x @ w / 8 + w[0],
    "a product on the left": lambda x, w: jnp.einsum("hk,tbk->tbh", w, x) / 8,
    "a lookup": lambda x, w: w[TOKENS],
    "a lookup with the batch first": lambda x, w: w[TOKENS.T].swapaxes(0, 1),
    "a lookup along the batch": lambda x, w: x[:, TOKENS[0]],
    "a lookup in each row": lambda x, w: jnp.take_along_axis(x, np.tile(TOKENS[..., None], WIDTH), 2),
    "one vector for all": lambda x, w: jnp.broadcast_to(w[0], x.shape),
    "one vector for each row": lambda x, w: jnp.broadcast_to(x[0], x.shape),
    "centred rows": lambda x, w: x - x.mean(1, keepdims=True),
    "joined parts": lambda x, w: jnp.concatenate([jnp.sin(x[..., 32:]), x[..., :32]], 2),
    "joined rows": lambda x, w: jnp.concatenate([jnp.sin(x[:, 5:]), x[:, :5]], 1),
    "regrouped rows": lambda x, w: jnp.sin(x.reshape(BATCH, LENGTH, WIDTH)).reshape(x.shape),
}
USERS = {
    "a product": lambda y, w: y @ w[:, :10],
    "a sum over time": lambda y, w: y.sum(0),
    "a sum over rows": lambda y, w: y.sum(1),
    "a greatest row": lambda y, w: y.max(1),
    "rows against rows": lambda y, w: jnp.einsum("tah,tbh->ab", y, y),
    "rows against time": lambda y, w: jnp.einsum("tbh,bt->h", y, w[:BATCH, :LENGTH]),
    "a batch of products": lambda y, w: jnp.einsum("tbh,bh->bt", y, w[:BATCH]),
    "a scatter": lambda y, w: w[:7].at[TOKENS].add(y),
    "a scatter of whole steps": lambda y, w: y[:7].at[TOKENS[:, 0]].add(y),
    "another scan": lambda y, w: recurrence(y @ w / 8, w.T),
}


@pytest.mark.parametrize(
    ("maker", "user"), [*((name, "a product") for name in MAKERS), *(("a lookup", name) for name in [*USERS][1:])]
)
@pytest.mark.sampled(every=12)
def test_the_steps_around_a_scan_give_the_same_in_halves(maker, user, forks):
    def function(x, weight):
        result, pull_back = jax.vjp(lambda x, w: USERS[user](recurrence(MAKERS[maker](x, w), w), w), x, weight)
        return [result, *pull_back(jnp.cos(result))]

    arrays = [array / 2 for array in normal((LENGTH, BATCH, WIDTH), (WIDTH, WIDTH))]
    for found, expected in zip(compiled(function, *arrays)(*arrays), result_of(function, arrays), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4 * max(np.abs(expected).max(), 1))
    assert forks


@pytest.fixture
def programs(monkeypatch):
    """Gives a list that gets the function, arguments and compiled text of each program."""
    found, compile_for = [], xla.compile_for

    def noting(place, function, arguments, *more):
        executable = compile_for(place, function, arguments, *more)
        found.append((function, arguments, executable.as_text()))
        return executable

    monkeypatch.setenv("FACADE_CACHE_MB", "0")
    monkeypatch.setattr(xla, "compile_for", noting)
    return found


def arrays_outside_the_state(text):
    """For each loop of a compiled program, the arrays that it writes and does not carry."""
    for names in re.findall(r"condition=(%[\w.\-]+), body=(%[\w.\-]+)", text):
        written, sources, carried = set(), {}, set()
        for name in names:
            code = text.split(f"\n{name} ")[1].split("\n}")[0]
            for root, result, kind, rest in re.findall(r"(ROOT )?(%\S+) = .*? ([a-z-]+)\((.*)", code):
                operands = re.findall(r"%[\w.\-]+", rest.split(")")[0])
                if kind == "tuple":
                    sources[result] = [sources[x] for x in operands]
                    carried.update(sources[result] if root else ())
                elif kind == "get-tuple-element":
                    whole, place = sources[operands[0]], int(re.search(r"index=(\d+)", rest)[1])
                    sources[result] = whole[place] if isinstance(whole, list) else None
                elif kind in ("opt-barrier", "bitcast"):
                    sources[result] = sources[operands[0]]
                else:
                    sources[result] = result
                    written.update(() if kind in ("parameter", "constant") else [result])
        yield written - carried


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("LSTM", {}),
        pytest.param("GRU", {"bidirectional": True}, marks=pytest.mark.sweep),
        pytest.param("RNN", {"nonlinearity": "relu"}, marks=pytest.mark.sweep),
    ],
)
def test_lanes_share_no_memory_and_their_gates_are_never_whole(kind, options, forks, programs):
    """With an array in common, one lane would wait for the other."""
    layer, x = getattr(facade.nn, kind)(8, 64, **options), facade.randn(10, 32, 8)
    with tiers.forced("fused"):
        layer(x)[0].sum().backward()
        facade.sync()
    function, arguments, text = max(programs, key=lambda program: len(program[2]))
    assert [*arrays_outside_the_state(text)] == [set()] * 4 * (1 + layer.bidirectional)
    shapes = {x.shape for step in rewritten_steps(function, *arguments) for x in step.results}
    assert kind == "RNN" or (10, 32, layer.weight_hh_l0.shape[0]) not in shapes


def test_lanes_hold_what_xla_stores_unasked(forks):
    """Or one lane would reuse the other's memory, and wait for it."""

    def body(weight, state, x):
        shared = jnp.tanh(x)
        return (state * shared) @ weight + shared, state

    program = compiled(lambda w, xs: [*lax.scan(partial(body, w), xs[0], xs)], *normal((64, 64), (4, 8, 64)))
    assert [*arrays_outside_the_state(program.as_text())] == [set(), set()]


@pytest.mark.parametrize("batch", [4, 32])
def test_without_gradients_a_layer_stacks_only_its_output(batch, forks, programs):
    facade.manual_seed(0)
    layer, x = facade.nn.LSTM(8, 64), facade.randn(10, batch, 8)
    with facade.no_grad():
        with tiers.forced("fused"):
            found = layer(x)[0].numpy()
        with tiers.forced("host"):
            np.testing.assert_allclose(found, layer(x)[0].numpy(), atol=1e-5)
    function, arguments, _ = max(programs, key=lambda program: len(program[2]))
    writes = [step for step in rewritten_steps(function, *arguments) if step.name == "dynamic_update_slice"]
    assert len(writes) == (2 if batch == 32 else 1)
