"""View operators: what they show, what they alias, and their strides."""

import pytest

import facade
from tests.oracle import agree, both_raise, sample

VIEWS = """
x.view(6, -1)
x.view(size=[4, 6])
x.ravel()
x.mT.ravel()
x.mT.reshape(-1)
x.mT.reshape(2, 2, 2, 3)
x[:, 1:].flatten(1)
x[:, :, 1:].flatten(1)
x.mT.unflatten(1, (2, -1))
x[:1, :, None].squeeze(0, 2)
x[:1].squeeze([0, 1])
x.movedim((0, -1), (1, 0))
x.moveaxis(0, 2)
x.swapaxes(axis0=0, axis1=2)
x.adjoint()
x[0].H
x.diagonal(1, 2, 1)
x.diagonal(-1, 1, 2)
x.diagonal(9)
x.unfold(2, 2, 2)
x.unfold(2, 1, 3)
x.unfold(1, 2, 1)[:, 1]
x[0, 0, 0].unfold(0, 1, 1)
x[0, :, :1].expand(2, 3, 5)[1, :, 3]
x.as_strided((2, 3), (1, 5), 2)
x[1].as_strided((2, 2), (4, 1))
x[1].mT.as_strided((3,), (2,), 13)
x.as_strided((2, 3), (3, 2))
x.split(split_size=3, dim=2)[1].clone()
x.unsafe_split(3, 2)[1].clone()
x.tensor_split([1, -1], 2)[1]
x.tensor_split(lib.tensor([1, 3]), dim=2)[2]
x.hsplit(indices=[2])[0]
x.narrow(-1, lib.tensor(-3), 2)
lib.atleast_3d(x[0, 1])
lib.atleast_2d([x[0, 1, 2], x])[0]
lib.broadcast_tensors(x[0, 0], x[:1, :1])[0]
lib.meshgrid(x[0, 0], x[0, 0, :1], indexing="xy")[0]
x.sum_to_size(3, 1)
lib.diagonal_copy(x)
x.narrow_copy(1, 1, 2)
lib.slice_copy(x, 2, 1, None, 2)
x.select_scatter(x[0] * 2, 0, 1)
"""


def evaluate(code, lib, x):
    return eval(code, {"lib": lib, "x": x})


def strides(tensor):
    """The strides that mean something."""
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1 and tensor.numel()]


@pytest.mark.parametrize("code", VIEWS.strip().splitlines())
def test_a_view_has_the_strides_aliasing_and_gradients_of_pytorch(code):
    def program(lib):
        leaf = sample(lib, 2, 3, 4, requires_grad=True)
        x = leaf * 1
        part = evaluate(code, lib, x)
        shared = part.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
        place = (strides(part), part.storage_offset()) if shared and part.numel() else None
        part.mul_(sample(lib, *part.shape, seed=1))
        x.add_(leaf)
        ((x * x).sum() + part.sum()).backward()
        return shared, place, part, x, leaf.grad

    agree(program)


@pytest.mark.parametrize(
    "code",
    [
        "x.view()",
        "x.view(5, -1)",
        "x.view(2.0, 12)",
        "x.mT.view(-1)",
        "x.mT.view(lib.float64)",
        "x[..., 1:3].view(lib.float64)",
        "x[0, 0, 0].view(lib.uint8)",
        "x.unflatten(1, (2, 2))",
        "x.unflatten(1, ())",
        "x.movedim((0, 0), (1, 2))",
        "x.movedim(3, 0)",
        "x.permute(0, 1, 1)",
        "x.H",
        "x[0, 0].mH",
        "x[0, 0].diagonal()",
        "x.unfold(0, 3, 1)",
        "x.as_strided((5, 5), (5, 1))",
        "x.as_strided((2,), (-1,))",
        "x.expand(3, 3, 4)",
        "x.expand(-1, 2, 3, 4)",
        "x[:1].expand(3, 3, 4).add_(1)",
        "x.sum_to_size(2, 4)",
        "x.split([1, 2])",
        "x.tensor_split(0)",
        "x.hsplit(2)",
        "x.requires_grad_().unsqueeze_(0)",
        "x.requires_grad_().resize_(4)",
        "x.set_(x.long())",
        "x.select_scatter(x[0, 0], 0, 0)",
        "lib.broadcast_shapes((2,), (3,))",
        "lib.broadcast_shapes((-2,), (1,))",
        "lib.atleast_1d(3)",
    ],
)
def test_bad_arguments_raise_as_in_pytorch(code):
    both_raise(lambda lib: evaluate(code, lib, sample(lib, 2, 3, 4)))


