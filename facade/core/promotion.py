"""Named policies for the dtype that an operator computes in and returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from facade.runtime import dtypes
from facade.runtime.dtypes import dtype
from facade.runtime.values import Spec


@dataclass(frozen=True)
class Promotion:
    integers: Literal["keep", "float", "long", "refuse"] = "keep"
    """What happens when every operand is an integer or a bool."""
    must_match: bool = False
    """Whether tensors of different dtypes are an error."""
    widen_half: bool = True
    """Whether half-precision operands are computed in float32, and the result rounded once."""

    def result_type(self, operands: Sequence[Spec | type]) -> dtype:
        """Each operand is a tensor's spec or a Python number's type."""
        specs = [operand for operand in operands if isinstance(operand, Spec)]
        if self.must_match and specs:
            result = specs[0].dtype
            for spec in specs:
                if self.compute_type(spec.dtype) is not self.compute_type(result):
                    raise RuntimeError(f"expected tensors of the same dtype, but got {result} and {spec.dtype}")
        else:
            result = dtypes.common_type(
                (spec.dtype for spec in specs if spec.shape),
                (spec.dtype for spec in specs if not spec.shape),
                (dtypes.of_python(operand) for operand in operands if isinstance(operand, type)),
            )
        if dtypes.is_inexact(result):
            return result
        return {"float": dtypes.get_default_dtype(), "long": dtypes.int64}.get(self.integers, result)

    def compute_type(self, result: dtype) -> dtype:
        return dtypes.widen_half(result) if self.widen_half else result


COMMON = Promotion()
"""Arithmetic: `add`, `mul`."""
INT_TO_FLOAT = Promotion(integers="float")
"""Functions with real results: `exp`, `div`."""
INT_TO_LONG = Promotion(integers="long")
"""Accumulations: `sum`, `cumprod`."""
FLOATING = Promotion(integers="refuse")
"""Functions that PyTorch refuses for integers: `mean`, `softmax`."""
EXACT = Promotion(widen_half=False)
"""Operators that only compare or move elements: `eq`, `where`, `cat`."""
MATCHING = Promotion(must_match=True, widen_half=False)
"""Products and convolutions."""
MATCHING_FLOAT = Promotion(integers="refuse", must_match=True)
"""Normalisations, where half-precision input may meet float32 weights."""
