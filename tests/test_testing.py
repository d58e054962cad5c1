import numpy as np
import pytest
import torch

import facade
import facade.testing

NAN, INF = float("nan"), float("inf")
CASES = {
    "within float32's tolerance": lambda t: (t.tensor([1.0]), t.tensor([1.000005]), {}),
    "beyond float32's tolerance": lambda t: (t.tensor([1.0]), t.tensor([1.0001]), {}),
    "within bfloat16's tolerance": lambda t: (t.tensor([1.0]).bfloat16(), t.tensor([1.01]).bfloat16(), {}),
    "given tolerances": lambda t: (t.tensor([1.0]), t.tensor([1.1]), {"rtol": 0, "atol": 0.2}),
    "one tolerance": lambda t: (1.0, 1.0, {"rtol": 0.1}),
    "large integers": lambda t: (t.tensor([2**60]), t.tensor([2**60 + 1]), {}),
    "bools": lambda t: (t.tensor([True]), t.tensor([False]), {}),
    "complex": lambda t: (t.tensor([1j]), t.tensor([1.1j]), {}),
    "nan": lambda t: (t.tensor(NAN), t.tensor(NAN), {}),
    "equal nan": lambda t: (t.tensor([NAN, INF]), t.tensor([NAN, INF]), {"equal_nan": True}),
    "dtypes": lambda t: (t.ones(1), t.ones(1).double(), {}),
    "unchecked dtypes": lambda t: (t.ones(1), t.ones(1).long(), {"check_dtype": False}),
    "shapes": lambda t: (t.ones(1), t.ones(2), {}),
    "strides": lambda t: (t.ones(2, 2), t.ones(2, 2).t(), {"check_stride": True}),
    "gradients": lambda t: (t.ones(1, requires_grad=True), t.ones(1), {}),
    "containers": lambda t: ({"a": [1, None, t.ones(1)]}, {"a": (1, None, t.ones(1))}, {}),
    "keys": lambda t: ({"a": 1}, {"b": 1}, {}),
    "lengths": lambda t: ([1], [1, 1], {}),
    "arrays": lambda t: (np.ones(2), np.ones(2), {}),
    "numbers": lambda t: (1.0, 1.0 + 1e-6, {}),
    "int and float": lambda t: (1, 1.0, {}),
    "tensor and number": lambda t: (t.tensor(1.0), 1.0, {}),
    "tensor and array": lambda t: (t.ones(1).double(), np.ones(1), {}),
    "text": lambda t: ("a", "a", {}),
}


def verdict(lib, name):
    actual, expected, options = CASES[name](lib)
    try:
        return lib.testing.assert_close(actual, expected, **options)
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("name", CASES)
def test_assert_close_decides_as_pytorch_does(name):
    assert verdict(facade, name) == verdict(torch, name)


def test_a_failure_says_where_and_by_how_much():
    with pytest.raises(AssertionError, match=r"(?s)^mine: .*1 / 2.*difference: 2.0 at index \(1,\).*item \['w'\]"):
        facade.testing.assert_close({"w": facade.ones(2)}, {"w": facade.tensor([1.0, 3])}, msg="mine: {}".format)


def test_assert_allclose_is_looser():
    with pytest.warns(FutureWarning):
        facade.testing.assert_allclose(facade.tensor([1.0, NAN]), [1.00005, NAN])
        with pytest.raises(AssertionError):
            facade.testing.assert_allclose(facade.ones(1), [1.001])


def test_make_tensor_honours_its_options():
    make = facade.testing.make_tensor
    assert set(make(500, dtype=facade.uint8, device="cpu", exclude_zero=True).tolist()) == set(range(1, 10))
    assert set(make(50, dtype=facade.bool, device="cpu").tolist()) == {False, True}
    made = make(3, 4, dtype=facade.float32, device="cpu", low=2, high=3, noncontiguous=True, requires_grad=True)
    assert made.shape == (3, 4) and made.is_leaf and made.requires_grad and not made.is_contiguous()
    assert np.all(np.floor(made.detach().numpy()) == 2)
