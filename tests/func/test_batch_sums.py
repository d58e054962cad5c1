"""The gradient of a weight that all the examples of a `vmap` share."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import facade
from facade.runtime import host_costs, stepwise, tiers
from facade.tracing.batch_sums import with_sums
from tests.oracle import agree, sample

BATCH, WIDTH = 11, 13

USES = {
    "product": lambda lib, W, x: W @ x,
    "linear": lambda lib, W, x: lib.nn.functional.linear(x, W, W[0]),
    "rows": lambda lib, W, x: lib.stack([x, x.cos()]) @ W.T,
    "twice": lambda lib, W, x: (W @ x).tanh() @ W - x @ -W,
    "scaled": lambda lib, W, x: (W * W.detach().cos() / 3) @ x,
    "reshaped": lambda lib, W, x: W.reshape(1, -1).reshape(WIDTH, 1, WIDTH) @ x,
    "converted": lambda lib, W, x: (W.double() @ x.double()).float(),
    "normalised": lambda lib, W, x: (W / W.square().sum(1, keepdim=True)) @ x,
    "divided up": lambda lib, W, x: W[:12].chunk(3)[1] @ x,
    "embedding": lambda lib, W, x: lib.nn.functional.embedding(x.argsort()[:2], W),
    "slope": lambda lib, W, x: lib.func.grad(lambda x: ((W @ x).tanh() @ W).sin().sum())(x),
    "jacobian": lambda lib, W, x: lib.func.jacrev(lambda x: ((W @ x).tanh() @ W)[:2])(x),
    "inner map": lambda lib, W, x: lib.func.vmap(lambda y: (W @ y).tanh())(lib.stack([x, -2 * x])),
}
NOT_PRODUCTS = {
    "elementwise": lambda lib, W, x: (W * x).sin() + x / W.exp(),
    "the same for all": lambda lib, W, x: W.sum(0),
    "gathered": lambda lib, W, x: W.gather(1, x.argsort()[:, None]),
    "masked": lambda lib, W, x: W.relu() @ x,
    "convolution": lambda lib, W, x: lib.nn.functional.conv1d(x[None], W[:2, None, :3]),
}


def loss_of(lib, use, batch=BATCH):
    W = (sample(lib, WIDTH, WIDTH) / 4).requires_grad_()
    x = sample(lib, batch, WIDTH, seed=1, requires_grad=True)
    return lib.func.vmap(lambda row: use(lib, W, row))(x).square().mean(), W, x


@pytest.mark.parametrize("batch", [1, BATCH, WIDTH])
@pytest.mark.parametrize("name", USES | NOT_PRODUCTS)
def test_two_orders_of_gradients_agree_with_pytorch(name, batch):
    def program(lib):
        loss, *leaves = loss_of(lib, (USES | NOT_PRODUCTS)[name], batch)
        first = lib.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        return first, lib.autograd.grad(first[0].sin().sum(), leaves, materialize_grads=True)

    agree(program, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", USES)
def test_no_example_gets_a_gradient_of_its_own(name, monkeypatch):
    calls, run = [], stepwise.run
    monkeypatch.setattr(stepwise, "run", lambda schedule, *rest: calls.extend(schedule.calls) or run(schedule, *rest))
    with tiers.forced("host"):
        loss, W, _ = loss_of(facade, USES[name])
        loss.backward()
        assert W.grad.any()
    assert max(host_costs.largest_array(call.listing) for call in calls) < BATCH * WIDTH * WIDTH


def test_one_gradient_serves_a_shared_operand_and_a_mapped_one():
    def program(lib):
        b, x = sample(lib, 3, requires_grad=True), sample(lib, 5, 3, seed=1, requires_grad=True)
        return lib.autograd.grad(lib.func.vmap(lambda row: (row + b).sin())(x).sum(), (b, x))

    agree(program)


def test_a_weight_that_a_long_loop_uses():
    def program(lib):
        def turns(lib, W, x):
            for _ in range(400):
                x = x + (W @ x).tanh() / 400
            return x

        loss, W, _ = loss_of(lib, turns, 2)
        return lib.autograd.grad(loss, W)

    agree(program, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("axis", range(3))
def test_a_sum_along_any_axis_passes_through_each_kind_of_step(axis):
    rows = np.array([2, 0, 2])

    def steps(a, b):
        results = [
            jnp.einsum("ijk,ikl->ijl", a, b.mT),
            jnp.concatenate([a, b], 1),
            a.at[:, rows].add(b[:, :3]),
            a.at[1:, rows[:2]].set(b[1:, :2]),
            jax.vmap(lambda x, i, y: x.at[i].add(y[:3]))(a, rows + np.arange(3)[:, None] % 2, b),
            jax.vmap(lambda x, i, y: x.at[i].set(y[0]))(a, rows, b),
            (a[:, :, None] * b[:, None]).sum(1),
            a * b[:1] - a[:, :1] / b + b / a[..., :1] + a[:1] + 2,
            jnp.broadcast_to(a[0, :, :1], a.shape),
            a.reshape(3, 5, 4),
            (a > 0).astype(a.dtype),
        ]
        return [jnp.moveaxis(result, axis, 0) for result in results]

    a, b = map(jnp.asarray, np.random.default_rng(0).uniform(0.5, 2, (2, 3, 4, 5)).astype(np.float32))
    expected = steps(a, b)
    for ours, theirs in zip(with_sums(steps, [a, b], range(len(expected))), expected, strict=True):
        np.testing.assert_allclose(ours, theirs.sum(0), rtol=1e-5, strict=True)
