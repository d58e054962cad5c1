"""Turns a long sum of like terms into one term.

A weight that a Python loop uses many times has a gradient that is a sum of many thin products. That is one product of
concatenated factors.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import jax
import numpy as np
from jax import lax

from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Listing, Step, Variable, pruned

_ADDITIONS = ("add", "add_any")
_MIN_TERMS = 4


def with_merged_sums(listing: Listing) -> Listing:
    return pruned(listing._replace(steps=_Merger(listing).steps))


def _merges(step: Step) -> bool:
    """Whether to merge steps like this one. Their operands must then all be kept, so those must not be large."""
    if step.name in ("dot_general", "reduce_sum"):
        contracts = step.name == "reduce_sum" or step.params["dimension_numbers"][0][0]
        return bool(contracts) and sum(operand.size for operand in step.operands) <= 2 * max(
            step.results[0].size, SMALL
        )
    return step.name in ("reshape", "squeeze", "transpose")


class _Merger:
    def __init__(self, listing: Listing) -> None:
        uses = Counter(operand for step in listing.steps for operand in step.operands) + Counter(listing.outputs)
        self._makers = {step.results[0]: step for step in listing.steps if uses[step.results[0]] == 1}
        additions = {step.results[0]: step for step in listing.steps if self._is_addition(step)}
        partial_sums = {term for step in additions.values() for term in step.operands if term in self._makers}
        self.steps: list[Step] = []
        for step in listing.steps:
            if step.results[0] in additions and step.results[0] not in partial_sums:
                terms = self._terms(step)
                if len(terms) >= _MIN_TERMS and len(fewer := self._merged(terms, step)) < len(terms):
                    self._total(fewer, step)
                    step = self.steps.pop()._replace(results=step.results)
            self.steps.append(step)

    @staticmethod
    def _is_addition(step: Step) -> bool:
        result = step.results[0]
        alike = all(operand.shape == result.shape for operand in step.operands)
        return step.name in _ADDITIONS and alike and result.dtype in (np.float32, np.float64)

    def _terms(self, step: Step) -> list[Variable]:
        terms, waiting = [], [*reversed(step.operands)]
        while waiting:
            term = waiting.pop()
            if term in self._makers and self._is_addition(self._makers[term]):
                waiting += reversed(self._makers[term].operands)
            else:
                terms.append(term)
        return terms

    def _merged(self, terms: list[Variable], addition: Step) -> list[Variable]:
        kinds: defaultdict[Any, list[Variable]] = defaultdict(list)
        for term in terms:
            maker = self._makers.get(term)
            if maker and _merges(maker) and all(operand.dtype == term.dtype for operand in maker.operands):
                kinds[maker.primitive, *maker.params.items(), *(operand.shape for operand in maker.operands)].append(
                    term
                )
            else:
                kinds[object()].append(term)
        fewer = []
        for alike in kinds.values():
            fewer += alike if len(alike) < _MIN_TERMS else [self._as_one([self._makers[t] for t in alike], addition)]
        return fewer

    def _as_one(self, steps: list[Step], addition: Step) -> Variable:
        first, columns = steps[0], [*zip(*(step.operands for step in steps), strict=True)]
        if first.name == "dot_general":
            axes = [contracted[0] for contracted in first.params["dimension_numbers"][0]]
            operands = [self._joined(column, axis, first.scope) for column, axis in zip(columns, axes, strict=True)]
        else:
            operands = [self._total(self._merged([*columns[0]], addition), addition)]
        return self._append(first._replace(operands=tuple(operands)), first.results[0])

    def _joined(self, parts: tuple[Variable, ...], axis: int, scope: str) -> Variable:
        shape = [size * len(parts) if each == axis else size for each, size in enumerate(parts[0].shape)]
        step = Step(lax.concatenate_p, {"dimension": axis}, parts, (), scope)
        return self._append(step, jax.ShapeDtypeStruct(shape, parts[0].dtype))

    def _total(self, terms: list[Variable], addition: Step) -> Variable:
        total, *others = terms
        for term in others:
            total = self._append(addition._replace(operands=(total, term)), term)
        return total

    def _append(self, step: Step, like: Any) -> Variable:
        self.steps.append(step._replace(results=(Variable(like),)))
        return self.steps[-1].results[0]
