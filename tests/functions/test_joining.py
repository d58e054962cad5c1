"""Joining and rearranging, in the forms that PyTorch's operator database leaves out."""

import pytest

import facade
from facade.functions import joining, parts, slicing
from tests.oracle import agree, both_raise, sample

CALLS = """
lib.cat([lib.zeros(0), x, x.long()], axis=1)
lib.row_stack([x[0], x[1].double()])
lib.column_stack([x[:, 0], x])
lib.block_diag(x, x[0], x[0, 0], x[:0])
lib.block_diag() + x.sum()
lib.cartesian_prod(x[0], x[:, 0])
lib.combinations(x[0], 2, with_replacement=True)
lib.combinations(x[0], 4)
x.tile(2)
x.repeat(repeats=(2, 1, 0))
x.repeat_interleave(2, axis=1)
x.repeat_interleave(lib.tensor([0, 2, 1]), dim=-1)
x.repeat_interleave(lib.tensor([0, 2, 0]), dim=1, output_size=2)
x.repeat_interleave(lib.tensor(2))
x[0, 0].repeat_interleave(3)
x[0][lib.repeat_interleave(lib.tensor([1, 0, 2]))]
x.flip(0, 1)
x.flip(dims=[])
reversed(x)
x.roll(-7)
x.roll((1, 5, 1), (0, 1, 1))
x.rot90(-1)
x.diag(-1)
x.diagflat(2)
x.trace()
x.t().trace()
x.repeat(4, 1).fill_diagonal_(5, wrap=True)
x.repeat(4, 1).fill_diagonal_(5)
x.t().expand(3, 3, 2)[:2, :2].clone().fill_diagonal_(5)
"""


@pytest.mark.parametrize("code", CALLS.strip().splitlines())
def test_values_and_gradients_match_pytorch(code):
    def program(lib):
        x = sample(lib, 2, 3, requires_grad=True)
        result = eval(code, {"lib": lib, "x": x})
        (result * sample(lib, *result.shape, seed=1)).sum().backward()
        return result, x.grad

    agree(program)


@pytest.mark.parametrize(
    "code",
    [
        "lib.cat([x, x.t()])",
        "lib.cat([x, 1])",
        "lib.stack([x, x[0]])",
        "lib.hstack([])",
        "lib.vstack(x)",
        "lib.meshgrid(x[0], x[0].long(), indexing='ij')",
        "lib.cartesian_prod(x, x)",
        "x.repeat(2)",
        "x.repeat_interleave(-1)",
        "x.repeat_interleave(lib.tensor([1, -1]), 0)",
        "x.repeat_interleave(lib.tensor([1, 2]), 1)",
        "x.repeat_interleave(lib.tensor([1, 2]), 0, output_size=4)",
        "x.repeat_interleave(lib.tensor([1.0, 2]), 0)",
        "x.flip(0, -2)",
        "x.roll((1, 1), 0)",
        "x.roll(1, 2)",
        "x[None].trace()",
        "x[None].fill_diagonal_(1)",
    ],
)
def test_bad_arguments_raise_as_in_pytorch(code):
    both_raise(lambda lib: eval(code, {"lib": lib, "x": sample(lib, 2, 3)}))


def test_the_gradient_of_a_repetition_is_summed_in_float32():
    x = facade.ones(1, dtype=facade.bfloat16, requires_grad=True)
    x.repeat(3000).backward(facade.full((3000,), 0.1, dtype=facade.bfloat16))
    assert x.grad.item() == 300


LONG_LISTS = [
    "lib.stack(x.unbind()[::-1], -1)",
    "lib.stack([*x.T.T][::2], 1)",
    "lib.cat(x.split([0, 1, 2] * 10)[::-1])",
    "lib.cat([*x.T.split(1, -1)[1:], lib.ones(0)], -1)",
    "lib.cat([lib.ones(0)] * 5 + [*x.chunk(15)], 1)",
    "lib.block_diag(*x.split([1, 2, 0] * 10), *x[0], x[1])",
    "lib.stack([x[0].half(), lib.tensor([2049, 1]), *x[:3].long(), x[1]])",
    "lib.cat([x[0].half(), lib.tensor([2049]), *x[:3].long(), x[1]])",
]


@pytest.fixture
def small_groups(monkeypatch):
    for module in (joining, parts, slicing):
        monkeypatch.setattr(module, "MAX_PARTS", 3)


@pytest.mark.parametrize("code", LONG_LISTS)
def test_long_lists_match_pytorch_in_groups(code, small_groups):
    def program(lib):
        x = sample(lib, 30, 2, requires_grad=True)
        result = eval(code)
        return result, lib.autograd.grad((result * sample(lib, *result.shape, seed=1)).sum(), x)

    agree(program)


@pytest.mark.parametrize("join", ["cat", "stack"])
@pytest.mark.parametrize("odd", [(3, 3), (), (2, 2, 1)])
def test_a_misfit_in_a_later_group_raises(join, odd, small_groups):
    both_raise(lambda lib: getattr(lib, join)([lib.ones(2, 2)] * 6 + [lib.ones(odd)]))


def test_a_piece_from_a_later_group_is_a_view(small_groups):
    def program(lib):
        x = lib.zeros(20)
        x.split(2)[8].add_(1)
        return x

    agree(program)
