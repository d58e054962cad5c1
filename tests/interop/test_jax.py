import os
import subprocess
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import facade
from facade import nn
from facade.runtime import tiers
from tests.oracle import sample

X = jnp.linspace(-1, 1, 6).reshape(2, 3)


def test_arrays_cross_without_a_copy_and_are_never_donated():
    array = jnp.ones(1000)
    x = facade.from_jax(array)
    assert x.jax() is array
    with tiers.forced("fused"):
        handed_out = x.add_(1).jax()
        x.add_(1).sum().item()
    assert (array[0], handed_out[0], x[0].item()) == (1, 2, 3)
    assert facade.tensor([2**40]).jax().dtype == np.int64


def test_dlpack_crosses_both_ways_and_shares_no_writes():
    theirs = torch.arange(6).view(2, 3).t()[::2]
    ours = facade.from_dlpack(theirs)
    theirs.zero_()
    back = torch.from_dlpack(ours)
    assert back.tolist() == [[0, 3], [2, 5]] and back.dtype is torch.int64
    back.zero_()
    assert ours.tolist() == [[0, 3], [2, 5]]
    assert facade.from_dlpack(torch.ones(2, dtype=torch.bfloat16)).dtype is facade.bfloat16


def test_a_wrapped_function_is_differentiable_and_fuses():
    def function(inputs, scale, *, axis):
        total = jax.lax.scan(lambda carry, row: (carry + row, None), jnp.zeros(3), inputs["x"])[0]
        return {"total": (total * scale).sum(axis), "picked": inputs["x"][0, inputs["index"]]}

    wrapped, x = facade.wrap_jax(function), sample(facade, 2, 3, requires_grad=True)
    with tiers.forced("fused"):
        for scale in (2.0, 3.0):
            x.grad, before = None, facade.stats()
            result = wrapped({"x": x * 1, "index": facade.tensor(1)}, scale, axis=0)
            (result["total"] + result["picked"]).backward()
            assert x.grad.tolist() == [[scale, scale + 1, scale], [scale] * 3]
    assert result["total"].dtype is facade.float32
    assert (facade.stats().compiles, facade.stats().launches) == (before.compiles, before.launches + 1)


class PureFunctionTest(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True, with_device=True)
    def test_values_and_gradients_match_jax(self):
        def ours(x, labels):
            y = x.clone()
            y[0] *= x[1].detach()
            return nn.functional.cross_entropy(y.tanh(), labels)

        def theirs(x, labels):
            logits = jnp.tanh(x.at[0].multiply(jax.lax.stop_gradient(x[1])))
            return -jax.nn.log_softmax(logits)[jnp.arange(2), labels].mean()

        labels = jnp.array([2, 0])
        found = self.variant(jax.value_and_grad(facade.as_jax(ours)))(X, labels)
        chex.assert_trees_all_close(found, jax.value_and_grad(theirs)(X, labels), atol=1e-6)


def test_a_pure_function_works_under_vmap_scan_and_second_derivatives():
    chex.clear_trace_counter()
    pure = facade.as_jax(lambda x: (x.sin() * 2).sum())
    jitted = jax.jit(chex.assert_max_traces(lambda x: jax.vmap(pure)(x), n=1))
    chex.assert_trees_all_close((jitted(X), jitted(-X)), (2 * jnp.sin(X).sum(1), -2 * jnp.sin(X).sum(1)), atol=1e-6)
    scanned = jax.grad(lambda x: jax.lax.scan(lambda total, row: (total + pure(row), None), 0.0, x)[0])(X)
    chex.assert_trees_all_close(scanned, 2 * jnp.cos(X), atol=1e-6)
    assert jax.grad(jax.grad(pure))(1.0) == pytest.approx(-2 * np.sin(1))
    looked_up = jax.jit(jax.vmap(facade.as_jax(lambda x: nn.functional.embedding(x.argmax(), x[:, None])[0])))(X)
    chex.assert_trees_all_close(looked_up, X.max(1))


def test_a_module_becomes_a_function_of_its_state():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
    apply, state = facade.as_jax(model)
    with pytest.raises(facade.jit.TraceError, match="rng="):
        apply(state, X)
    step = jax.jit(lambda state, rng: apply(state, X, rng=rng, return_state=True))
    (first, new_state), (second, _) = step(state, jax.random.key(0)), step(state, jax.random.key(1))
    assert not jnp.array_equal(first, second) and model[1].num_batches_tracked == 0
    chex.assert_trees_all_equal_shapes_and_dtypes(state, new_state)

    model(facade.from_jax(X))
    chex.assert_trees_all_close(new_state["buffers"]["1.running_var"], model[1].running_var.jax(), atol=1e-6)
    model.eval()(facade.from_jax(X)).square().sum().backward()
    grads = jax.grad(lambda p: (apply({**new_state, "parameters": p}, X) ** 2).sum())(state["parameters"])
    chex.assert_trees_all_close(grads, {name: p.grad.jax() for name, p in model.named_parameters()}, atol=1e-5)


