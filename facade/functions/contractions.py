"""Sums of products over chosen dimensions: `einsum`, `tensordot` and `inner`."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax.numpy as jnp

from facade.core.autocasting import LOWER, LOWER_ON_CUDA, Autocast
from facade.core.declare import TOP, composite, op
from facade.core.kernels import Array, wrap_dim
from facade.core.promotion import COMMON, MATCHING
from facade.core.tensor import Tensor
from facade.functions.operands import is_inexact

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
# The dimensions under an ellipsis are labelled from here, where they cannot meet the user's letters.
_FIRST_SPARE_LABEL = ord("α")


class _Equation(NamedTuple):
    """Subscripts with one character for each label. An ellipsis is a single full stop."""

    terms: tuple[str, ...]
    output: str
    contracts: bool
    """Whether it sums over a label that two operands share."""


@lru_cache(maxsize=1024)
def _parse(equation: str) -> _Equation:
    left, arrow, output = equation.replace(" ", "").partition("->")
    for term in (*left.split(","), output):
        if not _TERM.fullmatch(term):
            raise RuntimeError(f"einsum: '{term}' in '{equation}' must be letters, with at most one ellipsis")
    terms, output = left.replace("...", ".").split(","), output.replace("...", ".")
    if not arrow:
        output = "." + "".join(sorted(label for label in _LETTERS if left.count(label) == 1))
    for label in output.replace(".", ""):
        if label not in left or output.count(label) > 1:
            raise RuntimeError(
                f"einsum: output subscript {label} must appear once, and in some operand, in '{equation}'"
            )
    sharers = Counter(label for term in terms for label in set(term))
    return _Equation(tuple(terms), output, any(count > 1 and label not in output for label, count in sharers.items()))


def _spelled_out(equation: _Equation, operands: Sequence[Array]) -> tuple[list[str], str]:
    """The terms and the output with a label for every dimension."""
    if len(operands) != len(equation.terms):
        raise RuntimeError(f"the equation has {len(equation.terms)} operands, but got {len(operands)}")
    unnamed = []
    for position, (term, operand) in enumerate(zip(equation.terms, operands, strict=True)):
        named = len(term.replace(".", ""))
        if named > operand.ndim or (named < operand.ndim and "." not in term):
            raise RuntimeError(f"operand {position} has {operand.ndim} dimensions, but {named} subscripts")
        unnamed.append(operand.ndim - named)
    spare = "".join(chr(_FIRST_SPARE_LABEL + i) for i in range(max(unnamed)))
    terms = [term.replace(".", spare[len(spare) - n :]) for term, n in zip(equation.terms, unnamed, strict=True)]
    return terms, equation.output.replace(".", spare)


def _require_consistent_sizes(terms: Sequence[str], operands: Sequence[Array]) -> None:
    """A label broadcasts between operands, but not inside one."""
    seen: dict[str, int] = {}
    for position, (term, operand) in enumerate(zip(terms, operands, strict=True)):
        for label, size in zip(term, operand.shape, strict=True):
            if size != operand.shape[term.index(label)] or (size != 1 and seen.setdefault(label, size) != size):
                name = f"subscript {label}" if label in _LETTERS else "a dimension under the ellipsis"
                raise RuntimeError(f"{name} has size {size} in operand {position}, which does not match its other uses")


def _evaluate(equation: str, operands: Sequence[Array]) -> Array:
    terms, output = _spelled_out(_parse(equation), operands)
    _require_consistent_sizes(terms, operands)
    if not is_inexact(operands[0]):
        # Summing a label of one operand alone is an ordinary `sum`, which widens integers.
        if any(sum(label in term for term in terms) == 1 for label in set("".join(terms)) - set(output)):
            operands = [operand.astype(jnp.int64) for operand in operands]
    return jnp.einsum(f"{','.join(terms)}->{output}", *operands, preferred_element_type=operands[0].dtype)


@op(promote=MATCHING, refuse="bool", autocast=LOWER, node="ViewBackward0")
def _einsum(equation: str, operands: Sequence[Array]) -> Array:
    return _evaluate(equation, operands)


@op(promote=COMMON, autocast=LOWER_ON_CUDA, node="MulBackward0")
def _einsum_elementwise(equation: str, operands: Sequence[Array]) -> Array:
    """With no matrix product in it, an equation promotes its operands as `mul` does."""
    return _evaluate(equation, operands)


def _term_of(sublist: Sequence[Any]) -> str:
    for label in sublist:
        if label is not Ellipsis and not (isinstance(label, int) and 0 <= label < len(_LETTERS)):
            raise ValueError(f"einsum: a sublist holds ints in [0, {len(_LETTERS)}) and Ellipsis, not {label!r}")
    return "".join("..." if label is Ellipsis else _LETTERS[label] for label in sublist)


@composite(at=TOP)
def einsum(*args: Any) -> Tensor:
    """Sum products as an equation in Einstein's notation says, such as `einsum("bij,bjk->bik", a, b)`.

    The operands may come as one list. `einsum(a, [0, 1], b, [1, 2], [0, 2])` names dimensions by number.
    """
    if len(args) < 2:
        raise ValueError("einsum: give an equation and its operands, or operands each followed by its sublist")
    if isinstance(args[0], Tensor):
        equation = ",".join(map(_term_of, args[1::2])) + (f"->{_term_of(args[-1])}" if len(args) % 2 else "")
        operands: Sequence[Tensor] = args[:-1:2]
    else:
        equation = args[0]
        operands = args[1] if len(args) == 2 and isinstance(args[1], (list, tuple)) else args[1:]
    return (_einsum if _parse(equation).contracts else _einsum_elementwise)(equation, operands)


def _paired_axes(dims: Any, a: Array, b: Array) -> tuple[list[int], list[int]]:
    if isinstance(dims, tuple) and len(dims) == 1:
        (dims,) = dims
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise RuntimeError(f"dims must be from 0 to {min(a.ndim, b.ndim)} for these tensors, but got {dims}")
        return list(range(a.ndim - dims, a.ndim)), list(range(dims))
    left, right = ([wrap_dim(dim, x.ndim) for dim in group] for x, group in zip((a, b), dims, strict=True))
    if not len(left) == len(right) == len(set(left)) == len(set(right)):
        raise RuntimeError(f"dims must be two equally long lists without repeats, but got {dims}")
    return left, right


@op(promote=MATCHING, refuse="bool", autocast=Autocast(cpu="lower", cuda="widest"), at=TOP, node="ViewBackward0")
def tensordot(a: Array, b: Array, dims: Any = 2) -> Array:
    """Contract the last `dims` dimensions of `a` with the first of `b`, or the pairs given as two lists."""
    left, right = _paired_axes(dims, a, b)
    for i, j in zip(left, right, strict=True):
        if a.shape[i] == 1:
            b = b.sum(j, b.dtype, keepdims=True)
        elif b.shape[j] == 1:
            a = a.sum(i, a.dtype, keepdims=True)
        elif a.shape[i] != b.shape[j]:
            raise RuntimeError(f"contracted dimensions {i} and {j} must match, but have {a.shape[i]} and {b.shape[j]}")
    return jnp.tensordot(a, b, (left, right))


@composite(out=True)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last dimension of each tensor. A 0-dim tensor just multiplies."""
    if input.ndim == 0 or other.ndim == 0:
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(f"inner: the last dimensions must match, got {list(input.shape)} and {list(other.shape)}")
    return tensordot(input, other, ((-1,), (-1,)))
