"""The gradient of a weight that all the examples of a `vmap` share."""

import pytest

import facade
from facade.runtime import host_costs, stepwise, tiers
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
    "masked": lambda lib, W, x: W.relu() @ x + W.tril().flip(0) @ x,
    "convolution": lambda lib, W, x: lib.conv1d(x[:, None], W[..., None]),
    "embedding": lambda lib, W, x: lib.nn.functional.embedding(x.argsort()[:2], W),
    "slope": lambda lib, W, x: lib.func.grad(lambda x: ((W @ x).tanh() @ W).sin().sum())(x),
    "jacobian": lambda lib, W, x: lib.func.jacrev(lambda x: ((W @ x).tanh() @ W)[:2])(x),
    "inner map": lambda lib, W, x: lib.func.vmap(lambda y: (W @ y).tanh())(lib.stack([x, -2 * x])),
}
OTHER_USES = {
    "elementwise": lambda lib, W, x: (W * x).sin() + x / W.exp(),
    "the same for all": lambda lib, W, x: W.sum(0),
    "gathered": lambda lib, W, x: W.gather(1, x.argsort()[:, None]),
    "its own mask": lambda lib, W, x: W.where(x > 0, 0) @ x,
    "its own rows": lambda lib, W, x: W.index_copy(0, x.argmax()[None], x[None]) @ x,
    "grouped convolution": lambda lib, W, x: lib.conv1d(x[:12].view(2, 6), W[:4, None, :3], groups=2, dilation=2),
    "transposed convolution": lambda lib, W, x: lib.conv_transpose1d(x[None], W[None, :2, :3], stride=2),
    "constant": lambda lib, W, x: x + W[0],
}


def loss_of(lib, use, batch=BATCH):
    W = (sample(lib, WIDTH, WIDTH) / 4).requires_grad_()
    x = sample(lib, batch, WIDTH, seed=1, requires_grad=True)
    return lib.func.vmap(lambda row: use(lib, W, row))(x).square().mean(), W, x


@pytest.mark.parametrize("batch", [1, BATCH])
@pytest.mark.parametrize("name", USES | OTHER_USES)
def test_two_orders_of_gradients_agree_with_pytorch(name, batch):
    def program(lib):
        loss, *leaves = loss_of(lib, (USES | OTHER_USES)[name], batch)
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


@pytest.mark.sweep
def test_a_weight_that_a_long_loop_uses():
    def program(lib):
        def turns(lib, W, x):
            for _ in range(400):
                x = x + (W @ x).tanh() / 400
            return x

        loss, W, _ = loss_of(lib, turns, 2)
        return lib.autograd.grad(loss, W)

    agree(program, rtol=1e-3, atol=1e-5)


def test_an_empty_batch_gives_zeros():
    loss, W, _ = loss_of(facade, USES["twice"], 0)
    assert facade.autograd.grad(loss, W)[0].tolist() == [[0] * WIDTH] * WIDTH