def test_a_pure_function_has_forward_mode_to_any_order():
    power = facade.as_jax(facade.pow)
    for second in (jax.hessian(power), jax.jacfwd(jax.jacfwd(power))):
        assert jax.jit(second)(-2.0, 3.0) == pytest.approx(-12)  # The slope in the constant exponent would be NaN.
    z = jnp.array(1 + 2j)
    assert jax.jvp(facade.as_jax(lambda z: z * z.conj() * 1j), (z,), (z,))[1] == pytest.approx(10j)


def test_a_pure_function_keeps_a_backward_that_is_not_linear():
    class Clipped(facade.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.round())
        backward = staticmethod(lambda ctx, grad: (grad * 5).clamp(-7, 7))

    pure = facade.as_jax(Clipped.apply)
    assert (jax.grad(lambda x: 2 * pure(x))(1.0), jax.jvp(pure, (1.0,), (2.0,))[1]) == (7, 10)


def test_a_failed_check_spoils_floats_and_their_gradients_and_raises_for_other_results():
    pick = facade.as_jax(lambda x, index: (x[index].sum(), x[index] > 0))
    value, grad = jax.jit(jax.value_and_grad(lambda x: pick(x, jnp.array([5]))[0]))(X[0])
    assert jnp.isnan(value) and jnp.isnan(grad).all()
    positive = jax.jit(jax.vmap(lambda x, index: pick(x, index)[1]))
    assert positive(X, jnp.array([0, 1])).tolist() == [False, True]
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="index 5 is out of bounds"):
        positive(X, jnp.array([0, 5])).tolist()


def test_an_integer_that_does_not_fit_in_32_bits_raises():
    scaled = facade.as_jax(lambda x: x * 2**20)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=f"{2**40} does not fit"):
        scaled(jnp.array([2**20])).tolist()
    assert scaled(jnp.array([-2048])).tolist() == [-(2**31)]
    with pytest.raises(OverflowError, match="32 bits"):
        scaled(np.array([2**40]))
    counter = nn.BatchNorm1d(1)
    counter.num_batches_tracked.fill_(2**31)
    with pytest.raises(OverflowError, match="32 bits"):
        facade.as_jax(counter)


def test_a_wrapped_function_takes_a_random_key():
    key = jax.random.key(3)
    assert facade.wrap_jax(jax.random.bits)(key).item() == jax.random.bits(key)


def test_dlpack_capsules_cross_both_ways():
    assert torch.from_dlpack(facade.utils.dlpack.to_dlpack(facade.arange(2))).tolist() == [0, 1]
    for dtype in (torch.int64, torch.bfloat16):
        ours = facade.from_dlpack(torch.to_dlpack(torch.ones(2, dtype=dtype)), device="cpu", copy=True)
        assert (ours.tolist(), str(ours.dtype)) == ([1, 1], str(dtype))
    capsule = np.arange(2).__dlpack__(max_version=(1, 0))
    assert facade.from_dlpack(capsule).tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="only once"):
        facade.from_dlpack(capsule)
    with pytest.raises(ValueError, match="copy=False"):
        facade.from_dlpack(np.ones(2), copy=False)


def test_a_pure_function_works_on_64_bit_numbers_while_jax_has_them_off():
    extremes = jax.jit(facade.as_jax(lambda i: ((i * 2**33).argmax(), i.double().argmin())))(jnp.array([1, 2, 0, 2]))
    assert [*map(int, extremes)] == [1, 2]
    assert jax.grad(facade.as_jax(facade.sum))(facade.ones(2).double().jax()).tolist() == [1, 1]


def test_a_callback_that_raises_in_a_step_leaves_the_weights():
    def check(x):
        if (x < 0).any():
            raise ValueError("negative")
        return x

    checked = facade.wrap_jax(lambda x: jax.pure_callback(check, jax.ShapeDtypeStruct(x.shape, x.dtype), x))
    weight = facade.ones(3, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0.5)

    def step(sign):
        optimizer.zero_grad()
        (weight * checked(facade.tensor([sign] * 3))).sum().backward()
        optimizer.step()
        return weight.tolist()

    assert step(1.0) == [0.5] * 3
    with pytest.warns(UserWarning, match="could not fuse"), pytest.raises(RuntimeError, match="negative"):
        step(-1.0)
    assert step(1.0) == [0.0] * 3


BEHIND_OTHER_WORK = """
import os
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
import jax, numpy, facade

tanh = facade.wrap_jax(lambda x: jax.pure_callback(numpy.tanh, jax.ShapeDtypeStruct(x.shape, x.dtype), x))
weight, x = facade.randn(600, 600, requires_grad=True), facade.randn(600, 600)
optimizer = facade.optim.SGD([weight], lr=0.01)
for _ in range(20):
    optimizer.zero_grad()
    (weight @ x).square().mean().backward()
    optimizer.step()
    assert tanh(weight.detach()).abs().max() <= 1
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="a process cannot be kept to one core")
def test_a_callback_behind_a_running_step_ends_on_one_core():
    subprocess.run([sys.executable, "-c", BEHIND_OTHER_WORK], cwd=Path(__file__).parents[2], check=True, timeout=120)
