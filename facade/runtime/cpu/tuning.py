"""Replays a program step by step, through the rules that improve each kind of step."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from facade.runtime.cpu import convolutions, layouts, products, reductions
from facade.runtime.cpu.layouts import Laid, store
from facade.runtime.cpu.steps import LOOPS, Listing, Step, Variable, is_ordinary, listing_of
from facade.runtime.cpu.storing import ELEMENTWISE, REDUCTIONS, SMALL, stored_variables

# Barriers must last until XLA has fused and scheduled, and `reductions` has already split the long reductions.
_OPTIONS = {"xla_disable_hlo_passes": "cse_barrier_expander,tree_reduction_rewriter"}

# A rule takes a step and its operands. It gives the results, or None to leave the step as it is.
_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(ELEMENTWISE, layouts.elementwise),
    **dict.fromkeys(REDUCTIONS, reductions.reduction),
    "broadcast_in_dim": layouts.broadcast_in_dim,
    "concatenate": layouts.concatenate,
    "conv_general_dilated": convolutions.conv_general_dilated,
    "dot_general": products.dot_general,
    "optimization_barrier": layouts.optimization_barrier,
    "pad": layouts.pad,
    "reshape": layouts.reshape,
    "rev": layouts.rev,
    "slice": layouts.slice_,
    "split": layouts.split,
    "squeeze": layouts.reshape,
    "transpose": layouts.transpose,
}


def tuned(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """A faster equal of a function that returns a list of arrays, and the compiler options that it needs."""
    original = jax.jit(function)  # JAX keeps its trace, so the caller's own does not repeat it.
    closed = original.trace(*arguments).jaxpr
    try:
        if is_ordinary(closed.jaxpr):
            listing = listing_of(closed)
            if any(variable.size >= SMALL for step in listing.steps for variable in step.operands + step.results):
                faster = jax.jit(lambda *arrays: _Replay(listing, arrays).run())
                faster.trace(*arguments)
                return faster, _OPTIONS
    except Exception as error:  # The rules depend on the parameters of JAX's primitives, which a release may change.
        warnings.warn(f"facade could not tune a program for the CPU, so it may run slower: {error!r}", stacklevel=1)
    return original, {}


def _tuned_body(closed: Any) -> Any:
    if isinstance(closed, tuple):
        return tuple(map(_tuned_body, closed))
    return jax.make_jaxpr(lambda *arrays: _Replay(listing_of(closed), arrays).run())(*closed.in_avals)


def _anchored(listing: Listing) -> set[Variable]:
    """The variables that meet an input of the program element by element, as a weight's gradient does."""
    steps = [step for step in listing.steps if step.name in ELEMENTWISE]
    peers = [[operand for operand in step.operands if operand.shape == step.results[0].shape] for step in steps]
    found = set(listing.inputs)
    for step, operands in zip(steps, peers, strict=True):
        if not found.isdisjoint(operands):
            found.add(step.results[0])
    for step, operands in zip(reversed(steps), reversed(peers), strict=True):
        if step.results[0] in found:
            found.update(operands)
    return found


def _quotient(dividend: Laid, divisor: Laid) -> Laid:
    """Kernels hide a broadcast divisor behind a barrier, or XLA would multiply by its rounded reciprocal.

    Barriers now cost memory. A choice that makes no difference hides it as well.
    """
    x = dividend.array
    return Laid(x / jnp.where(x != x, x, divisor.to(dividend.order)), dividend.order)


class _Replay:
    def __init__(self, listing: Listing, arrays: Sequence[Array]) -> None:
        self._listing = listing
        self._stored, self._anchored = stored_variables(listing), _anchored(listing)
        self._known = dict(zip(listing.inputs, map(Laid, arrays), strict=True))
        self._large_inputs = {id(array) for array in arrays if array.size >= 4 * SMALL}
        self._last_products: dict[int, Array] = {}
        self._hidden_broadcasts: dict[Variable, Laid] = {}

    def run(self) -> list[Array]:
        for step in self._listing.steps:
            with jax.named_scope(step.scope) if step.scope else nullcontext():
                for variable, laid in zip(step.results, self._results(step), strict=True):
                    if (laid.shape, laid.array.dtype) != (variable.shape, variable.dtype):
                        raise TypeError(f"the rule for {step.name} changed the shape or dtype of its result")
                    self._known[variable] = Laid(store(laid.array), laid.order) if variable in self._stored else laid
        return [self._find(variable).plain() for variable in self._listing.outputs]

    def _find(self, variable: Variable) -> Laid:
        if variable not in self._known:
            self._known[variable] = Laid(variable.constant)
        return self._known[variable]

    def _results(self, step: Step) -> Sequence[Laid]:
        rule = _RULES.get(step.name) if all(variable.size for variable in step.operands + step.results) else None
        if rule is layouts.elementwise:
            self._wait_for_products(step.operands)
            if step.results[0] in self._anchored:
                rule = partial(rule, order=tuple(range(len(step.results[0].shape))))
            if step.name == "div" and step.operands[1] in self._hidden_broadcasts:
                dividend, divisor = self._find(step.operands[0]), self._hidden_broadcasts[step.operands[1]]
                if dividend.shape == divisor.shape and not dividend.loose and dividend.array.dtype.kind == "f":
                    return [_quotient(dividend, divisor)]
        operands = [*map(self._find, step.operands)]
        results = rule and rule(step, *operands) or self._unchanged(step, operands)
        results = [results] if isinstance(results, Laid) else results
        if step.name == "dot_general":
            weights = self._large_inputs.intersection(id(operand.array) for operand in operands)
            self._last_products.update(dict.fromkeys(weights, results[0].array))
        elif step.name == "optimization_barrier" and len(operands) == 1 and operands[0].loose:
            self._hidden_broadcasts[step.results[0]] = operands[0]
        return results

    def _wait_for_products(self, variables: Sequence[Variable]) -> None:
        """XLA copies a weight before updating it in place, unless the update depends on the products that read it."""
        for variable in variables:
            laid = self._find(variable)
            if (product := self._last_products.pop(id(laid.array), None)) is not None:
                self._known[variable] = Laid(lax.optimization_barrier((laid.array, product))[0], laid.order)

    @staticmethod
    def _unchanged(step: Step, operands: Sequence[Laid]) -> list[Laid]:
        bodies = {name: _tuned_body(step.params[name]) for name in LOOPS.get(step.name, ())}
        results = step.bind(*(operand.plain() for operand in operands), **bodies)
        return [Laid(result, loose=step.name == "iota") for result in jax.tree.leaves(results)]
