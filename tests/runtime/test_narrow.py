"""Convolutions with few channels keep the batch innermost, and give the same results."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax import lax

import facade
from facade.runtime import tiers
from facade.runtime.cpu import convolutions, sweeps
from tests.runtime.rewriting import assert_rewritten_alike, normal, rewritten_steps, steps_left, with_gradients


def convolve(x, filters, stride=1, padding=1):
    return lax.conv_general_dilated(x, filters, [stride] * 2, [(padding, padding)] * 2)


def twice(x, first, second):
    return jnp.tanh(convolve(jnp.tanh(convolve(x, first) / 4), second) / 8)


def has_batch_innermost(function, *arrays):
    images = (result for step in rewritten_steps(function, *arrays) for result in step.results)
    return any(len(image.shape) == 4 and image.shape[-1] == len(arrays[0]) for image in images)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.sampled(every=5)
def test_two_layers_and_their_gradients(seed):
    random = np.random.default_rng(seed)

    def pick(*choices, count=2):
        return [int(random.choice(choices)) for _ in range(count)]

    def layer(groups):
        return partial(
            lax.conv_general_dilated,
            window_strides=pick(1, 1, 1, 2),
            padding=list(zip(pick(0, 1, 2, 4, -1), pick(0, 1, 3), strict=True)),
            lhs_dilation=pick(1, 2) if seed % 7 == 6 else None,
            rhs_dilation=pick(1, 2) if seed % 4 == 3 else None,
            feature_group_count=groups,
        )

    groups = 2 if seed % 5 == 4 else 1
    (batch,), (inputs, between), (outputs,) = pick(8, 17, count=1), pick(1, 3, 6), pick(1, 4, 12, 16, 20, count=1)
    first, second = layer(1), layer(groups)
    banks = (groups * between, inputs, *pick(1, 2, 3, 4, 5)), (groups * outputs, between, *pick(1, 3, 4, 5))
    arrays = normal((batch, inputs, *pick(27, 28)), *banks, seed=seed)
    assert_rewritten_alike(with_gradients(lambda x, a, b: second(jnp.tanh(first(x, a) / 8), b)), *arrays)


@pytest.mark.parametrize(("inputs", "taps"), [(1, 5), (6, 5), (3, 3), (2, 4)])
@pytest.mark.parametrize("place", [(0, 0), (1, 14), (8, 7), (15, 15)], ids=str)
def test_a_nan_spreads_only_as_far_as_the_filters_reach(inputs, taps, place):
    x, filters = normal((24, inputs, 16, 16), (6, inputs, taps, taps))
    x[3, 0, *place] = np.nan
    function = with_gradients(partial(convolve, padding=0))
    assert has_batch_innermost(function, x, filters)
    assert_rewritten_alike(function, x, filters)


@pytest.mark.parametrize(
    ("batch", "outputs", "stride", "expected"),
    [(24, 6, 2, True), (17, 12, 1, True), (24, 12, 2, False), (24, 16, 1, False), (11, 6, 1, False)],
)
def test_the_batch_moves_only_where_that_pays(batch, outputs, stride, expected):
    arrays = normal((batch, 3, 20, 20), (outputs, 3, 3, 3))
    assert has_batch_innermost(partial(convolve, stride=stride), *arrays) == expected


def test_activations_between_layers_are_never_moved():
    arrays = normal((40, 3, 20, 20), (6, 3, 5, 5), (16, 6, 5, 5))
    moved = [step.operands[0] for step in steps_left("transpose", with_gradients(twice), *arrays)]
    assert {image.size for image in moved if 40 in image.shape} == {arrays[0].size, 40 * 16 * 16 * 16}
    assert not steps_left("conv_general_dilated", with_gradients(twice), *arrays)


def test_a_later_layer_with_too_many_patches_is_taken_in_parts(monkeypatch):
    monkeypatch.setattr(sweeps, "MAX_PATCH_ELEMENTS", 200_000)
    monkeypatch.setattr(convolutions, "_PART_ELEMENTS", 50_000)
    function, arrays = with_gradients(twice), normal((24, 1, 20, 20), (6, 1, 3, 3), (6, 6, 3, 3))
    assert has_batch_innermost(function, *arrays)
    assert_rewritten_alike(function, *arrays)
    # Each part is whole rows, and not a few elements of every row.
    parts = [step.results[0] for step in steps_left("dynamic_slice", function, *arrays)]
    assert parts and all(part.shape[-1] != 2 and 2 in part.shape for part in parts)


def test_a_broadcast_in_another_order_has_its_source_moved():
    """As when a wider layer's gradient comes back through a pool."""

    def spread(tiles, change):
        return [tiles.transpose(3, 0, 1, 2) * lax.broadcast_in_dim(change, (40, 12, 12, 4), (0, 1, 2))]

    arrays = normal((12, 12, 4, 40), (40, 12, 12))
    assert_rewritten_alike(spread, *arrays)
    assert [step.results[0].shape for step in steps_left("transpose", spread, *arrays)] == [
        (12, 12, 40),
        (40, 12, 12, 4),
    ]


def test_a_compiled_lenet_has_the_gradients_of_pytorch():
    arrays = normal((32, 3, 32, 32), (6, 3, 5, 5), (6,), (16, 6, 5, 5), (16,), (10, 400))

    def gradients(library):
        F = library.nn.functional
        x, *weights = leaves = [library.tensor(array / 4, requires_grad=True) for array in arrays]
        x = F.max_pool2d(F.conv2d(x, *weights[:2]).relu(), 2)
        x = F.avg_pool2d(F.conv2d(x, *weights[2:4]).tanh(), 2)
        F.cross_entropy(F.linear(x.flatten(1), weights[4]), library.arange(32) % 10).backward()
        return [leaf.grad.numpy() for leaf in leaves]

    with tiers.forced("fused"):
        for found, expected in zip(gradients(facade), gradients(torch), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())
