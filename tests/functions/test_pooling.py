import tracemalloc
from functools import partial

import numpy as np
import pytest

import facade
import facade.nn.functional as F
from tests.functions.functional_oracle import INF, NAN, agree_with_gradients, both_refuse
from tests.oracle import agree

TIES = np.random.default_rng(0).integers(0, 3, (2, 9, 10)).astype(float)
WITH_NAN = np.where(np.random.default_rng(1).random(TIES.shape) < 0.15, NAN, TIES)


@pytest.mark.parametrize("values", [TIES, WITH_NAN], ids=["ties", "nan"])
@pytest.mark.parametrize(
    "call",
    [
        lambda F, x: F.max_pool2d(x, 2),
        lambda F, x: F.max_pool2d(x, 2, ceil_mode=True, padding=1),
        lambda F, x: F.max_pool2d(x, 3, 2, 1, dilation=2),
        lambda F, x: F.max_pool2d(x, 3, 2, 1, dilation=2, ceil_mode=True, return_indices=True),
        lambda F, x: F.max_pool2d(x, (6, 7), 2, 3),
        lambda F, x: F.adaptive_max_pool2d(x, (4, None), return_indices=True),
    ],
)
def test_the_first_of_equals_and_the_last_nan_win(call, values):
    agree_with_gradients(call, values)


def test_padding_never_wins_an_index():
    agree_with_gradients(lambda F, x: F.max_pool1d(x, 3, 2, 1, return_indices=True), [[-INF] * 5])


def test_nan_survives_a_large_fused_pool():
    x = facade.ones(1, 128, 128)
    x[0, 5, 5] = NAN
    with facade.runtime.tiers.forced("fused"):
        assert [F.max_pool2d(x, size).isnan().sum().item() for size in (2, 128)] == [1, 1]


@pytest.mark.parametrize(("pool", "stride"), [(F.max_pool2d, 8), (F.avg_pool2d, 3)])
def test_the_program_does_not_grow_with_a_large_window(pool, stride):
    x = facade.ones(1, 64, 64, requires_grad=True)
    assert len({len(pool(x, size, stride).grad_fn._plan.call.jaxpr.eqns) for size in (10, 40)}) == 1


@pytest.mark.parametrize("pool", [F.max_pool1d, partial(F.max_pool1d, dilation=2), F.avg_pool1d])
def test_wide_windows_that_overlap_need_neither_a_long_program_nor_a_table(pool):
    x = facade.ones(1, 20_000, requires_grad=True)
    tracemalloc.start()
    try:
        steps = len(pool(x, 1000, 1).grad_fn._plan.call.jaxpr.eqns)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert steps < 150 and peak < 20_000 * 1000


def test_a_window_of_padding_alone_has_no_index():
    with pytest.raises(NotImplementedError, match="nothing but padding"):
        F.max_pool1d(facade.ones(1, 1), 2, 1, 1, 2, return_indices=True)


@pytest.mark.parametrize("dilation", [1, 3])
@pytest.mark.parametrize("seed", range(12))
def test_windows_that_mostly_overlap(seed, dilation):
    draw = np.random.default_rng(seed)
    stride = draw.integers(1, 4, 2)
    kernel = stride * 6 + draw.integers(0, 6, 2)
    sizes = [each.tolist() for each in (kernel, stride, draw.integers(0, kernel // 2 + 1))] + [dilation]
    chances = [[0.99, 0.005, 0.004, 0.001], [0.1, 0.85, 0.04, 0.01]][seed % 2]
    values = draw.choice([-INF, 0, 1, NAN], (2, *kernel * dilation + draw.integers(0, 12, 2)), p=chances)
    agree_with_gradients(lambda F, x: F.max_pool2d(x, *sizes, ceil_mode=seed % 3 == 0, return_indices=True), values)


@pytest.mark.parametrize(
    "call",
    [
        lambda F, x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda F, x: F.avg_pool2d(x, 4, None, 1, ceil_mode=True, count_include_pad=False),
        lambda F, x: F.avg_pool1d(x, 9, 2, 3),
        lambda F, x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda F, x: F.max_pool2d(x, (2, 3), (3, 1), 1, (4, 2)),
        lambda F, x: F.max_pool2d(x, 3, 10**6, 1),
        lambda F, x: F.adaptive_max_pool2d(x, (1, 5)),
        lambda F, x: F.adaptive_avg_pool2d(x, (4, 13)),
        lambda F, x: F.lp_pool2d(x.relu(), 3, 2, ceil_mode=True),
        lambda F, x: F.lp_pool1d(x, INF, 3),
        lambda F, x: F.max_unpool2d(*F.max_pool2d(x, 3, 2, return_indices=True), 3, 2, output_size=(9, 10)),
    ],
)
def test_values_and_gradients(call):
    agree_with_gradients(call, (2, 9, 10))


def test_a_half_precision_average_is_summed_in_float32():
    assert F.avg_pool1d(facade.ones(1, 1000, dtype=facade.bfloat16), 1000).item() == 1


def test_fractional_windows_differ_in_size_and_number_by_dimension():
    def program(lib):
        x, samples = lib.tensor(WITH_NAN[None]), lib.tensor([[[0.1, 0.9], [0.5, 0.3]]], dtype=lib.float64)
        return lib.nn.functional.fractional_max_pool2d(x, (3, 2), (2, 7), return_indices=True, _random_samples=samples)

    agree(program)


def test_fractional_windows_are_random_and_span_the_input():
    x = facade.arange(400.0).reshape(1, 1, 20, 20)
    draws = [F.fractional_max_pool2d(x, 2, output_ratio=0.4) for _ in range(4)]
    assert len({str(drawn.tolist()) for drawn in draws}) > 1
    assert all(drawn.shape == (1, 1, 8, 8) and drawn[0, 0, 0, 0] == 21 and drawn.max() == 399 for drawn in draws)


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.max_pool2d(lib.ones(1, 2, 2), 3),
        lambda F, lib: F.max_pool2d(lib.ones(1, 4, 4), 2, padding=2),
        lambda F, lib: F.max_pool2d(lib.ones(1, 4, 4), 2, stride=0),
        lambda F, lib: F.avg_pool2d(lib.ones(1, 1, 1, 4, 4), 2),
        lambda F, lib: F.max_unpool1d(lib.ones(1, 2), lib.tensor([[0, 4]]), 2),
        lambda F, lib: F.max_unpool1d(lib.ones(1, 2), lib.tensor([[0, 2]]), 2, output_size=[9]),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)
