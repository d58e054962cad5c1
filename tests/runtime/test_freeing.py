"""What a program has dropped is freed at once. In a cycle it would wait for the collector, which may never come."""

import gc
import io
import weakref

import pytest

import facade
from facade.func import grad, jacrev, vmap


def saved(x):
    file = io.BytesIO()
    facade.save({"x": x}, file)
    file.seek(0)
    return file


def differentiated(x):
    rows = facade.ones(2, 3, requires_grad=True)
    vmap(grad(lambda row: (x @ row).sin().sum()))(rows).sum().backward()
    return x


ACTIONS = {
    "load": lambda x: facade.load(saved(x))["x"],
    "trusting load": lambda x: facade.load(saved(x), weights_only=False)["x"],
    "vmap": lambda x: vmap(lambda row: x @ row)(facade.ones(2, 3)).tolist() and x,
    "jacrev": lambda x: jacrev(lambda row: x @ row)(facade.ones(3)).tolist() and x,
    "backward through vmap": differentiated,
}


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("name", ACTIONS)
def test_a_dropped_tensor_is_freed(name):
    value = weakref.ref(ACTIONS[name](facade.tensor([[1.0, 2, 3]] * 3))._value())
    facade.sync()
    assert value() is None


def test_a_loss_that_is_kept_after_its_backward_pass_does_not_keep_the_weights():
    weight = facade.ones(3, 3, requires_grad=True)
    old = weakref.ref(weight._value())
    loss = vmap(lambda row: weight @ row)(facade.ones(2, 3)).sum()
    loss.backward()
    facade.optim.SGD([weight], lr=0.1).step()
    assert loss.item() == 18 and old() is None
