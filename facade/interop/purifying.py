"""A facade function as a pure JAX function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from facade.core.modes import inference_mode
from facade.core.nodes import Edge
from facade.core.tensor import Tensor
from facade.func._modules import functional_call
from facade.functions.sharing import shared_array
from facade.interop.guarding import as_plain_array, guarded
from facade.interop.transposing import push_forward, zeros_like
from facade.modules.module import Module
from facade.runtime import checks, dtypes, rewrites, xla
from facade.runtime.faults import around_faults
from facade.runtime.routines import Piece
from facade.runtime.traces import TraceError
from facade.runtime.values import Value, spec_of
from facade.tracing.lifting import Key, Lift, TapedTrace


class _Inputs(NamedTuple):
    """All that JAX may be tracing when a lift is evaluated."""

    arrays: list[Array]
    """One for each placeholder."""
    keys: dict[Key, Array]
    sound: Array | None
    """For a derivative, whether the checks of the function itself hold. None if it has no checks."""


def _lowerable_without_x64(equation: Any) -> Callable[..., Any] | None:
    """JAX cannot then lower the `argmax` of 64-bit numbers either, so that looks for the extreme in a mask."""
    extreme: Any = {"argmax": jnp.max, "argmin": jnp.min}.get(equation.primitive.name)
    if extreme is None or equation.invars[0].aval.dtype.itemsize < 8:
        return rewrites.with_narrow_indices(equation)
    (axis,), index_dtype = equation.params["axes"], equation.params["index_dtype"]
    return lambda x: lax.argmax((x == extreme(x, axis, keepdims=True)) | (x != x), axis, jnp.int32).astype(index_dtype)


@functools.lru_cache(maxsize=256)
def _jitted(piece: Piece, kept: tuple[int, ...], x64: bool) -> Callable[..., Any]:
    count, piece = len(piece.outputs), piece._replace(outputs=(*piece.outputs, *kept))

    def function(arrays: Sequence[Array], numbers: Sequence[Array], sound: Array | None) -> Any:
        typed = [array.astype(spec.dtype._numpy) for array, spec in zip(arrays, piece.inputs, strict=True)]
        with checks.collecting() as found:
            results = piece(*typed, *(n.astype(t) for n, t in zip(numbers, piece.number_types(), strict=True)))
        outputs, sound = guarded(results[:count], found, sound, x64)
        return outputs, results[count:], sound

    def rewrite(equation: Any) -> Callable[..., Any] | None:
        return around_faults(equation) or (None if x64 else _lowerable_without_x64(equation))

    return jax.jit(rewrites.replayed(rewrite, function))


@dataclass(frozen=True, eq=False)
class _Pure:
    """A lift as a JAX function, with a derivative that is the lift of its backward pass, to any order."""

    lift: Lift
    placeholders: list[Value]
    entrances: list[Edge | None]
    """The edge of each placeholder that is on the tape."""
    x64: bool

    def __call__(self, inputs: _Inputs) -> list[Array]:
        function = jax.custom_jvp(lambda inputs: self._run(inputs))

        def jvp(primals: tuple[_Inputs], tangents: tuple[_Inputs]) -> Any:
            results, kept, sound = function(*primals)
            saved = primals[0]._replace(arrays=[*primals[0].arrays, *kept], sound=sound)
            pushed = self._push_forward(saved, results, tangents[0].arrays)
            return (results, kept, sound), (pushed, *jax.tree.map(_no_tangent, (kept, sound)))

        function.defjvp(jvp, symbolic_zeros=True)
        return list(function(inputs)[0])

    def _run(self, inputs: _Inputs) -> tuple[list[Array], list[Array], Array | None]:
        """The outputs, what the lift keeps for its derivative, and whether the checks hold."""
        lift, known = self.lift, dict(zip(self.placeholders, inputs.arrays, strict=True))
        operands = [known[source] if source in known else shared_array(source) for source in lift.sources]
        with xla.tracing():
            typed = zip(lift.numbers_with(inputs.keys), lift.piece.number_types(), strict=True)
            numbers = [number if isinstance(number, Array) else np.array(number, dtype) for number, dtype in typed]
            run = _jitted(lift.piece, tuple(lift.kept.values()), self.x64)
            results, kept, sound = run(operands, numbers, inputs.sound)
        return [results[position] for position in lift.positions], kept, sound

    def _push_forward(self, inputs: _Inputs, results: list[Array], tangents: list[Any]) -> list[Any]:
        varied = [n for n, edge in enumerate(self.entrances) if edge and not isinstance(tangents[n], SymbolicZero)]
        taped = [n for n, edge in enumerate(self.lift.output_edges) if edge and varied]

        def pull_back(inputs: _Inputs, cotangents: list[Array | None]) -> list[Array]:
            found = self._pull_back(inputs, {n: c for n, c in zip(taped, cotangents, strict=True) if c is not None})
            return [found[e] if (e := self.entrances[n]) in found else zeros_like(inputs.arrays[n]) for n in varied]

        pushed = push_forward(pull_back, inputs, [results[n] for n in taped], [tangents[n] for n in varied])
        return [pushed[taped.index(n)] if n in taped else _no_tangent(result) for n, result in enumerate(results)]

    def _pull_back(self, inputs: _Inputs, cotangents: dict[int, Array]) -> dict[Any, Array]:
        """From the cotangents of outputs, by number, to those of the tape's exits, by edge."""
        seeded = tuple(number in cotangents or None for number in range(len(self.lift.specs)))
        lift, seeds, reached = self.lift.derivative(seeded, True)
        placeholders = [*self.placeholders, *self.lift.kept, *(seed._value() for seed in seeds)]
        entrances = [*self.entrances, *[None] * len(self.lift.kept), *(seed._edge for seed in seeds)]
        derivative = _Pure(lift, placeholders, entrances, self.x64)
        # For complex numbers, the tape's gradient is the conjugate of JAX's.
        grads = derivative(inputs._replace(arrays=[*inputs.arrays, *(c.conj() for c in cotangents.values())]))
        return {self.lift.exits[number]: grad.conj() for number, grad in zip(reached, grads, strict=True)}


