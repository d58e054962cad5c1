"""The turns of a Python loop share their machine code, and a backward pass reuses what its forward pass worked out."""

import re

import jax
import numpy as np
import pytest
import torch
from jax import lax

import facade
import facade.nn.functional as F
from facade.runtime import disk_cache, tiers
from tests.counting import compiles
from tests.runtime.rewriting import assert_rewritten_alike, normal, steps_left, with_gradients


@pytest.fixture
def programs(monkeypatch):
    """Gets the text of each program that is compiled, after XLA's passes."""
    texts = []

    def noting(lower, target, early_key):
        executable = lower().compile()
        texts.append(re.sub(r", metadata=\{[^}]*\}", "", executable.as_text()))
        return executable

    monkeypatch.setattr(disk_cache, "compiled", noting)
    return texts


def distinct_instructions(text):
    """How many there are in its loops, if equal loops count once."""

    def nameless(body):
        names = {}
        return re.sub(r"%[\w.\-]+", lambda name: str(names.setdefault(name[0], len(names))), body)

    bodies = re.findall(r"^%(?:fused|wrapped)\S+ \(.*?\{\n(.*?)^\}", text, re.M | re.S)
    return sum(body.count("\n") for body in {nameless(re.sub(r"to_apply=\S+", "", body)) for body in bodies})


def cells(lib, x, weight):
    cell, state = lib.nn.LSTMCell(4, 4), None
    cell.load_state_dict({name: lib.linspace(-1, 1, w.numel()).view_as(w) for name, w in cell.state_dict().items()})
    for now in (x * weight).unbind(1):
        state = cell(now, state)
    return state[0]


def springs(lib, x, weight):
    position, speed = x[:, 0], x[:, 1]
    for _ in range(x.size(1)):
        speed = speed - 0.1 * (weight * position + 0.2 * speed)
        position = position + 0.1 * speed
    return position


def returns(lib, x, weight):
    values, total, found = x * weight, 0, []
    for turn in reversed(range(x.size(1))):
        total = values[:, turn].tanh() + 0.9 * total
        found.append(total)
    return lib.stack(found).square()


def scalars(lib, x, weight):
    total, found = weight[0], []
    for number in x[0, :, 0].unbind():
        total = number + total * weight[1]
        found.append(total * total)
    return sum(found)


@pytest.mark.parametrize(("loop", "growth"), [(cells, 1.4), (scalars, 1.4), (springs, 2), (returns, 2)])
@pytest.mark.sampled(every=4)
def test_twice_the_turns_of_a_loop_bring_less_than_twice_the_code(loop, growth, programs):
    def gradient(lib, turns):
        x, weight = (lib.tensor(array / 2) for array in normal((2, turns, 4), (4,)))
        loop(lib, x, weight.requires_grad_()).sum().backward()
        return weight.grad.numpy()

    sizes = []
    for turns in (40, 80):
        with tiers.forced("fused"):
            np.testing.assert_allclose(gradient(facade, turns), gradient(torch, turns), rtol=1e-3, atol=1e-5)
        sizes.append(distinct_instructions(max(programs, key=len)))
    assert sizes[1] < growth * sizes[0]


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(("way", "width"), [("slice", 1), ("slice", 3), ("split", 1), ("split", 3), ("unstack", 1)])
def test_many_slices_of_one_shape_take_their_offsets_as_operands(axis, way, width):
    def weighed(x):
        x = x.transpose(2, 0, 1)
        if way == "unstack":
            parts = jax.numpy.unstack(x, axis=axis)
        elif way == "split":
            parts = lax.split(x, [width] * 8 + [0, 26 - 8 * width], axis)[:8]
        else:
            parts = [lax.slice_in_dim(x, start, start + width, axis=axis) for start in range(0, 24, 3)]
        return sum(number * part for number, part in enumerate(parts, 1))

    arrays = normal((26, 26, 26))
    assert_rewritten_alike(with_gradients(weighed), *arrays)
    assert len(steps_left("dynamic_slice", lambda x: [weighed(x)], *arrays)) >= 8


def test_the_overlapping_slices_of_a_window_keep_their_offsets():
    assert not steps_left("dynamic_slice", lambda x: [sum(x[i : i + 30] for i in range(9))], *normal((40, 200)))


def test_slices_with_a_stride_keep_it():
    assert_rewritten_alike(lambda x: [x[start : start + 4 : 2] for start in range(0, 36, 4)], *normal((40, 200)))


@pytest.mark.parametrize("rows", [4, 256])
def test_a_dropouts_mask_is_drawn_once_by_a_loop_that_all_layers_share(rows, programs):
    x = facade.ones(rows, 32, requires_grad=True)
    with tiers.forced("fused"):
        y = x
        for _ in range(30):
            y = F.dropout(y + y, 0.01)
        y.sum().backward()
        np.testing.assert_allclose(x.grad.numpy(), y.detach().numpy(), rtol=1e-5)
    text = max(programs, key=len)
    ciphers = [body for body in re.findall(r"^%fused.*?^\}", text, re.M | re.S) if body.count(" xor(") >= 20]
    assert len(ciphers) == 30
    assert distinct_instructions("\n".join(ciphers)) < 300


@pytest.mark.parametrize("options", [{"scale": 0.3}, {"dropout_p": 0.1}])
def test_attention_is_not_repeated_for_its_gradient(options, programs):
    q, k, v = (facade.tensor(array, requires_grad=True) for array in normal(*[(2, 2, 32, 32)] * 3))
    with tiers.forced("fused"):
        F.scaled_dot_product_attention(q, k, v, **options).square().sum().backward()
        facade.sync()
    assert max(programs, key=len).count(" dot(") == 6


def test_a_backward_call_keeps_its_own_numbers_when_it_only_looked_like_anothers():
    (array,) = normal((5, 3))

    def step(lib, earlier, later):
        x = lib.tensor(array, requires_grad=True)
        y = lib.nn.functional.softplus(x, earlier)
        y.detach().numpy()
        other = lib.nn.functional.softplus(x, later)
        y.backward(lib.ones_like(y))
        return x.grad.numpy(), other.detach().numpy()

    counts = []
    with tiers.forced("fused"):
        for betas in [(2.0, 2.0), (3.0, 3.0), (2.0, 0.5), (4.0, 4.0), (0.5, 3.0)]:
            found = []
            counts.append(compiles(lambda: found.extend(step(facade, *betas))))  # noqa: B023
            jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), tuple(found), step(torch, *betas))
    assert counts[1:] == [0, 1, 0, 0]
