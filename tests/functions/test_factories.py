import array
import inspect

import numpy as np
import pytest
import torch

import facade
from tests.oracle import agree, both_raise

PROGRAMS = {
    "sizes": lambda t: [t.zeros(2, 3), t.ones((2,)), t.zeros(size=()), t.ones([np.int64(2)], dtype=int), t.eye(2, 3)],
    "fill kinds": lambda t: [t.full((2,), v) for v in (True, 2, 2.5, 1j, np.float64(2), t.tensor(3), t.tensor(0.5))],
    "imitation": lambda t: [
        (x := t.ones(2, dtype=t.int16)).new_zeros(1, 2),
        x.new_ones((2,), dtype=t.bool),
        x.new_full((2,), 2.7),
        x.new_tensor([1.5]),
        t.full_like(x, 3),
        t.zeros_like(input=x, memory_format=t.preserve_format, layout=t.strided),
    ],
    "out gives the dtype": lambda t: [t.ones(2, out=t.empty(0, dtype=t.int8)), t.arange(3, out=t.empty(3))],
    "arange": lambda t: [t.arange(0, 1, 0.1), t.arange(end=3), t.arange(5, 0, -2), t.arange(t.tensor(3)), t.arange(0)],
    "spaces": lambda t: [t.linspace(0, -5, 4, dtype=t.long), t.linspace(1, 2, 1), t.logspace(0, 3, 4, base=2)],
    "triangles": lambda t: [t.tril_indices(3, 4, 1), t.triu_indices(3, 3, -1, dtype=t.int32)],
    "buffers": lambda t: [
        t.frombuffer(bytearray(b"\1\0\2\0\3\0"), dtype=t.int16, offset=2),
        t.asarray(array.array("f", [1, 2])),
        t.asarray(np.arange(3), dtype=t.float64),
        t.asarray(x := t.ones(2)) is x,
        t.asarray(x, copy=True) is x,
        t.asarray(t.ones(2, requires_grad=True)).requires_grad,
    ],
    "strides": lambda t: [t.empty_strided((2, 3), (1, 2)).stride(), t.empty_permuted((2, 3, 4), (1, 2, 0)).stride()],
    "leaves": lambda t: [(x := t.eye(2, requires_grad=True)).is_leaf, x.requires_grad, t.ones_like(x).requires_grad],
    "result_type": lambda t: [
        str(t.result_type(a, b))
        for a in (t.ones(1, dtype=t.int8), t.ones(1).half(), t.tensor(1))
        for b in (True, 1, 1.5, t.tensor(1.0).double())
    ],
    "limits": lambda t: [
        *(repr(t.finfo(d)) for d in (t.float16, t.bfloat16, t.float32, t.float64, t.complex64, float)),
        *(repr(t.iinfo(d)) for d in (t.uint8, t.int64)),
        t.finfo().max == t.finfo(t.float32).max,
        t.finfo(t.complex64).bits,
    ],
}
REFUSED = {
    "negative size": lambda t: t.zeros(-1),
    "fill overflows an integer": lambda t: t.full((1,), 300, dtype=t.uint8),
    "fill overflows a float": lambda t: t.full((2,), 1e300),
    "out of another dtype": lambda t: t.zeros(1, dtype=t.int8, out=t.empty(1)),
    "imitating a list": lambda t: t.zeros_like([1]),
    "backward range": lambda t: t.arange(3, 0),
    "integer gradients": lambda t: t.arange(3, requires_grad=True),
    "finfo of an integer": lambda t: t.finfo(t.int32),
    "iinfo of a bool": lambda t: t.iinfo(t.bool),
    "integer window": lambda t: t.hann_window(3, dtype=t.int32),
    "sharing across dtypes": lambda t: t.asarray(t.ones(1), dtype=t.int8, copy=False),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_factories_agree_with_pytorch(name):
    agree(PROGRAMS[name])


@pytest.mark.parametrize("name", REFUSED)
def test_factories_refuse_what_pytorch_refuses(name):
    both_raise(REFUSED[name])


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
def test_windows_agree_with_pytorch(name):
    agree(lambda t: [getattr(t, f"{name}_window")(n, periodic) for n in (0, 1, 2, 7, 8) for periodic in (True, False)])


def test_arange_rounds_each_element_from_float64():
    assert facade.arange(0, 1, 0.1).tolist() == np.arange(0, 1, 0.1).astype(np.float32).tolist()


def test_a_pinned_tensor_is_a_copy():
    source = facade.zeros(2)
    source.pin_memory().add_(1)
    assert source.tolist() == [0, 0]


def test_signatures_show_the_shared_options():
    assert list(inspect.signature(facade.eye).parameters)[:5] == ["n", "m", "dtype", "layout", "device"]


def test_other_layouts_are_refused():
    with pytest.raises(TypeError, match="strided"):
        facade.zeros(2, layout=torch.sparse_coo)