def _no_tangent(array: Array) -> SymbolicZero:
    return SymbolicZero(jax.typeof(array).to_tangent_aval())


def _call_purely(fn: Callable[..., Any], args: Any, kwargs: Any, rng: Array | None) -> Any:
    leaves, tree = jax.tree.flatten((args, kwargs))
    trace = TapedTrace("as_jax", replayed=False)
    arrays: dict[Value, Array] = {}
    entrances: list[Edge | None] = []
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, (Array, np.ndarray)):
            array = as_plain_array(leaf)
            # Without 64-bit types, int32 is JAX's plain integer, as int64 is PyTorch's.
            plain_integer = array.dtype == jnp.int32 and not jax.enable_x64.value
            spec = spec_of(array.shape, dtypes.int64 if plain_integer else dtypes.from_numpy(array.dtype))
            stand_in = leaves[position] = trace.stand_in(spec, spec.differentiable)
            arrays[stand_in._value()] = array
            entrances.append(stand_in._edge)

    with trace.active(), inference_mode(False):
        args, kwargs = jax.tree.unflatten(tree, leaves)
        outputs, output_tree = jax.tree.flatten(fn(*args, **kwargs))
        lift = Lift(trace, [output for output in outputs if isinstance(output, Tensor)], ())
    trace.give_back_draws()
    keys: dict[Key, Array] = {}
    if trace.draws:
        if rng is None:
            raise TraceError(
                "the function draws random numbers, so its pure form needs a key: pass rng=jax.random.key(0)"
            )
        keys = dict(zip(trace.draws, jax.random.bits(rng, (len(trace.draws), 2), jnp.uint32), strict=True))
    pure = _Pure(lift, list(arrays), entrances, jax.enable_x64.value)
    results = iter(pure(_Inputs(list(arrays.values()), keys, None)))
    return jax.tree.unflatten(output_tree, [next(results) if isinstance(x, Tensor) else x for x in outputs])


def as_jax(fn: Callable[..., Any]) -> Any:
    """Make a facade function a pure JAX one, for use under `jax.jit`, `grad`, `jvp`, `vmap` and `scan`.

    One that draws random numbers takes a JAX key as `rng=`. For a Module, this gives `(apply, state)`, where
    `state` is `{"parameters": {...}, "buffers": {...}}`. `apply(state, *args)` gives the output,
    and with `return_state=True` also the state after the call, whose buffers may have changed.
    """
    if not isinstance(fn, Module):

        @functools.wraps(fn, updated=())
        def pure(*args: Any, rng: Array | None = None, **kwargs: Any) -> Any:
            return _call_purely(fn, args, kwargs, rng)

        return pure

    def with_state(state: dict[str, dict[str, Tensor]], args: Any, kwargs: Any) -> Any:
        tensors = state["parameters"] | {name: buffer.detach() for name, buffer in state["buffers"].items()}
        output = functional_call(fn, tensors, args, kwargs, strict=True)
        return output, {name: tensors[name] for name in state["buffers"]}

    def apply(state: Any, *args: Any, rng: Array | None = None, return_state: bool = False, **kwargs: Any) -> Any:
        output, buffers = _call_purely(with_state, (state, args, kwargs), {}, rng)
        return (output, {**state, "buffers": buffers}) if return_state else output

    def as_array(tensor: Tensor) -> Array:
        array = shared_array(tensor._value())
        return as_plain_array(np.asarray(array)) if tensor.dtype is dtypes.int64 else array

    members = {"parameters": dict(fn.named_parameters()), "buffers": dict(fn.named_buffers())}
    return apply, jax.tree.map(as_array, members)
