"""Element types, and PyTorch's rules for combining them."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np

BOOL, INTEGER, FLOATING, COMPLEX = range(4)

_by_numpy: dict[np.dtype[Any], dtype] = {}


class dtype:
    """The type of a tensor's elements, such as `facade.float32`."""

    __slots__ = ("_kind", "_name", "_numpy", "is_complex", "is_floating_point", "is_signed", "itemsize")

    def __init__(self, name: str, kind: int) -> None:
        self._name = name
        self._kind = kind
        self._numpy: np.dtype[Any] = jnp.dtype(name)
        self.itemsize = self._numpy.itemsize
        self.is_floating_point = kind == FLOATING
        self.is_complex = kind == COMPLEX
        self.is_signed = self._numpy.kind not in "bu"
        _by_numpy[self._numpy] = self

    def to_real(self) -> dtype:
        """The type of a complex number's parts. Any other type gives itself."""
        return {complex64: float32, complex128: float64}.get(self, self)

    def to_complex(self) -> dtype:
        """The narrowest complex type that holds this type's values."""
        return promote_types(self, complex64)

    def __repr__(self) -> str:
        # Scripts compare and parse this text, so it keeps PyTorch's prefix.
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


bool = dtype("bool", BOOL)
uint8 = dtype("uint8", INTEGER)
uint16 = dtype("uint16", INTEGER)
uint32 = dtype("uint32", INTEGER)
uint64 = dtype("uint64", INTEGER)
int8 = dtype("int8", INTEGER)
int16 = dtype("int16", INTEGER)
int32 = dtype("int32", INTEGER)
int64 = dtype("int64", INTEGER)
float16 = dtype("float16", FLOATING)
bfloat16 = dtype("bfloat16", FLOATING)
float32 = dtype("float32", FLOATING)
float64 = dtype("float64", FLOATING)
complex64 = dtype("complex64", COMPLEX)
complex128 = dtype("complex128", COMPLEX)

_default = float32


def get_default_dtype() -> dtype:
    """The type that Python floats become."""
    return _default


def store_default_dtype(new: dtype) -> None:
    global _default
    _default = new


def from_numpy(numpy_dtype: np.dtype[Any]) -> dtype:
    try:
        return _by_numpy[numpy_dtype]
    except KeyError:
        supported = ", ".join(d._name for d in _by_numpy.values())
        raise TypeError(f"can't convert an array of type {numpy_dtype}; the supported types are {supported}") from None


def of_python(kind: type) -> dtype:
    """The type that a Python bool, int, float or complex becomes."""
    return {builtins.bool: bool, int: int64, float: _default, complex: _default.to_complex()}[kind]


def as_dtype(given: object) -> dtype:
    """Check a `dtype=` argument, which may also be one of Python's number types."""
    if isinstance(given, dtype):
        return given
    for kind, found in ((builtins.bool, bool), (int, int64), (float, float64), (complex, complex128)):
        if given is kind:
            return found
    raise TypeError(f"dtype must be a facade dtype such as facade.float32, not {given!r}")


def is_inexact(d: dtype) -> builtins.bool:
    return d._kind >= FLOATING


def widen_half(d: dtype) -> dtype:
    """The type that arithmetic on `d` is done in."""
    return float32 if d is float16 or d is bfloat16 else d


@cache
def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The narrowest type that suits values of both types."""
    if type1 is type2:
        return type1
    low, high = sorted((type1, type2), key=lambda d: (d._kind, d.itemsize))
    if high.is_complex and low is float64:
        return complex128
    if low._kind != high._kind:
        return high
    if {low, high} & {uint16, uint32, uint64}:
        raise RuntimeError(f"{low} and {high} have no common type: convert one of them first")
    if low.itemsize == high.itemsize:
        return float32 if high.is_floating_point else int16
    return high


def can_cast(from_: dtype, to: dtype) -> builtins.bool:
    """Whether a result of type `from_` may be written into a tensor of type `to`."""
    return from_._kind <= to._kind


def common_type(tensors: Iterable[dtype], zero_dim: Iterable[dtype], numbers: Iterable[dtype]) -> dtype:
    """Promote three ranks of operands. A lower rank counts only if it is of a higher kind."""
    ranks = [reduce(promote_types, rank) for rank in map(list, (numbers, zero_dim, tensors)) if rank]
    result = ranks[0]
    for higher in ranks[1:]:
        if higher._kind >= result._kind:
            result = higher
        elif higher.is_floating_point:
            result = higher.to_complex()
    return result
