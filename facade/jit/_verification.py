"""Compares a replay with a fresh run of the function that it came from."""

from __future__ import annotations

import numpy as np

from facade.core.engine import run_backward
from facade.core.nodes import Edge
from facade.core.tensor import Tensor
from facade.functions.factories import tensor
from facade.runtime import dtypes
from facade.runtime.recording import read
from facade.runtime.values import Value
from facade.tracing.replays import Outputs

_TOLERANCES = {dtypes.float16: 1e-2, dtypes.bfloat16: 5e-2, dtypes.float32: 1e-4, dtypes.float64: 1e-9}


def _compare(what: str, replayed: Value, original: Value) -> None:
    if (replayed.spec.shape, replayed.spec.dtype) != (original.spec.shape, original.spec.dtype):
        raise RuntimeError(f"verify: {what} is {replayed.spec} when replayed, but {original.spec} in the original")
    got, expected = read(replayed), read(original)
    if tolerance := _TOLERANCES.get(original.spec.dtype.to_real()):
        got, expected = got.astype(np.complex128), expected.astype(np.complex128)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        agree = np.isclose(got, expected, tolerance, tolerance * scale + tolerance**2, equal_nan=True)
    else:
        agree = got == expected
    if not np.all(agree):
        raise RuntimeError(
            f"verify: {what} differs from the original's in {np.size(agree) - np.count_nonzero(agree)} of "
            f"{np.size(agree)} elements; does the function depend on Python state that has changed since it was traced?"
        )


def _gradients(outputs: Outputs) -> dict[Edge, Tensor]:
    """The gradients of the inputs, for fixed random gradients of the outputs. No `.grad` changes."""
    random = np.random.default_rng(0)
    roots = [
        (edge, tensor(random.standard_normal(value.spec.shape), dtype=value.spec.dtype))
        for value, edge in zip(*outputs, strict=True)
        if edge is not None
    ]
    inputs = [edge for edge in roots[0][0][0]._edges if edge is not None] if roots else []
    return run_backward(roots, True, False, targets=inputs, stop_at_targets=True)


def verify(replayed: Outputs, original: Outputs, result_count: int) -> None:
    """Raise RuntimeError unless results, updated tensors and gradients all agree."""
    if len(replayed[0]) != len(original[0]):
        raise RuntimeError("verify: the original no longer returns or changes as many tensors as its trace does")
    for number, pair in enumerate(zip(replayed[0], original[0], strict=True)):
        _compare(f"output {number}" if number < result_count else "a tensor that the function updates", *pair)
    got, expected = _gradients(replayed), _gradients(original)
    if got.keys() != expected.keys():
        raise RuntimeError("verify: the original has gradients for other inputs than its trace has")
    for edge, grad in expected.items():
        _compare("a gradient", got[edge]._value(), grad._value())
