"""Gathering, scattering and masks: range checks, repeated positions, ties and zeros."""

import pytest

import facade
from tests.oracle import agree, both_raise, sample

STRICT = [
    "x.gather(0, i)",
    "x.index_select(0, i)",
    "x.scatter(0, i, x)",
    "x.scatter(0, i, 1)",
    "x.scatter_add(0, i, x)",
    "x.scatter_reduce(0, i, x, 'mean')",
    "x.index_add(0, i, x[:1])",
    "x.index_copy(0, i, x[:1])",
    "x.index_reduce(0, i, x[:1], 'mean')",
]
WRAPPING = ["x[i]", "x.index_put((i,), x[:1])", "x.take(i)", "x.put(i, x[:1])", "x.index_fill(0, i, 1)"]


def run(code, lib, **names):
    return eval(code, {"lib": lib, **names})


@pytest.mark.parametrize("code", STRICT + WRAPPING)
def test_an_index_out_of_range_raises(code):
    for index in (3, -4, 2**32 + 1, *[-1] * (code in STRICT)):
        both_raise(lambda lib, index=index: run(code, lib, x=sample(lib, 3), i=lib.tensor([index])))


@pytest.mark.parametrize("code", ["x.gather(0, i)", "x.scatter_add(0, i, x)", "x[i]", "x[i[0]]"])
def test_an_index_out_of_range_raises_in_every_tier(code, tier):
    both_raise(lambda lib: run(code, lib, x=sample(lib, 3), i=lib.tensor([2]) + 1))


@pytest.mark.parametrize("code", ["x.take_along_dim(i, 0)", "lib.unravel_index(i, (3,))"])
def test_operators_that_wrap_in_pytorch_raise_here(code):
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        run(code, facade, x=sample(facade, 3), i=facade.tensor([3]))
        facade.sync()


@pytest.mark.parametrize(
    "code",
    [
        *WRAPPING[:1],
        "x.take_along_dim(i - 2, 0)",
        "x.gather(0, i.int())",
        "x.scatter(0, i, y)",
        "x.scatter(dim=0, index=i, value=2.5)",
        "x.index_put((i,), y)",
        "x.index_put((i,), y, accumulate=True)",
        "x.index_put((x > 0,), y[0], accumulate=True)",
        "x.index_copy(0, i, y)",
        "x.index_add(0, i.int(), y, alpha=-2)",
        "x.index_fill(0, i, y[0])",
        "x.put(i, y, accumulate=True)",
        "x.masked_scatter(x <= 0, y)",
        "x.masked_select(x[:, None] < 1)",
        *(
            f"x.scatter_reduce(0, i, y, {reduce!r}, include_self={include})"
            for reduce in ("sum", "prod", "mean", "amax", "amin")
            for include in (True, False)
        ),
    ],
)
def test_gradients_with_repeated_positions_ties_and_zeros(code):
    def program(lib):
        x = lib.tensor([2.0, 0, -1, 5], requires_grad=True)
        y = lib.tensor([2.0, 2, 0, 3, 0, 4], requires_grad=True)
        result = run(code, lib, x=x, y=y, i=lib.tensor([0, 0, 1, 2, 2, 2]))
        (result * sample(lib, *result.shape)).sum().backward()
        return result, x.grad, y.grad

    agree(program)


def test_a_scattered_product_has_the_true_second_derivative_at_zeros():
    x = facade.tensor([2.0, 0, 0], dtype=facade.float64, requires_grad=True)
    y = facade.tensor([3.0, 4, 0, 5], dtype=facade.float64, requires_grad=True)
    index = facade.tensor([0, 1, 2, 2])
    assert facade.autograd.gradgradcheck(lambda x, y: x.scatter_reduce(0, index, y, "prod"), (x, y))


@pytest.mark.parametrize(
    "code",
    [
        "x.gather(1, lib.tensor([[2]]))",
        "x.nonzero()",
        "x[0, 1].nonzero()",
        "x[0, 1].nonzero(as_tuple=True)",
        "x.nonzero_static(size=7, fill_value=9)",
        "x.nonzero_static(size=2)",
        "x.scatter(1, lib.tensor([[2], [0]]), 2.9)",
        "x.scatter(1, lib.tensor([[2, 2]]), 3, reduce='multiply')",
        "x.scatter_reduce(1, lib.tensor([[1, 1]]), -x * 5, 'mean')",
        "x.bool().scatter_add(1, lib.tensor([[0, 0]]), x.bool())",
        "lib.unravel_index(x, (2, 3))",
    ],
)
def test_integer_results_match_pytorch(code):
    agree(lambda lib: run(code, lib, x=lib.tensor([[0, 1, 2], [3, 0, 5]])))


@pytest.mark.parametrize(
    "code",
    [
        "x.gather(0, i.float())",
        "x.gather(0, i[None])",
        "x.scatter(0, i, x.double())",
        "x.scatter(0, i, x[:1])",
        "x.scatter(0, i, x[0])",
        "x.long().scatter(0, i, 1j)",
        "x.index_add(0, i, x)",
        "x.index_copy(0, i, x)",
        "x.index_select(0, i[None])",
        "x.index_select(0, [0])",
        "x.take(i.int())",
        "x.masked_select(i)",
        "x.masked_scatter(x == x, x[:2])",
    ],
)
def test_bad_arguments_raise_as_in_pytorch(code):
    both_raise(lambda lib: run(code, lib, x=sample(lib, 3), i=lib.tensor([0, 1])))


def test_half_precision_elements_that_meet_add_up_in_float32():
    def program(lib):
        total = lib.zeros(1, dtype=lib.bfloat16, requires_grad=True)
        index, ones = lib.zeros(1024, dtype=lib.int64), lib.ones(1024, dtype=lib.bfloat16)
        gradient = lib.autograd.grad(total.gather(0, index), total, ones)
        return gradient, total.scatter_add(0, index, ones), total.scatter_reduce(0, index, ones, "sum")

    agree(program)