@pytest.mark.parametrize("dtype", ["int32", "uint8", "int64", "complex64", "float32"])
def test_a_view_as_another_dtype_shares_the_bits(dtype):
    def program(lib):
        x = lib.tensor([[1.0, float("inf"), -2, 0], [3, 4, 5, 6]])
        bits = x.view(getattr(lib, dtype))
        bits.diagonal().zero_()
        x[1, 3] = 7
        return bits, bits.stride(), x, x.requires_grad_().view(getattr(lib, dtype)).requires_grad

    agree(program)


def test_in_place_shape_operators_leave_aliases_linked():
    def program(lib):
        leaf = sample(lib, 2, 3, requires_grad=True)
        x = leaf * 1
        row = x[0]
        assert x.t_().unsqueeze_(0).swapaxes_(0, 2) is x
        x.mul_(x + 1)
        row.squeeze_().unsqueeze_(1).mul_(3)
        (x.sum() + (row * row).sum()).backward()
        return x, strides(x), x._base is None, row, leaf.grad

    agree(program)


def test_resize_keeps_the_data_in_storage_order():
    def program(lib):
        x = sample(lib, 2, 3)
        alias = x[1]
        x.t_().resize_(2, 2).add_(1)
        shrunk = x.clone()
        return shrunk, alias.clone(), x.resize_(8)[:6], lib.zeros(0).resize_as_(alias).shape

    agree(program)


def test_set_shares_data():
    def program(lib):
        x, y, z = sample(lib, 2, 3), lib.zeros(1), lib.zeros(1)
        y.set_(x[1]).mul_(2)
        z.set_(x.untyped_storage(), 1, (2, 2), (1, 2)).add_(1)
        return x, y, z, y.is_set_to(x[1]), y.is_set_to(x[0]), lib.ones(3).set_()

    agree(program)


def test_data_ptr_is_equal_for_aliases():
    def program(lib):
        x = sample(lib, 2, 3)
        before, copy = x.data_ptr(), x.clone()
        aliases = [x.add_(1), x.detach(), x.t(), x[1], x[x[:, 0].argmax() * 0 + 1, 1:]]
        return [alias.data_ptr() - before for alias in aliases], copy.data_ptr() == before, x.t().dim_order()

    agree(program)


def test_as_strided_scatter_has_the_true_gradient():
    x, src = (sample(facade, *shape, dtype="float64", requires_grad=True) for shape in [(2, 3), (2,)])
    assert facade.autograd.gradcheck(lambda x, src: x[1].as_strided_scatter(src, (2,), (2,)), (x, src))
    agree(lambda lib: sample(lib, 2, 3)[1].as_strided_scatter(sample(lib, 2), (2,), (2,)))


def test_strides_apply_to_the_conjugates_that_a_view_shows():
    agree(lambda lib: lib.tensor([1j, 2j, 3j]).conj().as_strided((2,), (2,)))


def test_the_offset_follows_an_index_in_a_tensor():
    agree(lambda lib: sample(lib, 3, 4)[lib.tensor(1) + 1][1:].storage_offset())


def test_a_write_to_overlapping_windows_is_refused():
    with pytest.raises(RuntimeError, match="same element"):
        facade.zeros(5).unfold(0, 2, 1).add_(1)


def test_reshaping_a_row_chosen_by_a_tensor_reads_nothing():
    x = sample(facade, 3, 4)
    before = facade.stats().cuts
    x[x[:, 0].argmax()].view(2, 2).t().reshape(-1)
    assert facade.stats().cuts == before


def test_positions_and_reshaping_in_place_do_not_recompile():
    state, buffer = sample(facade, 8, 4), facade.zeros(4)

    def step(i):
        state.unsqueeze_(0)[0, i].add_(state[0, :, i % 4].roll(i).as_strided((4,), (1,), i % 3))
        buffer.resize_(2, 2).resize_(4).add_(state.squeeze_(0)[i : i + 1, 1])
        facade.sync()

    with facade.runtime.tiers.forced("fused"):
        for i in range(3):
            step(i)
        before = facade.stats().compiles
        for i in range(3, 8):
            step(i)
    assert facade.stats().compiles == before
