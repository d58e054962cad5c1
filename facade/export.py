"""Saves a module as a StableHLO program with its weights, which runs without the module's source.

The file is a checkpoint, as `facade.save` writes, of a dict with these keys:

- `format`: "facade.export", and `version`: 1
- `program`: the bytes of a `jax.export.Exported`. It takes the weights and then the inputs,
  and gives the outputs and then a (holds, detail) pair for each check.
- `weights`: a list of tensors
- `inputs`: for each input, its dtype and its shape, with None for the batch size
- `outputs`: the result's nesting, with None in place of each tensor
- `checks`: for each check, the name of its exception and its message
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import jax
import jax.export
import numpy as np

from facade import serialization
from facade.core.dispatch import apply
from facade.core.kernels import Array, Raw
from facade.core.modes import no_grad
from facade.core.operators import Operator, parameters_of
from facade.core.tensor import Tensor, wrap
from facade.functions.joining import cat
from facade.runtime import checks, dtypes, xla
from facade.runtime.faults import around_faults
from facade.runtime.recording import read
from facade.runtime.rewrites import everywhere
from facade.runtime.traces import TraceError
from facade.runtime.values import Value, from_host, spec_of
from facade.tracing import trees
from facade.tracing.lifting import Lift, TapedTrace
from facade.tracing.vectorizing import vectorized

__all__ = ["ExportedProgram", "export", "load", "save"]

_FORMAT, _VERSION = "facade.export", 1
_PLATFORMS = ("cpu", "cuda", "tpu")


class ExportedProgram:
    """A module's forward pass with its weights. Call it as the module was called; it has no gradients."""

    def __init__(self, contents: dict[str, Any]) -> None:
        self._contents = contents
        exported = jax.export.deserialize(bytearray(read(contents["program"]._value())))

        def kernel(arrays: Sequence[Raw]) -> list[Array]:
            results, flags = exported.call(*arrays)
            for (error, message), (holds, detail) in zip(contents["checks"], flags, strict=True):
                checks.require(holds, getattr(builtins, error, RuntimeError), message, detail)
            return list(results)

        self._operator = Operator(
            "exported program", kernel, parameters_of(kernel), differentiable=False, built_in=False
        )

    def __call__(self, *inputs: Tensor) -> Any:
        expected = self._contents["inputs"]
        if len(inputs) != len(expected) or not all(isinstance(given, Tensor) for given in inputs):
            raise TypeError(f"the exported program takes {len(expected)} tensors")
        for number, (given, (dtype, shape)) in enumerate(zip(inputs, expected, strict=True)):
            sizes = [len(inputs[0]) if size is None and inputs[0].ndim else size for size in shape]
            if given.dtype is not dtype or list(given.shape) != sizes:
                wanted = ", ".join("batch" if size is None else str(size) for size in shape)
                raise RuntimeError(f"input {number} must be {dtype} of size [{wanted}], but is {given._spec}")
        operands = (*self._contents["weights"], *inputs)
        results = apply(self._operator, operands, (len(operands),))
        return trees.unflatten(trees.flatten(self._contents["outputs"])[1], results)

    def module(self) -> ExportedProgram:
        """The program itself. PyTorch's scripts call this to get something callable."""
        return self


def _plain(tree: Any) -> Any:
    """A result's nesting in built-in containers alone, so that loading needs none of the model's classes."""
    if isinstance(tree, Tensor):
        return None
    if isinstance(tree, dict):
        return {key: _plain(item) for key, item in tree.items()}
    if not isinstance(tree, (tuple, list)):
        raise TypeError(f"export: the result must be tensors in tuples, lists and dicts, not a {type(tree).__name__}")
    return (list if isinstance(tree, list) else tuple)(map(_plain, tree))


def _trace(mod: Callable[..., Any], args: Sequence[Tensor], single: bool) -> tuple[Lift, list[Value], Any]:
    trace = TapedTrace("export", replayed=False)
    specs = [spec_of((1, *x.shape[1:]) if single else x._spec.shape, x.dtype) for x in args]
    placeholders = [trace.placeholder(spec) for spec in specs]
    with trace.active(), no_grad():
        result = mod(*map(wrap, placeholders))
        nesting = _plain(result)
        lift = Lift(trace, trees.flatten(result)[0], ())
    if trace.draws:
        raise TraceError("export: the module draws random numbers; call eval() on it first")
    if single and any(spec.shape[:1] != (1,) for spec in lift.specs):
        raise ValueError("export: every output must have the batch as its first dimension; or pass dynamic_batch=False")
    return lift, placeholders, nesting


def _without_source_paths() -> AbstractContextManager[None]:
    """JAX would write the paths of the author's files into the program."""
    return xla.jax_setting("jax_traceback_in_locations_limit", 0)


