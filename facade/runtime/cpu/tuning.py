"""Replays a program step by step, through the rules that improve each kind of step."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from facade.runtime.cpu import (
    batches,
    convolutions,
    indexing,
    layouts,
    ordering,
    products,
    reductions,
    running,
    scans,
    tiles,
    triangles,
    updates,
)
from facade.runtime.cpu.halves import Twins, with_halved_scans
from facade.runtime.cpu.layouts import Laid, store
from facade.runtime.cpu.lookups import with_products_of_tables
from facade.runtime.cpu.offsets import with_hidden_offsets
from facade.runtime.cpu.storing import ELEMENTWISE, REDUCTIONS, SMALL, stored_by_xla, stored_variables
from facade.runtime.cpu.sums import with_merged_sums
from facade.runtime.jaxprs import programs_in
from facade.runtime.listings import LOOPS, Listing, Step, Variable, is_ordinary, listing_of
from facade.runtime.selection import by_counting, select_p

# Running steps side by side pays only in a program with a large array, and costs memory in step with the total.
_LARGE_BYTES, _MODEST_TOTAL_BYTES = 1 << 19, 1 << 30
# Below this, a program of small arrays gains less than it takes to trace it again.
_MANY_STEPS = 300

# A rule takes a step and its operands. It gives the results, or None to leave the step as it is.
_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(ELEMENTWISE, layouts.elementwise),
    **dict.fromkeys(REDUCTIONS, reductions.reduction),
    **dict.fromkeys(("scatter", "scatter-add", "scatter-max", "scatter-min", "scatter-mul"), indexing.scatter),
    **dict.fromkeys(running.PAIRWISE, running.accumulated),
    "argmax": reductions.position,
    "argmin": reductions.position,
    "broadcast_in_dim": layouts.broadcast_in_dim,
    "concatenate": layouts.concatenate,
    "conv_general_dilated": convolutions.conv_general_dilated,
    "dot_general": products.dot_general,
    "dynamic_slice": layouts.dynamic_slice,
    "dynamic_update_slice": layouts.dynamic_update_slice,
    "gather": indexing.gather,
    "optimization_barrier": layouts.optimization_barrier,
    "pad": layouts.pad,
    "reshape": layouts.reshape,
    "rev": layouts.rev,
    "slice": layouts.slice_,
    "sort": ordering.sort,
    "split": layouts.split,
    "squeeze": layouts.reshape,
    "stack": layouts.stack,
    "top_k": ordering.top_k,
    "transpose": layouts.transpose,
    "triangular_solve": triangles.triangular_solve,
    "unstack": layouts.unstack,
}
_SCANS = {"scan": scans.scan, Twins.name: scans.twin_scans}


def tuned(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """A faster equal of a function that returns a list of arrays, and the compiler options that it needs."""
    original = jax.jit(function)  # JAX keeps its trace, so the caller's own does not repeat it.
    closed = original.trace(*arguments).jaxpr
    try:
        if is_ordinary(closed.jaxpr):
            listing = with_merged_sums(with_products_of_tables(listing_of(closed)))
            listing = with_hidden_offsets(with_halved_scans(listing))
            arrays = (variable for step in listing.steps for variable in step.operands + step.results)
            if len(listing.steps) >= _MANY_STEPS or any(variable.size >= SMALL for variable in arrays):
                faster = jax.jit(lambda *arrays: _replayed(listing, arrays))
                rewritten = faster.trace(*arguments).jaxpr
                options = _options(listing, rewritten)
                if batches.are_worth_sharing(rewritten.jaxpr):
                    return partial(batches.shared, rewritten), options | batches.OPTIONS
                return faster, options
    except Exception as error:  # The rules depend on the parameters of JAX's primitives, which a release may change.
        warnings.warn(f"facade could not tune a program for the CPU, so it may run slower: {error!r}", stacklevel=1)
    return original, {}


def _options(listing: Listing, rewritten: Any) -> dict[str, Any]:
    # Barriers must last until XLA has fused and scheduled, and `reductions` has already split the long reductions.
    disabled = ["cse_barrier_expander", "tree_reduction_rewriter"]
    if _has_a_barrier_in_a_loop(rewritten.jaxpr):
        disabled.append("small-while-loop-hoisting")  # It makes one kernel of a tiny loop, and fails at a barrier.
    options = {"xla_disable_hlo_passes": ",".join(disabled)}
    # Steps that share scratch memory cannot overlap, and this schedule shares less.
    sizes = [result.size * result.dtype.itemsize for step in listing.steps for result in step.results]
    if max(sizes) >= _LARGE_BYTES and sum(sizes) <= _MODEST_TOTAL_BYTES:
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_CONCURRENCY_OPTIMIZED"
    return options


def _has_a_barrier_in_a_loop(jaxpr: Any, in_a_loop: bool = False) -> bool:
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if in_a_loop and name == "optimization_barrier":
            return True
        if any(_has_a_barrier_in_a_loop(body, in_a_loop or name in LOOPS) for body in programs_in(equation)):
            return True
    return False


def _replayed(listing: Listing, arrays: Sequence[Array | Laid]) -> list[Array]:
    return _Replay(listing, arrays).run()


def _tuned_body(closed: Any) -> Any:
    if isinstance(closed, tuple):
        return tuple(map(_tuned_body, closed))
    return jax.make_jaxpr(lambda *arrays: _replayed(listing_of(closed), arrays))(*closed.in_avals)


def _quotient(dividend: Laid, divisor: Laid) -> Laid | None:
    """Kernels hide a broadcast divisor behind a barrier, or XLA would multiply by its rounded reciprocal.

    Here a barrier would cost a whole array. A choice that makes no difference hides the broadcast as well.
    """
    x = dividend.array
    if dividend.loose or dividend.shape != divisor.shape or x.dtype.kind != "f":
        return None
    return Laid(x / jnp.where(x != x, x, divisor.to(dividend.order)), dividend.order)


def _exponents(listing: Listing) -> dict[Variable, Variable]:
    """The exponent of each exponential that is used only once."""
    uses = Counter([*listing.outputs, *(operand for step in listing.steps for operand in step.operands)])
    plain = (step for step in listing.steps if step.name == "exp" and step.results[0].shape)
    return {step.results[0]: step.operands[0] for step in plain if uses[step.results[0]] == 1}


class _Replay:
    def __init__(self, listing: Listing, arrays: Sequence[Array | Laid]) -> None:
        self._listing = listing
        self._stored, self._anchored = stored_variables(listing), updates.anchored(listing)
        self._stored |= tiles.sources_to_store(listing, self._stored | stored_by_xla(listing))
        self._awaited = updates.awaited(listing, self._anchored)
        uses = {operand: step for step in listing.steps for operand in step.operands}
        self._last_uses = uses | dict.fromkeys(listing.inputs + listing.outputs)
        self._products_by = Counter(step.operands[1] for step in listing.steps if step.name == "dot_general")
        self._exponents, self._doublings = _exponents(listing), indexing.doublings(listing)
        # A `Laid` remembers the forms that it has been put in, which must not escape from a loop's body.
        self._known = {
            variable: Laid(given.array, given.order) if isinstance(given, Laid) else Laid(given)
            for variable, given in zip(listing.inputs, arrays, strict=True)
        }
        self._hidden_broadcasts: dict[Variable, Laid] = {}

    def run(self) -> list[Array]:
        for step in self._listing.steps:
            with jax.named_scope(step.scope) if step.scope else nullcontext():
                for variable, laid in zip(step.results, self._results(step), strict=True):
                    self._define(variable, laid)
        return [self._find(variable).plain() for variable in self._listing.outputs]

    def _find(self, variable: Variable) -> Laid:
        if variable not in self._known:
            self._known[variable] = Laid(variable.constant)
        return self._known[variable]

    def _define(self, variable: Variable, laid: Laid) -> None:
        if (laid.shape, laid.array.dtype) != (variable.shape, variable.dtype):
            raise TypeError(f"a rule gave {laid.array.dtype}{laid.shape} for {variable.dtype}{variable.shape}")
        for weight in self._awaited.get(variable, ()):
            result, later = lax.optimization_barrier((laid.array, self._known[weight].array))
            laid, self._known[weight] = Laid(result, laid.order), Laid(later, self._known[weight].order)
        self._known[variable] = Laid(store(laid.array), laid.order) if variable in self._stored else laid

    def _results(self, step: Step) -> Sequence[Laid]:
        operands = [*map(self._find, step.operands)]
        if step.name == "optimization_barrier" and len(operands) == 1 and operands[0].loose:
            self._hidden_broadcasts[step.results[0]] = operands[0]
        if step.name == "broadcast_in_dim" and reductions.is_a_masks_fill(step):
            operands[0] = Laid(store(operands[0].array))
        if step.name == "div" and (divisor := self._hidden_broadcasts.get(step.operands[1])):
            if quotient := _quotient(operands[0], divisor):
                return [quotient]
        rule = _RULES.get(step.name) if all(variable.size for variable in step.operands + step.results) else None
        if step.name == "reduce_sum" and rule and (exponents := self._exponents.get(step.operands[0])):
            if total := reductions.sum_of_exponentials(step, self._find(exponents)):
                return [total]
        if rule is layouts.dynamic_slice and (doubling := self._doublings.get(step.operands[0])):
            axis = doubling.params["dimension"]
            if rolled := indexing.rolled(step, self._find(doubling.operands[0]), axis, operands[1 + axis].array):
                return [rolled]
        if rule is layouts.elementwise and step.results[0] in self._anchored:
            rule = partial(rule, order=tuple(range(len(step.results[0].shape))))
        if rule is products.dot_general:
            rule = partial(rule, uses=self._products_by[step.operands[1]])
        if rule is layouts.rev and (user := self._last_uses.get(step.results[0])):
            rule = partial(convolutions.reversed_operand, user) if user.name == "conv_general_dilated" else rule
        if results := rule and rule(step, *operands):
            return [results] if isinstance(results, Laid) else results
        if loop := _SCANS.get(step.name):
            needed = {x for x in step.operands + step.results if self._last_uses.get(x, step) is not step}
            if stacked := loop(step, operands, needed, _replayed):
                return [*map(Laid, stacked)]
        if step.primitive is select_p:  # Its counts need the rules too.
            plain = [operand.plain() for operand in operands]
            return [*map(Laid, _replayed(listing_of(jax.make_jaxpr(by_counting)(*plain)), plain))]
        bodies = {name: _tuned_body(step.params[name]) for name in LOOPS.get(step.name, ())}
        arrays = step.bind(*(operand.plain() for operand in operands), **bodies)
        return [Laid(array, loose=step.name == "iota") for array in jax.tree.leaves(arrays)]
