"""A facade function as a pure JAX function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from facade.core.modes import inference_mode
from facade.core.nodes import Edge
from facade.core.tensor import Tensor
from facade.func._modules import functional_call
from facade.functions.sharing import shared_array
from facade.modules.module import Module
from facade.runtime import checks, dtypes, rewrites, xla
from facade.runtime.routines import Piece
from facade.runtime.traces import TraceError
from facade.runtime.values import Value, spec_of
from facade.tracing.lifting import Lift, TapedTrace

Keys = dict[tuple[int, int], Array]


@functools.lru_cache(maxsize=256)
def _jitted(piece: Piece, x64: bool) -> Callable[..., list[Array]]:
    def function(arrays: Sequence[Array], numbers: Sequence[Array]) -> list[Array]:
        typed = [array.astype(spec.dtype._numpy) for array, spec in zip(arrays, piece.inputs, strict=True)]
        with checks.collecting() as found:
            results = piece(*typed, *(n.astype(t) for n, t in zip(numbers, piece.number_types(), strict=True)))
        # A pure function cannot raise, so an index out of range shows as NaN.
        for _, holds, _ in found:
            results = [jnp.where(holds, r, jnp.nan) if jnp.issubdtype(r.dtype, jnp.inexact) else r for r in results]
        return [r.astype(jnp.int32) if r.dtype == jnp.int64 and not x64 else r for r in results]

    def narrowed(arrays: Sequence[Array], numbers: Sequence[Array]) -> list[Array]:
        return rewrites.replay(
            jax.make_jaxpr(function)(arrays, numbers), [*arrays, *numbers], rewrites.with_narrow_indices
        )

    return jax.jit(function if x64 else narrowed)


def _evaluate(lift: Lift, arrays: dict[Value, Array], entrances: dict[Edge, Value], keys: Keys) -> list[Array]:
    """The lift's outputs, with a derivative that is the lift of its backward pass, to any order."""
    x64, placeholders, key_names = jax.enable_x64.value, list(arrays), list(keys)

    def bound(given: Sequence[Array], drawn: Sequence[Array]) -> tuple[dict[Value, Array], Keys]:
        return dict(zip(placeholders, given, strict=True)), dict(zip(key_names, drawn, strict=True))

    @jax.custom_vjp
    def function(given: list[Array], drawn: list[Array]) -> list[Array]:
        known, own_keys = bound(given, drawn)
        operands = [known[source] if source in known else shared_array(source) for source in lift.sources]
        with xla.tracing():
            typed = zip(lift.numbers_with(own_keys), lift.piece.number_types(), strict=True)
            numbers = [number if isinstance(number, Array) else np.array(number, dtype) for number, dtype in typed]
            results = _jitted(lift.piece, x64)(operands, numbers)
        return [results[position] for position in lift.positions]

    def backward(saved: tuple[list[Array], list[Array]], cotangents: list[Array]) -> tuple[list[Array | None], None]:
        known, own_keys = bound(*saved)
        derivative, seeds, reached = lift.derivative(tuple(edge and True for edge in lift.output_edges), True)
        given = (cotangent for cotangent, edge in zip(cotangents, lift.output_edges, strict=True) if edge)
        # For complex numbers, the tape's gradient is the conjugate of JAX's.
        known |= {seed._value(): cotangent.conj() for seed, cotangent in zip(seeds, given, strict=True)}
        more: dict[Any, Value] = {seed._edge: seed._value() for seed in seeds}
        grads = zip(reached, _evaluate(derivative, known, entrances | more, own_keys), strict=True)
        found = {entrances.get(lift.exits[number]): grad.conj() for number, grad in grads}
        return [found.get(placeholder) for placeholder in placeholders], None

    function.defvjp(lambda given, drawn: (function(given, drawn), (given, drawn)), backward)
    return function(list(arrays.values()), list(keys.values()))


def _call_purely(fn: Callable[..., Any], args: Any, kwargs: Any, rng: Array | None) -> Any:
    leaves, tree = jax.tree.flatten((args, kwargs))
    trace = TapedTrace("as_jax", replayed=False)
    arrays: dict[Value, Array] = {}
    entrances: dict[Edge, Value] = {}
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, (Array, np.ndarray)):
            array = jnp.asarray(leaf)
            # Without 64-bit types, int32 is JAX's plain integer, as int64 is PyTorch's.
            plain_integer = array.dtype == jnp.int32 and not jax.enable_x64.value
            spec = spec_of(array.shape, dtypes.int64 if plain_integer else dtypes.from_numpy(array.dtype))
            stand_in = leaves[position] = trace.stand_in(spec, spec.differentiable)
            arrays[stand_in._value()] = array
            if stand_in._edge is not None:
                entrances[stand_in._edge] = stand_in._value()

    with trace.active(), inference_mode(False):
        args, kwargs = jax.tree.unflatten(tree, leaves)
        outputs, output_tree = jax.tree.flatten(fn(*args, **kwargs))
        lift = Lift(trace, [output for output in outputs if isinstance(output, Tensor)], ())
    trace.give_back_draws()
    keys: Keys = {}
    if trace.draws:
        if rng is None:
            raise TraceError(
                "the function draws random numbers, so its pure form needs a key: pass rng=jax.random.key(0)"
            )
        keys = dict(zip(trace.draws, jax.random.bits(rng, (len(trace.draws), 2), jnp.uint32), strict=True))
    results = iter(_evaluate(lift, arrays, entrances, keys))
    return jax.tree.unflatten(output_tree, [next(results) if isinstance(x, Tensor) else x for x in outputs])


def as_jax(fn: Callable[..., Any]) -> Any:
    """Make a facade function a pure JAX one, for use under `jax.jit`, `grad`, `vmap` and `scan`.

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
        return jnp.asarray(np.asarray(array)) if tensor.dtype is dtypes.int64 else array

    members = {"parameters": dict(fn.named_parameters()), "buffers": dict(fn.named_buffers())}
    return apply, jax.tree.map(as_array, members)
