"""No kernel that becomes a stencil, and no code of JAX's under it, may rely on `==` being False for a symbol."""

from __future__ import annotations

import random
import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from operator import floordiv, mod

import jax
import pytest

import facade
from facade.core import planning, stencils
from facade.core.dispatch import apply
from facade.core.kernels import Array
from facade.core.operators import Operator, parameters_of
from facade.core.plans import OperatorPlan, Stencil
from tests.parity import harness
from tests.parity.test_slice import NAMES

pytestmark = pytest.mark.sweep

SAMPLES, PLANS, PARTS = 8, 2, 8
Symbol = type(jax.export.symbolic_shape("n")[0])


def _holds(test):
    return lambda sizes: eval(test.replace("^", "**"), {"floordiv": floordiv, "mod": mod}, sizes._numbers)


def _evaluated(primitive, *avals, **params):
    return primitive.abstract_eval(*avals, **params)


class Audit:
    """Makes a stencil for each new plan at once, and notes each answer that some number would have changed."""

    def __init__(self, monkeypatch):
        self.faults, self.made, self._asked, self._tried = set(), 0, set(), Counter()
        self._scope = None
        equal = Symbol.__eq__
        monkeypatch.setattr(Symbol, "__eq__", lambda a, b: equal(a, b) or self._note(a, b))
        monkeypatch.setattr(Symbol, "__bool__", lambda a: not self._note(a, 0), raising=False)
        monkeypatch.setattr(stencils._Family, "stencil_for", self._catch)
        monkeypatch.setattr(planning, "plan_for", self._plan_for)
        # This cache's table compares unrelated keys by chance. Without it, every rule for shapes runs and is audited.
        monkeypatch.setattr("jax._src.interpreters.partial_eval._cached_abstract_eval", _evaluated, raising=False)

    def _note(self, symbol, other):
        frame = sys._getframe(2)
        frame = frame.f_back if frame.f_code.co_name == "__ne__" else frame
        is_lookup = frame.f_locals.get("cls", type(frame.f_locals.get("self"))) is jax.core.ShapedArray
        is_size = type(other) is int or (type(other) is Symbol and other.scope is symbol.scope)
        expects_symbols = frame.f_globals["__name__"] == Symbol.__module__ or frame.f_code.co_name == "definitely_equal"
        is_about_meshes = frame.f_code.co_qualname.startswith("_get_sharding_for")  # A stencil is never on one.
        is_stale = symbol.scope is not self._scope  # JAX's tables also compare the shapes of earlier traces by chance.
        if is_size and not (is_lookup or is_stale or expects_symbols or is_about_meshes):
            self._asked.add((f"{frame.f_code.co_filename}:{frame.f_lineno}", f"{symbol} == {other}"))
        return False

    def _catch(self, numbers, trace):
        self._caught = numbers, trace

    def _plan_for(self, *key):
        self._caught = None
        plan = stencils.plan_for(*key)
        if self._caught is None or self._tried[key[0]] >= PLANS:
            return plan
        numbers, trace = self._caught
        self._tried[key[0]] += 1
        witnesses = [(stencils._sizes(numbers), plan)]
        for opened in {(0,), (len(numbers) - 1,), tuple(range(len(numbers)))}:
            terms = [f"s{place}" if place in opened else str(number) for place, number in enumerate(numbers)]
            edges = [256, *(int(term) for term in terms if term.isdigit())]
            form = stencils._Form(tuple(terms), stencils._bounds(terms, numbers, edges))
            symbols = form.symbols()
            self._scope = symbols[opened[0]].scope
            if stencil := self._judged(form, Stencil.attempt, partial(trace, symbols), witnesses):
                pattern = tuple(spec.differentiable for spec in plan.call.operands + plan.call.results)
                with suppress(NotImplementedError):
                    if plan.differentiable:
                        self._judged(form, stencil.backward, pattern)
                plan = OperatorPlan(*key[:4], (stencil, witnesses[0][0]))
        return plan

    def _judged(self, form, make, *arguments):
        self._asked.clear()
        if stencil := make(*arguments):
            self.made += 1
            draw = random.Random(0)
            drawn = ([term if term.isdigit() else draw.randint(5, 25) for term in form.terms] for _ in range(100))
            numbers = (tuple(map(int, each)) for each in drawn)
            served = [stencils._sizes(each) for each in numbers if len(set(each)) == len(each) and form.fits(each)]
            self.faults |= {(line, test) for line, test in self._asked if any(map(_holds(test), served))}
        return stencil


@pytest.mark.parametrize("part", range(PARTS))
def test_stencils_hold_for_all_their_sizes(monkeypatch, part):
    audit = Audit(monkeypatch)
    for name in NAMES[part::PARTS]:
        outcomes = harness.run_entry(name, harness.planned(name, ["main"], ["values"]), "host", SAMPLES)
        assert harness.worst(outcomes) not in ("wrong", "raises"), harness.summary(name, outcomes)
    assert audit.made
    assert not audit.faults


def test_the_audit_notices_a_test_of_a_remainder(monkeypatch):
    def kernel(input: Array):
        return input * (2 if input.shape[0] % 2 else 3)

    audit = Audit(monkeypatch)
    apply(Operator("signed", kernel, parameters_of(kernel)), (facade.ones(7),), ())
    assert [test for _, test in audit.faults] == ["mod(s0, 2) == 0"]
