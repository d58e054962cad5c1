from math import inf, nan

import numpy as np
import pytest

import facade
from tests.oracle import agree


@pytest.mark.parametrize("largest", [True, False])
def test_topk_ranks_nan_of_either_sign_highest(largest):
    values = np.array([1, -nan, inf, -inf, nan, 0], "float32")
    agree(lambda lib: lib.tensor(values).topk(5, largest=largest).values)


def test_reversed_order_is_right_at_the_ends_of_an_integer_range():
    def program(lib):
        unsigned, signed = lib.tensor([0, 255, 7], dtype=lib.uint8), lib.tensor([-128, 127, 0], dtype=lib.int8)
        return unsigned.topk(2, largest=False), signed.topk(2, largest=False), unsigned.sort(descending=True)

    agree(program)


@pytest.mark.parametrize("descending", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sort_keeps_the_order_of_equal_elements(dtype, descending):
    values = np.array([0.0, nan, -0.0, 1.0, -inf, -nan, 0.0, -2.0, inf, 1.0, -1.0], dtype)
    agree(lambda lib: lib.tensor(values).sort(descending=descending, stable=True))


def test_searchsorted_in_a_long_sequence():
    agree(lambda lib: lib.searchsorted(lib.arange(1000), lib.tensor([-1.0, 0.0, 499.5, 999.0, 2000.0])))


def test_the_median_is_the_lower_middle_element():
    assert facade.tensor([4.0, 1, 3, 2]).median().item() == 2


@pytest.mark.parametrize("right", [True, False])
def test_searchsorted_puts_nan_past_the_end(right):
    boundaries, values = [-inf, 0.0, 1.0, 1.0, inf], [nan, inf, -inf, 1.0, -0.0, 0.5]
    agree(lambda lib: lib.searchsorted(lib.tensor(boundaries), lib.tensor(values), right=right))


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_ranks_in_long_rows_of_64_bits(dtype):
    draw = np.random.default_rng(0)
    values = (draw.integers(-2, 3, (4, 9000)) * 2**50 + draw.permutation(36000).reshape(4, -1)).astype(dtype)

    def program(lib):
        x = lib.tensor(values)
        return x.median(1), x.kthvalue(1), x.kthvalue(7000), x.median(), x.double().quantile(0.3, 1)

    agree(program, rtol=1e-15, atol=0)
