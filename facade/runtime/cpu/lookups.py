"""Multiplies a table, in place of the many rows that were looked up in it.

An embedding of characters, or the nodes at the ends of a graph's edges, repeats a few rows many times. A linear layer
on those rows can work on the table, and the result be looked up. In the backward pass, the gradients of equal rows are
added up first, and both products shrink to the table's size.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Lister, Listing, Step, Variable, pruned

# Adding a row to a sum costs about as much as a product of this depth, of which there are two.
_MIN_DEPTH = 32
_MIN_REPEATS = 2
_CLIPPED: dict[str, Any] = {"mode": "clip", "wrap_negative_indices": False}


class _Lookup(NamedTuple):
    table: Variable
    indices: Variable
    """Of the rows' shape, with 1 in place of their length."""


def with_products_of_tables(listing: Listing) -> Listing:
    if not any(step.name in ("gather", "scatter-add") for step in listing.steps):
        return listing
    rewriter = _Rewriter(listing)
    return pruned(Listing(listing.inputs, rewriter.steps, rewriter.current(listing.outputs)))


def _repays(table: Variable, rows: Variable) -> bool:
    is_float = table.dtype == rows.dtype and table.dtype in (np.float32, np.float64)
    is_large = rows.size >= max(_MIN_REPEATS * table.size, 4 * SMALL)
    return is_float and is_large and len(table.shape) == 2 and table.shape[1] >= _MIN_DEPTH


def _addresses_rows(step: Step, rows: Variable) -> bool:
    """Whether a gather or a scatter moves whole rows of a table, which lie along the last axis of `rows`."""
    table, indices = step.operands[:2]
    return (
        _repays(table, rows)
        and step.params["mode"] is not lax.GatherScatterMode.FILL_OR_DROP
        and tuple(step.params["dimension_numbers"]) == ((len(rows.shape) - 1,), (0,), (0,), (), ())
        and (*indices.shape[:-1], table.shape[1]) == rows.shape
    )


def _keeps_rows(step: Step) -> bool:
    """Whether it only rearranges the rows of its operand."""
    if step.name == "transpose":
        return bool(step.params["permutation"][-1:] == (len(step.results[0].shape) - 1,))
    is_reshape = step.name == "reshape" and step.params["dimensions"] is None
    return is_reshape and step.operands[0].shape[-1:] == step.results[0].shape[-1:]


def _summed_axes(step: Step) -> list[tuple[int, ...]] | None:
    """Each factor's contracted axes, if the step is a product in one dtype and without a batch."""
    if step.name != "dot_general":
        return None
    contracted, (batch, _) = step.params["dimension_numbers"]
    is_uniform = all(operand.dtype == step.results[0].dtype for operand in step.operands)
    return [*map(tuple, contracted)] if is_uniform and not batch else None


def _is_linear_layer(step: Step) -> bool:
    """Whether it multiplies each row of its left operand by a matrix."""
    if (summed := _summed_axes(step)) is None:
        return False
    rows, matrix = step.operands
    return summed[0] == (len(rows.shape) - 1,) and len(matrix.shape) == 2


def _is_weights_gradient(step: Step) -> bool:
    """Whether it sums the outer products of its operands' rows."""
    summed = _summed_axes(step)
    return summed is not None and summed == [tuple(range(len(operand.shape) - 1)) for operand in step.operands]


def _times_matrix(layer: Step, table: Array, matrix: Array) -> Array:
    (_, contracted), batch = layer.params["dimension_numbers"]
    product: Array = layer.bind(table, matrix, dimension_numbers=(((1,), contracted), batch))
    return product


def _totals(count: int, indices: Array, rows: Array) -> Array:
    """For each of the table's rows, the sum of those that belong to it."""
    return jnp.zeros((count, rows.shape[-1]), rows.dtype).at[indices[..., 0]].add(rows, **_CLIPPED)


def _where_used(indices: Array, table: Array) -> Array:
    """Zeros in the rows that were not looked up, so that a NaN there spreads no further than it did."""
    used = jnp.zeros(len(table), bool).at[indices[..., 0]].set(True, **_CLIPPED)
    return jnp.where(used[:, None], table, 0)


def _layer_on_table(layer: Step, table: Array, indices: Array, matrix: Array) -> Array:
    return _times_matrix(layer, table, matrix).at[indices[..., 0]].get(**_CLIPPED)


def _weights_gradient(step: Step, table: Array, indices: Array, change: Array) -> Array:
    factors = _totals(len(table), indices, change), _where_used(indices, table)
    product: Array = step.bind(*factors, dimension_numbers=(((0,), (0,)), ((), ())))
    return product


def _tables_gradient(layer: Step, start: Array, indices: Array, change: Array, matrix: Array) -> Array:
    return start + _where_used(indices, _times_matrix(layer, _totals(len(start), indices, change), matrix))


class _Rewriter(Lister):
    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self._makers: dict[Variable, Step] = {}
        self._lookups: dict[Variable, _Lookup] = {}
        self._substitutes: dict[Variable, Variable] = {}
        for original in listing.steps:
            step = original._replace(operands=tuple(self.current(original.operands)))
            if substitute := self._substitute(step):
                self._substitutes[step.results[0]] = substitute
            else:
                self.steps.append(step)
                self._note(step)

    def current(self, variables: Sequence[Variable]) -> list[Variable]:
        return [*map(self._substitutes.get, variables, variables)]

    def _note(self, step: Step) -> None:
        result = step.results[0]
        self._makers[result] = step
        if step.name == "gather" and _addresses_rows(step, result):
            self._lookups[result] = _Lookup(*step.operands)
        elif _keeps_rows(step) and (lookup := self._lookups.get(step.operands[0])):
            self._lookups[result] = lookup._replace(indices=self._moved(lookup.indices, step, backwards=False))

    def _moved(self, indices: Variable, step: Step, backwards: bool) -> Variable:
        """The indices, rearranged as the step rearranges their rows."""
        if step.name == "reshape":
            shape = (step.operands if backwards else step.results)[0].shape
            return self.traced(partial(jnp.reshape, shape=(*shape[:-1], 1)), [indices], step.scope)
        permutation = np.argsort(step.params["permutation"]).tolist() if backwards else step.params["permutation"]
        return self.traced(partial(jnp.transpose, axes=permutation), [indices], step.scope)

    def _substitute(self, step: Step) -> Variable | None:
        """The step's result, worked out from a table."""
        if _is_linear_layer(step) and (lookup := self._lookups.get(step.operands[0])):
            return self.traced(partial(_layer_on_table, step), [*lookup, step.operands[1]], step.scope)
        if _is_weights_gradient(step) and (lookup := self._lookups.get(step.operands[1])):
            return self.traced(partial(_weights_gradient, step), [*lookup, step.operands[0]], step.scope)
        if step.name == "scatter-add" and _addresses_rows(step, step.operands[2]):
            start, indices, rows = step.operands
            while (maker := self._makers.get(rows)) and _keeps_rows(maker):
                indices, rows = self._moved(indices, maker, backwards=True), maker.operands[0]
            if maker and _is_linear_layer(maker):
                return self.traced(partial(_tables_gradient, maker), [start, indices, *maker.operands], step.scope)
        return None