def export(mod: Callable[..., Any], args: Sequence[Tensor], *, dynamic_batch: bool = True) -> ExportedProgram:
    """Trace `mod(*args)`, for tensors of those dtypes and sizes.

    With `dynamic_batch`, the first dimension of every input and output may have any size. The module must then
    treat each example on its own, which is checked on `args` with one more example added.
    """
    args = (args,) if isinstance(args, Tensor) else tuple(args)
    if not all(isinstance(x, Tensor) and (not dynamic_batch or (x.ndim and len(x))) for x in args):
        raise TypeError("export: args must be a tuple of Tensors, each with a batch unless dynamic_batch=False")
    lift, placeholders, nesting = _trace(mod, args, single=dynamic_batch)
    weights = [source for source in lift.sources if source not in placeholders]
    numbers: list[Any] = [
        np.array(number, dtype) for number, dtype in zip(lift.numbers, lift.piece.number_types(), strict=True)
    ]
    stated: list[checks.Check] = []

    def program(*arrays: Array) -> Any:
        given = dict(zip((*weights, *placeholders), arrays, strict=True))
        mapped = [source in placeholders for source in lift.sources]
        with checks.collecting() as found:
            if dynamic_batch:
                operands = [given[s][:, None] if s in placeholders else given[s] for s in lift.sources]
                results = [r[:, 0] for r in vectorized(lift.piece, arrays[-1].shape[0], mapped)(*operands, *numbers)]
            else:
                results = lift.piece(*(given[source] for source in lift.sources), *numbers)
        stated[:] = [check for check, _, _ in found]
        return [results[position] for position in lift.positions], [(holds, detail) for _, holds, detail in found]

    (batch,) = jax.export.symbolic_shape("batch")
    shapes = [[None, *x.shape[1:]] if dynamic_batch else list(x.shape) for x in args]
    inputs = [
        jax.ShapeDtypeStruct([batch if size is None else size for size in shape], x.dtype._numpy)
        for x, shape in zip(args, shapes, strict=True)
    ]
    with xla.tracing(), _without_source_paths():
        safe = everywhere(partial(around_faults, in_any_release=True), program)
        exported = jax.export.export(jax.jit(safe), platforms=_PLATFORMS)(
            *(w.spec.abstract() for w in weights), *inputs
        )
    result = ExportedProgram(
        {
            "format": _FORMAT,
            "version": _VERSION,
            "program": wrap(from_host(np.frombuffer(bytes(exported.serialize()), np.uint8))),
            "weights": [wrap(weight) for weight in weights],
            "inputs": [(x.dtype, shape) for x, shape in zip(args, shapes, strict=True)],
            "outputs": nesting,
            "checks": [(check.error.__name__, check.message) for check in stated],
        }
    )
    if dynamic_batch:
        _require_separate_examples(mod, result, args)
    return result


def _with_another_example(batch: Tensor) -> Tensor:
    """One example, or equal ones, would hide any mixing. The new one stays a valid index or probability."""
    first = batch[:1]
    other = first if batch.dtype is dtypes.bool else first / 2 + 0.25 if dtypes.is_inexact(batch.dtype) else first // 2
    return cat([batch, other])


@no_grad()
def _require_separate_examples(mod: Callable[..., Any], program: ExportedProgram, args: Sequence[Tensor]) -> None:
    probe = [*map(_with_another_example, args)]
    try:
        expected = mod(*(x.clone() for x in probe))
    except RuntimeError:  # The module takes only one batch size, so no other can be compared.
        probe, expected = list(args), mod(*(x.clone() for x in args))
    for ours, theirs in zip(trees.flatten(program(*probe))[0], trees.flatten(expected)[0], strict=True):
        tolerance = 5e-2 if ours.dtype.itemsize == 2 else 1e-3
        if ours.shape != theirs.shape or not ours.allclose(theirs, tolerance, tolerance, equal_nan=True):
            raise ValueError(
                "export: the module mixes the examples of a batch; call eval(), or pass dynamic_batch=False"
            )


def save(ep: ExportedProgram, f: Any) -> None:
    """Write an exported program to a path or a binary file."""
    if not isinstance(ep, ExportedProgram):
        raise TypeError(f"save takes what export(module, args) returns, not a {type(ep).__name__}")
    serialization.save(ep._contents, f)


def load(f: Any) -> ExportedProgram:
    """Read a program that `save` wrote. The file holds compiled code, so load only files that you trust."""
    contents = serialization.load(f)
    if not isinstance(contents, dict) or contents.get("format") != _FORMAT:
        raise ValueError("this file is a checkpoint, not an exported program; open it with facade.load")
    if contents["version"] > _VERSION:
        raise ValueError(f"this program has format version {contents['version']}, which needs a newer facade")
    return ExportedProgram(contents)
