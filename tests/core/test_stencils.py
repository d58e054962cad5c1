"""An operator that keeps coming at new sizes stops being traced, and gives what it would have given."""

import gc
import weakref
from unittest.mock import Mock

import jax
import numpy as np
import pytest
import torch

import facade
from facade.core import planning, stencils
from facade.core.operators import all_operators
from facade.runtime import tiers
from tests.oracle import agree, both_raise, sample

WARMING = range(20, 26)
# Odd and even, on both sides of the fixed sizes and of a threshold, equal to those, and too small to be open.
OTHERS = (26, 27, 5, 7, 8, 9, 12, 13, 41, 255, 256, 257, 2, 1)


@pytest.fixture(autouse=True)
def afresh():
    stencils.forget()
    planning._plans.clear()
    for operator in all_operators:
        operator.plans.clear()


@pytest.fixture
def traces(monkeypatch):
    monkeypatch.setattr(jax, "make_jaxpr", Mock(wraps=jax.make_jaxpr))
    return jax.make_jaxpr


def labels(lib, count, classes):
    return lib.tensor(np.random.default_rng(count).integers(classes, size=count))


# Each takes a matrix of 8 columns, `torch.nn.functional` and the library.
UNTRACED = {
    "arithmetic": lambda x, F, lib: (x - x.mean(0)) / (x.square().sum() + 1),
    "layers": lambda x, F, lib: F.gelu(F.layer_norm(F.linear(x, sample(lib, 12, 8)), (12,))),
    "loss": lambda x, F, lib: F.cross_entropy(x, labels(lib, len(x), 8), label_smoothing=0.1),
    "attention": lambda x, F, lib: F.scaled_dot_product_attention(*[x[None]] * 3, is_causal=True),
    "heads": lambda x, F, lib: F.multi_head_attention_forward(
        x, x, x, 8, 2, sample(lib, 24, 8) / 4, None, None, None, False, 0.0, sample(lib, 8, 8) / 4, None
    )[0],
    "two sizes": lambda x, F, lib: (x @ sample(lib, 8, 30 + len(x) ** 2 % 199)).softmax(1),
    "views": lambda x, F, lib: x.view(-1, 4).t().reshape(-1)[1:],
    "prefix": lambda x, F, lib: x + sample(lib, 300, 8)[: len(x)],
    "growing": lambda x, F, lib: lib.cat([x, x[-1:]]).cumsum(0),
    "padding": lambda x, F, lib: F.pad(x, (0, 0, 0, len(x) + 7)),
    "messages": lambda x, F, lib: x.index_add(0, labels(lib, 50, len(x)), x[labels(lib, 50, len(x))]),
    "bags": lambda x, F, lib: F.embedding_bag(labels(lib, 3 * len(x), len(x)), x, lib.tensor([0, 1])),
    "statistics": lambda x, F, lib: F.batch_norm(lib.cat([x, x + 1]), None, None, training=True),
}
# These look at the remainder of a size, or at whether two are equal.
TRACED = {
    "quantile": lambda x, F, lib: x.quantile(0.5, 0) + x.median(0).values,
    "fourier": lambda x, F, lib: lib.fft.irfft(lib.fft.rfft(x, dim=0) * 1j, len(x), dim=0),
    "pooling": lambda x, F, lib: F.max_pool1d(x.t()[None], 2, ceil_mode=True),
    "solve": lambda x, F, lib: lib.linalg.solve(sample(lib, 8, 8, 8) + 9 * lib.eye(8), x.t()),
}


def check(function, size):
    def program(lib):
        x = sample(lib, size, 8, requires_grad=True)
        y = function(x, lib.nn.functional, lib)
        return y, lib.autograd.grad(y, x, sample(lib, *y.shape, seed=1))

    agree(program, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", UNTRACED)
def test_new_sizes_are_no_longer_traced(name, traces):
    with tiers.forced("host"):
        for size in WARMING:
            check(UNTRACED[name], size)
        traces.reset_mock()
        check(UNTRACED[name], 29)
        check(UNTRACED[name], 31)
    assert not traces.called


@pytest.mark.parametrize("name", UNTRACED | TRACED)
@pytest.mark.sampled(every=3)
def test_results_are_right_at_sizes_of_every_kind(name):
    with tiers.forced("host"):
        for size in (*range(21, 31, 2), *OTHERS):
            check((UNTRACED | TRACED)[name], size)


def test_a_plan_from_a_stencil_runs_in_every_tier_and_under_transforms(tier):
    with tiers.forced("host"):
        for size in WARMING:
            check(UNTRACED["loss"], size)
    check(UNTRACED["loss"], 33)

    def loss(lib):
        return lambda x: UNTRACED["loss"](x, lib.nn.functional, lib)

    agree(lambda lib: lib.func.vmap(lib.func.grad(loss(lib)))(sample(lib, 2, 34, 8)))


@pytest.mark.parametrize(
    ("operation", "bad"),
    [
        (lambda lib, n: sample(lib, n).topk(10), 9),
        (lambda lib, n: sample(lib, 30).narrow(0, 0, n), 31),
        (lambda lib, n: sample(lib, n) + sample(lib, min(n, 30)), 31),
        (lambda lib, n: sample(lib, 2 * n if n < 30 else n).view(n if n < 30 else n // 2, 2), 61),
        (lambda lib, n: sample(lib, 2 * n if n < 30 else n).view(-1, 2), 61),
    ],
)
def test_bad_sizes_still_raise(operation, bad):
    for size in WARMING:
        operation(facade, size)
    both_raise(lambda lib: operation(lib, bad))


def test_a_failed_check_names_the_real_size():
    for size in WARMING:
        sample(facade, size)[facade.tensor([0, 1])].tolist()
    with pytest.raises(IndexError, match=r"index 40 .* size 37\b"):
        sample(facade, 37)[facade.tensor([0, 40])].tolist()


@pytest.mark.parametrize("name", ["layers", "attention", "fourier"])
def test_making_a_stencil_keeps_no_tensor_alive(name):
    def run(size):
        x = sample(facade, size, 8, requires_grad=True)
        (UNTRACED | TRACED)[name](x, facade.nn.functional, facade).sum().backward()
        return weakref.ref(x)

    gc.disable()
    try:
        with tiers.forced("host"):
            assert not any(run(size)() is not None for size in WARMING)
    finally:
        gc.enable()


def test_a_users_kernel_always_knows_its_sizes():
    signed = facade.wrap_jax(lambda x: x * (1 if x.shape[0] % 2 else -1))
    assert [signed(facade.ones(size))[0].item() for size in (11, 13, 15, 17, 19, 20)] == [1, 1, 1, 1, 1, -1]


def test_a_plan_keeps_the_default_dtype_that_it_was_recorded_with():
    def program(lib, size):
        return lib.isclose(lib.full((size,), 2**40), lib.full((size,), 2**40 + 1), rtol=0)

    for size in WARMING:
        program(facade, size)
    facade.sync()
    ours = program(facade, 33)
    facade.set_default_dtype(facade.float64)
    try:
        with tiers.forced("fused"):
            assert ours.tolist() == program(torch, 33).tolist()
    finally:
        facade.set_default_dtype(facade.float32)
