"""Kernels are traced with no inner `jit`, and yet their loops stay loops."""

import jax
import jax.numpy as jnp
import pytest

import facade
from facade.nn import functional as F
from facade.runtime.pending import current


def recorded(function, size):
    """The names of the outermost primitives in all that the function and its backward pass record."""
    x = facade.rand(size, 1, 3, requires_grad=True)
    facade.sync()
    result = function(x).sum()
    with facade.autograd.set_detect_anomaly(True, check_nan=False):  # Then the backward calls are recorded one by one.
        result.backward()
    calls = [instruction[0] for instruction, _, _ in current.recorder.entries if type(instruction) is tuple]
    return [equation.primitive.name for call in calls for equation in call.jaxpr.eqns]


def running_total(x):
    return jax.lax.scan(lambda total, row: (jnp.tanh(total + row), None), x[0], x)[0]


LOOPING = {
    "lstm": lambda x: facade.nn.LSTM(3, 2)(x)[0],
    "ctc_loss": lambda x: F.ctc_loss(x.log_softmax(2), facade.tensor([[1, 2]]), [len(x)], [2]),
    "a user's scan": facade.wrap_jax(running_total),
}


@pytest.mark.parametrize("name", LOOPING)
def test_a_trace_does_not_grow_with_its_loop(name):
    short, long = (recorded(LOOPING[name], size) for size in (11, 47))
    assert "scan" in short
    assert len(short) == len(long)


def test_a_kernel_has_no_inner_jit():
    names = recorded(lambda x: x.clamp(0.2, 0.8).tril().cumsum(0), 13)
    assert "cumsum" in names
    assert "jit" not in names
