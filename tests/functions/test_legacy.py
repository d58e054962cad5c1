import pickle

import numpy as np
import pytest

import facade
from tests.oracle import agree, both_raise

NAMES = [f"{prefix}Tensor" for prefix in "Bool Byte Char Short Int Long Half BFloat16 Float Double".split()]


@pytest.mark.parametrize("name", NAMES)
def test_each_type_makes_recognises_and_names_its_tensors(name):
    def program(t):
        kind = getattr(t, name)
        made = kind([[1, 0]])
        matches = [isinstance(made, getattr(t, other)) for other in NAMES]
        return made, kind(2, 3).shape, kind().shape, made.type(), matches, repr(kind), str(kind.dtype), kind.is_cuda

    agree(program)


def test_data_is_converted():
    agree(lambda t: [t.FloatTensor(np.arange(3.0)), t.LongTensor([1.7]), t.LongTensor(range(3)), t.FloatTensor([])])


def test_type_converts_by_dtype_class_or_name():
    def program(t):
        x = t.arange(3)
        targets = (t.float64, t.FloatTensor, "torch.IntTensor", t.Tensor, t.ones(1).half().type())
        return [x.type(target) for target in targets], x.type(t.LongTensor) is x, t.typename(x), t.typename(1)

    agree(program)


def test_type_passes_gradients():
    def program(t):
        x = t.ones(2, requires_grad=True)
        (x.type(t.DoubleTensor) * 3).sum().backward()
        return x.grad

    agree(program)


def test_new_takes_sizes_or_data():
    agree(lambda t: [(x := t.arange(3)).new([1.5]), x.new(2, 3).zero_(), x.new(x.size()).fill_(1), x.new(), x.new(x)])


@pytest.mark.filterwarnings("ignore:torch.set_default_tensor_type")
def test_the_default_tensor_type_sets_the_default_dtype():
    def program(t):
        t.set_default_tensor_type(t.DoubleTensor)
        try:
            return t.ones(1), t.Tensor([1])
        finally:
            t.set_default_tensor_type("torch.FloatTensor")

    agree(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda t: t.LongTensor(t.ones(1)),
        lambda t: t.FloatTensor(1.5),
        lambda t: t.ones(1).type("torch.Nothing"),
        lambda t: t.set_default_tensor_type(t.LongTensor),
    ],
)
def test_misuse_raises(program):
    both_raise(program)


def test_types_can_be_pickled():
    assert pickle.loads(pickle.dumps(facade.FloatTensor)) is facade.FloatTensor
