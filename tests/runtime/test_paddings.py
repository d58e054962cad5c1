"""Convolutions that XLA gets wrong, or cannot compile, unless their input is padded in advance.

These must run on XLA itself, since NumPy has none of its faults.
"""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from jax import lax

import facade
import facade.export
from facade.runtime import tiers, xla
from facade.runtime.paddings import padded_in_advance
from facade.runtime.rewrites import everywhere, meets
from tests.runtime.rewriting import compiled, normal, result_of, with_gradients

CASES = {
    "a phase of the input's gradient": (
        "conv2d",
        (30, 7, 20, 21),
        (16, 7, 4, 6),
        {"stride": (2, 3), "padding": (2, 4)},
    ),
    "a phase of the result": (
        "conv_transpose1d",
        (40, 16, 8),
        (16, 16, 6),
        {"stride": 3, "padding": 4, "output_padding": 2},
    ),
    "the filters' gradient": (
        "conv_transpose1d",
        (8, 3, 9),
        (3, 2, 2),
        {"dilation": 3, "padding": 4, "output_padding": 2},
    ),
    "an exchange in the gradient": ("conv2d", (2, 2, 6, 1), (3, 2, 2, 3), {"stride": (2, 1), "padding": 1}),
    "an exchange in the result": ("conv_transpose2d", (2, 3, 4, 2), (3, 2, 2, 5), {"stride": (2, 1), "padding": 1}),
}


def operator_and_arrays(library, case):
    name, *shapes, options = CASES[case]
    return partial(getattr(library.nn.functional, name), **options), normal(*shapes)


def result_and_gradients(library, operator, arrays):
    leaves = [library.tensor(array, requires_grad=True) for array in arrays]
    result = operator(*leaves)
    result.square().sum().backward()
    return [tensor.detach().cpu().numpy() for tensor in (result, *(leaf.grad for leaf in leaves))]


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5 * np.abs(b).max())


@pytest.mark.parametrize("case", CASES)
def test_compiled_convolutions_give_pytorchs_numbers(case):
    with tiers.forced("fused"):
        found = result_and_gradients(facade, *operator_and_arrays(facade, case))
    assert_close(found, result_and_gradients(torch, *operator_and_arrays(torch, case)))


@pytest.mark.parametrize("case", [*CASES][2:])
@pytest.mark.parametrize("x64", [False, True])
def test_so_do_those_that_jax_compiles(case, x64):
    operator, arrays = operator_and_arrays(facade, case)
    pure = facade.as_jax(operator)
    with jax.enable_x64(x64):
        found = jax.jit(pure)(*arrays), *jax.jit(jax.grad(lambda *a: (pure(*a) ** 2).sum(), (0, 1)))(*arrays)
    assert_close(found, result_and_gradients(torch, *operator_and_arrays(torch, case)))


def test_an_exported_one_takes_any_batch():
    operator, (x, weight) = operator_and_arrays(facade, "an exchange in the result")
    filters, (larger,) = facade.tensor(weight), normal((5, *x.shape[1:]))
    program = facade.export.export(lambda x: operator(x, filters), (facade.tensor(x),))
    expected = operator_and_arrays(torch, "an exchange in the result")[0](torch.tensor(larger), torch.tensor(weight))
    assert_close([program.module()(facade.tensor(larger)).numpy()], [expected.numpy()])


def test_one_inside_a_loop_is_reached():
    def shifted(x, filters):
        return [lax.fori_loop(0, 2, lambda _, x: lax.conv_general_dilated(x, filters, [1], [(-1, 1)]), x)]

    arrays = normal((2, 8, 9), (8, 8, 1))
    with xla.tracing():
        before, after = (jax.make_jaxpr(f)(*arrays).jaxpr for f in (shifted, everywhere(padded_in_advance, shifted)))
        assert meets(padded_in_advance, before) and not meets(padded_in_advance, after)
        assert_close(compiled(shifted, *arrays)(*arrays), result_of(shifted, arrays))


@pytest.mark.parametrize(("taps", "stride", "padding"), [(3, 1, 1), (3, 2, 1), (4, 2, 1), (7, 2, 3), (1, 2, 0)])
def test_the_usual_convolutions_are_left_alone(taps, stride, padding):
    convolve = partial(lax.conv_general_dilated, window_strides=[stride] * 2, padding=[(padding, padding)] * 2)
    traced = jax.make_jaxpr(with_gradients(convolve))(*normal((2, 8, 16, 17), (8, 8, taps, taps)))
    assert not meets(padded_in_advance, traced.jaxpr)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(6))
def test_random_convolutions_on_xla(seed):
    random = np.random.default_rng(seed)
    layers, arrays = [], []
    while len(layers) < 30:
        rank = random.choice([1, 2, 2, 3])
        space, window, strides, spacing, before, after = (
            random.choice(choices, rank).tolist()
            for choices in ([1, 2, 3, 8], [1, 2, 2, 3, 6], [1, 1, 2, 3], [1, 1, 2, 3], [-2, -1, 0, 0, 3], [-1, 0, 1, 2])
        )
        spaced = (np.array(space) - 1) * spacing + 1
        if all(spaced + before + after >= window) and all(spaced + np.minimum(before, 0) + np.minimum(after, 0) > 0):
            padding = [*zip(before, after, strict=True)]
            layers.append(
                partial(lax.conv_general_dilated, window_strides=strides, padding=padding, lhs_dilation=spacing)
            )
            arrays += normal((3, 8, *space), (8, 8, *window), seed=len(layers))

    def all_of_them(*arrays):
        return [layer(*arrays[2 * number : 2 * number + 2]) for number, layer in enumerate(layers)]

    with xla.tracing():
        untuned = jax.jit(everywhere(padded_in_advance, all_of_them))
        for program in (untuned, compiled(all_of_them, *arrays)):
            assert_close(program(*arrays), result_of(all_of_them, arrays))
