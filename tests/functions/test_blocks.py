"""Subscripts of large tensors take shortcuts, which must not show."""

import pytest

from facade.core.views import LARGE_VIEW
from tests.oracle import agree, both_raise, sample

SHAPE = (3, 6, 64, LARGE_VIEW // 64)

CHAINS = [
    "x[1][2]",
    "x[1, :, 5]",
    "x[1, 2:5, -1, 7:9]",
    "x[1:][1][2:4][1][3, 4]",
    "x[:, 1:][:, :, 2:][..., -1]",
    "x[2].narrow(1, -3, 2).select(0, -2)",
    "x[1][3:3]",
    "x[1][:, 70:]",
    "x[1][::2][1:]",
    "x[::2][1][2]",
    "x[1][:][:, :]",
    "x.transpose(1, 2)[1][2][3:]",
    "x.view(18, -1)[2:][3, 1:9]",
    "x[1].detach()[2, 3]",
    "x[0, 0, :1].expand(99, -1)[1:][2]",
]


@pytest.mark.parametrize("chain", CHAINS)
def test_nested_slices_have_pytorchs_layout_and_alias_their_base(chain):
    def program(lib):
        x = sample(lib, *SHAPE)
        part = eval(chain, {"x": x})
        first = part.clone()
        x.mul_(2)
        second = part.clone()
        part.add_(1)
        return first, second, x, part.stride(), part.storage_offset(), part.is_contiguous()

    agree(program)


@pytest.mark.parametrize("chain", CHAINS[:-2])
@pytest.mark.parametrize("base_first", [False, True])
def test_a_gradient_flows_through_a_write_into_nested_slices(chain, base_first):
    def program(lib):
        x, scale = sample(lib, *SHAPE, dtype="float64"), lib.tensor(2.0, dtype=lib.float64, requires_grad=True)
        part = eval(chain, {"x": x})
        if base_first:
            x[1].add_(scale)
            assert part.grad_fn is not None  # Until it is asked, PyTorch takes the view for a leaf.
        part.add_(scale * scale)
        (x.square().sum() + part.sin().sum()).backward()
        return scale.grad, part.requires_grad

    agree(program)


def test_a_nested_slice_may_become_a_leaf():
    def program(lib):
        part = sample(lib, *SHAPE)[1][2:4].requires_grad_()
        part[1][3].square().sum().backward()
        return part.grad

    agree(program)


def test_a_nested_element_of_an_index_table_serves_as_an_index():
    agree(lambda lib: lib.arange(9.0)[(lib.arange(4 * LARGE_VIEW) % 7).view(2, 2, -1).clone()[1][1][5]])


SUBSCRIPTS = [
    "i, 1:",
    "i, 2",
    "1:, i",
    "1, i, 2:",
    "1, :, i, 3",
    ":, 1:, i, i",
    "..., 1:, i",
    "1:, ..., i",
    "None, 1:, i, None, :-1",
    "1:, i[:, None], i, :-1",
    "1:, i, :, i",
    "1:, i, 2, i",
    "1:, i[0], i",
    "1:, [0, -1], ::2",
    "1:, i[:0]",
    "1:, True, i",
]


@pytest.mark.parametrize("subscript", SUBSCRIPTS)
def test_tensors_among_slices_read_and_write_as_in_pytorch(subscript):
    def program(lib):
        names = {"x": sample(lib, 8, *SHAPE[1:]), "i": lib.tensor([2, -1])}
        picked = eval(f"x[{subscript}]", names)
        exec(f"x[{subscript}] = new", names | {"new": sample(lib, *picked.shape, seed=1)})
        exec(f"x[{subscript}] += 1", names)
        picked.view(-1).add_(1)
        return picked, names["x"]

    agree(program)


def test_a_row_that_is_named_twice_keeps_the_rest_of_it_and_its_gradient():
    def program(lib):
        x, twice = sample(lib, 16, LARGE_VIEW), lib.tensor([2, 2, 5])
        x[twice, 1:] = 3.0
        new = lib.ones(3, LARGE_VIEW - 2, requires_grad=True)
        x[twice, 2:] = new
        x.sum().backward()
        return x, new.grad

    agree(program)


@pytest.mark.parametrize(
    "statement", ["x[i + 16, 1:]", "x[i, 1:] = x[:3, 1:]", "x[i.float(), 1:]", "x[i + 16, 1:] = 0"]
)
def test_bad_subscripts_are_still_refused(statement):
    both_raise(lambda lib: exec(f"y = {statement}", {"x": lib.zeros(16, LARGE_VIEW), "i": lib.tensor([0, 1])}))


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("is_a_tensor", [False, True])
def test_filling_a_few_slices_gives_pytorchs_gradients(dim, is_a_tensor):
    def program(lib):
        x, value = sample(lib, 64, 64, requires_grad=True), lib.tensor(2.0, requires_grad=True)
        filled = x.index_fill(dim, lib.tensor([3, 63, 3]), value if is_a_tensor else 2.0)
        (filled * sample(lib, 64, 64, seed=1)).sum().backward()
        return filled, x.grad, value.grad

    agree(program)
