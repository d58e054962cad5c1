"""Pointwise functions of arrays that fill a processor's vectors. The operator database's samples are too small."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

from facade.runtime import tiers
from tests.oracle import agree
from tests.parity import harness, translate
from tests.parity.rules import is_left_out

# The first is left to XLA, and the second is rewritten.
SIZES = [4001, 40_001]
TOLERANCES = {"float16": 4e-3, "float32": 1e-4, "float64": 1e-6, "complex64": 1e-4}

ARC_TANGENTS = {
    "atan": lambda lib, x: x.atan(),
    "atan2 by ones": lambda lib, x: lib.atan2(x, lib.ones_like(x)),
    "a complex logarithm": lambda lib, x: lib.complex(lib.ones_like(x.double()), x.double()).log().imag,
}
POINTWISE = [
    name
    for name, entry in harness.ENTRIES.items()
    if isinstance(entry, UnaryUfuncInfo | BinaryUfuncInfo) and not is_left_out(name) and translate.exists(entry)
]


def assert_agrees(function, array):
    tolerance = TOLERANCES[array.dtype.name]
    with tiers.forced("fused"):
        agree(lambda lib: function(lib, lib.tensor(array)), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ARC_TANGENTS)
def test_arc_tangents(name, dtype, size):
    assert_agrees(ARC_TANGENTS[name], np.linspace(-9, 9, size, dtype=dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_waves_of_huge_angles(name, dtype):
    assert_agrees(lambda lib, x: getattr(x, name)(), np.geomspace(1, 1e30, SIZES[0], dtype=dtype))


@pytest.mark.sweep
@pytest.mark.parametrize("name", POINTWISE)
def test_every_pointwise_function(name):
    entry = harness.ENTRIES[name]
    dtypes = [dtype for dtype in ("float32", "float64", "complex64") if getattr(torch, dtype) in entry.dtypes]
    if not dtypes:
        pytest.skip("it takes only integers or truth values")

    def function(sample, lib, x):
        _, args, kwargs = translate.convert(translate.Sample(None, sample.args, sample.kwargs), lib)
        others = [x.flip(0)] if isinstance(entry, BinaryUfuncInfo) else args
        return translate.operator_of(entry, lib)(x, *others, **kwargs)

    for dtype in dtypes:
        real, imag = np.random.default_rng(0).uniform(0.1, 3, (2, SIZES[0]))
        sample = next(iter(entry.sample_inputs("cpu", getattr(torch, dtype))))
        assert_agrees(partial(function, sample), (real + 1j * imag if dtype == "complex64" else real).astype(dtype))
