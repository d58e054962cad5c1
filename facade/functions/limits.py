"""Questions about dtypes: their limits, and the type that two operands give."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.declare import TOP, composite, publish
from facade.core.kernels import Number
from facade.core.promotion import COMMON
from facade.core.tensor import Tensor
from facade.functions.creation import dtype_or_default
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype


class _Limits:
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and vars(self) == vars(other)

    def __repr__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if name != "bits"}
        fields = (f"{name}={value:{'' if isinstance(value, str) else 'g'}}" for name, value in shown.items())
        return f"{type(self).__name__}({', '.join(fields)})"


class finfo(_Limits):
    """The limits of a floating-point or complex dtype, by default the default one."""

    def __init__(self, type: Any = None) -> None:
        given = dtype_or_default(type)
        if not dtypes.is_inexact(given):
            raise TypeError(f"finfo needs a floating-point dtype; use iinfo for {given}")
        limits = jnp.finfo(given._numpy)
        self.bits = 8 * given.to_real().itemsize
        self.resolution = 10.0 ** -int(limits.precision)
        self.min = float(limits.min)
        self.max = float(limits.max)
        self.eps = float(limits.eps)
        self.smallest_normal = self.tiny = float(limits.tiny)
        self.dtype = given.to_real()._name


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: Any) -> None:
        given = dtypes.as_dtype(type)
        if given._kind != dtypes.INTEGER:
            raise TypeError(f"iinfo needs an integer dtype, not {given}; finfo describes floating-point ones")
        limits = np.iinfo(given._numpy)
        self.bits = limits.bits
        self.min = limits.min
        self.max = limits.max
        self.dtype = given._name


publish(finfo, "finfo", TOP)
publish(iinfo, "iinfo", TOP)


@composite(at=TOP)
def result_type(tensor: Tensor | Number, other: Tensor | Number) -> dtype:
    """The dtype that arithmetic on these two operands gives."""
    operands = [operand.item() if isinstance(operand, np.generic) else operand for operand in (tensor, other)]
    if not all(isinstance(operand, Tensor) or type(operand) in (bool, int, float, complex) for operand in operands):
        raise TypeError(f"result_type takes tensors and numbers, but got {type(tensor)} and {type(other)}")
    return COMMON.result_type([operand._spec if isinstance(operand, Tensor) else type(operand) for operand in operands])
