import copy
import inspect
import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import facade
from facade.core import conversion
from tests.oracle import agree, both_raise, sample

ELEMENTS = st.sampled_from([0, 1, -3, 0.5, 1e-5, 123.456, -2e4, 3e9, float("nan"), float("inf")])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    arrays.arrays(np.float64, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=14), elements=ELEMENTS),
    st.sampled_from(["float32", "float64", "bool", "int32", "complex64"]),
    st.booleans(),
)
def test_repr_is_pytorchs(array, dtype, requires_grad):
    array = (np.nan_to_num(array, posinf=9).clip(-1e6, 1e6) if dtype == "int32" else array).astype(dtype)
    agree(lambda lib: repr(lib.tensor(array, requires_grad=requires_grad and array.dtype.kind in "fc")))


def test_repr_summarises_and_names_the_node():
    agree(lambda lib: repr(sample(lib, 7, 30, 20, requires_grad=True) * 2))
    agree(lambda lib: repr(lib.nn.Parameter(lib.ones(2))) + str(lib.ones(2, 3).shape) + f"{lib.tensor(2.5):.2f}")


def test_variable_is_tensor():
    assert facade.Variable is facade.Tensor is facade.autograd.Variable
    x = facade.Variable(facade.ones(2), requires_grad=True)
    assert x.is_leaf and x.requires_grad
    with pytest.warns(UserWarning, match="no_grad"):
        facade.Variable(x, volatile=True)


def test_the_legacy_constructor_takes_data_or_sizes():
    agree(lambda lib: (lib.Tensor([1, 2]), lib.Tensor(), lib.Tensor(2, 3).shape, lib.Tensor(lib.Size([4])).shape))


def test_assigning_data_leaves_old_views_behind():
    x = facade.tensor([1.0, 2])
    v = x[:1]
    x.data = facade.tensor([7.0, 8])
    assert (v.tolist(), x.tolist()) == ([1], [7, 8])


def test_a_view_still_aliases_after_a_read(tier):
    x = facade.zeros(2, 2)
    v = x[0]
    x.sum().item()
    v += 1
    assert x.tolist() == [[1, 1], [0, 0]]


def test_a_write_does_not_reach_earlier_results(tier):
    x = facade.tensor([1.0, 2])
    y = x + 10
    x[0] = 9
    assert y.tolist() == [11, 12]


def test_a_write_through_an_unbound_view_has_the_true_gradient():
    leaf = facade.ones(2, 2, requires_grad=True)
    x = leaf.clone()
    x.unbind()[0].view(2).mul_(3)
    x.sum().backward()
    assert leaf.grad.tolist() == [[3, 3], [1, 1]]


def test_a_later_write_cannot_spoil_a_gradient():
    x = facade.tensor([2.0], requires_grad=True)
    y = x.clone()
    z = y * y
    y.add_(10)
    z.backward()
    assert x.grad.item() == 4


def test_leaves_that_require_grad_refuse_writes():
    both_raise(lambda lib: lib.ones(2, requires_grad=True).add_(1))
    both_raise(lambda lib: lib.ones(2, requires_grad=True)[0].add_(1))


def test_factories_honour_requires_grad():
    x = facade.full((2,), 3.0, requires_grad=True)
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_labels_out_of_range_raise_and_the_ignored_one_does_not(tier):
    cross_entropy = facade.nn.functional.cross_entropy
    with pytest.raises(IndexError):
        cross_entropy(facade.zeros(1, 3), facade.tensor([-1])).item()
    assert cross_entropy(facade.zeros(2, 200), facade.tensor([-100, 3])).item() == pytest.approx(5.2983, abs=1e-4)


def test_gradients_at_kinks_are_pytorchs(tier):
    x, logit = facade.zeros(2, requires_grad=True), facade.zeros(1, requires_grad=True)
    (x.norm() + x.abs().sum() + x.relu().sum()).backward()
    facade.nn.functional.binary_cross_entropy_with_logits(logit, facade.ones(1)).backward()
    assert (x.grad.tolist(), logit.grad.item()) == ([0, 0], -0.5)


def test_division_by_a_number_is_exact(tier):
    assert (facade.tensor([41.0, 82]) / 41).floor().tolist() == [1, 2]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_class_and_attributes_but_not_data(clone):
    original = facade.nn.Parameter(facade.tensor([1.0, 2.0], dtype=facade.float64))
    original.note = "kept"
    twin = clone(original)
    original.data.zero_()
    assert (type(twin), twin.tolist(), twin.dtype, twin.requires_grad) == (type(original), [1, 2], facade.double, True)
    assert twin.note == "kept"


@pytest.mark.parametrize("threads_start", [True, False])
@pytest.mark.parametrize("form", [np.asarray, np.transpose, np.ma.asarray, lambda array: array.astype(">f4")])
def test_a_large_array_is_copied_whole_by_several_threads(form, threads_start, monkeypatch):
    monkeypatch.setattr(conversion, "_CORES", 8)
    if not threads_start:
        monkeypatch.setattr(conversion.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    array = form(np.arange(1201 * 1499, dtype=np.float32).reshape(1201, 1499))
    tensor, expected = facade.from_numpy(array), np.array(array)
    array[...] = 0
    np.testing.assert_array_equal(tensor.numpy(), expected)


def test_tensors_work_with_python_and_numpy():
    def program(lib):
        x = lib.arange(4.0)
        return [len(x), list(x), 2 in x, "abc"[lib.tensor(1)], np.asarray(x).tolist(), np.float32(2) * x, x == None]  # noqa: E711

    agree(program)


def test_one_declaration_gives_every_form():
    x, out = facade.zeros(2), facade.empty(0)
    assert facade.exp(x, out=out) is out and x.exp_() is x
    assert out.tolist() == x.tolist() == [1, 1] and x.sum(axis=0, keepdims=True).shape == (1,)
    assert list(inspect.signature(facade.sum).parameters) == ["input", "dim", "keepdim", "dtype", "out"]
    assert (
        facade.ones(1, requires_grad=True).exp().grad_fn.name() == torch.ones(1).requires_grad_().exp().grad_fn.name()
    )
