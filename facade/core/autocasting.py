"""Named policies for the dtype that an operator's tensors take in an `autocast` region.

PyTorch has one set of rules for the CPU and another for CUDA. Every accelerator follows CUDA's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from facade.core.modes import mode
from facade.core.tensor import Tensor
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype
from facade.runtime.values import Spec, spec_of

Rule = Literal["lower", "float32", "widest"]

_ELIGIBLE = (dtypes.float16, dtypes.bfloat16, dtypes.float32)


class Autocast(NamedTuple):
    cpu: Rule | None = None
    cuda: Rule | None = None

    def converted(self, given: Sequence[dtype]) -> list[dtype]:
        """The dtypes that tensors of the given ones take in this thread's region."""
        region = mode.autocast
        if region is None or (rule := self.cpu if region.on_cpu else self.cuda) is None:
            return list(given)
        is_wide = rule == "float32" or (rule == "widest" and dtypes.float32 in given)
        target = dtypes.float32 if is_wide else region.dtype
        return [target if each in _ELIGIBLE else each for each in given]

    def specs(self, operands: Sequence[Spec | type]) -> list[Spec | type]:
        """An operator's operands, as its promotion is to see them."""
        new = iter(self.converted([each.dtype for each in operands if isinstance(each, Spec)]))
        return [spec_of(each.shape, next(new), each.device) if isinstance(each, Spec) else each for each in operands]

    def cast(self, *tensors: Tensor) -> Sequence[Tensor]:
        """For a composite, which has no operator to declare its policy."""
        if mode.autocast is None or not all(isinstance(each, Tensor) for each in tensors):
            return tensors
        new = self.converted([each.dtype for each in tensors])
        return [each.to(target) for each, target in zip(tensors, new, strict=True)]


LOWER: Autocast = Autocast("lower", "lower")
"""Products and convolutions, which are faster in half precision."""
FLOAT32: Autocast = Autocast("float32", "float32")
"""Losses and factorisations, which need the range or the digits."""
WIDEST: Autocast = Autocast("widest", "widest")
"""Operators whose tensors must match, so that a half-precision result may meet float32: `bilinear`."""
LOWER_ON_CUDA: Autocast = Autocast(cuda="lower")
FLOAT32_ON_CUDA: Autocast = Autocast(cuda="float32")
"""What would soon overflow float16, or lose its digits: `exp`, `sum`, `softmax`, `layer_norm`."""
WIDEST_ON_CUDA: Autocast = Autocast(cuda="widest")
FLOAT32_ON_CPU: Autocast = Autocast(cpu="float32")
WIDEST_ON_CPU: Autocast = Autocast(cpu="widest")


@contextmanager
def suspended() -> Iterator[None]:
    """Leave the region for a while."""
    region, mode.autocast = mode.autocast, None
    try:
        yield
    finally:
        mode.autocast = region
