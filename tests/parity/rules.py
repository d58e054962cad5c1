"""The ways in which an entry can depart from a plain comparison. Each needs a reason, which the docs show.

A file in `exceptions/` maps entry names, or globs, to a rule or a list of rules:

    RULES = {
        "jiterator_*": left_out("CUDA only"),
        "linalg.eigh": compared_by(lambda lib, result, sample: (result[0], result[1].abs()), "signs are arbitrary"),
        "histc": rounding("an element lies at the edge of a bin", checks=["values"], dtypes=["bfloat16"]),
    }
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

AREAS = ("factories", "functional", "linalg", "math", "shapes")
# Why facade lacks these entries. They count against it.
MISSING = {"chalf": "XLA has no complex type of half precision"}


@dataclass(frozen=True)
class Rule:
    kind: str
    reason: str
    view: Callable | None = None
    when: Callable | None = None
    checks: Sequence[str] | None = None
    dtypes: Sequence[str] | None = None

    def covers(self, check, dtype, sample):
        return (
            (self.checks is None or check in self.checks)
            and (self.dtypes is None or dtype in self.dtypes)
            and (self.when is None or self.when(sample))
        )


def left_out(reason):
    """The entry is not a public, dense CPU operator, so it is neither run nor counted."""
    return Rule("left out", reason)


def compared_by(view, reason, **scope):
    """Compare and differentiate `view(lib, result, sample)`, the part of the result that is well defined."""
    return Rule("compared", reason, view, **scope)


def form_only(reason, **scope):
    """Compare shapes and dtypes alone, because the values are random or uninitialised."""
    return Rule("form only", reason, **scope)


def undefined(reason, **scope):
    """Skip samples that have no right answer. `when(sample)`, `checks` and `dtypes` say which."""
    return Rule("undefined", reason, **scope)


def differs(reason, **scope):
    """A difference that XLA forces, or a fault of PyTorch's. It neither fails the run nor counts as a pass."""
    return Rule("differs", reason, **scope)


def rounding(reason="rounding, where terms almost cancel", **scope):
    """`differs`, but only for the samples on which the two libraries agree once both compute in float64."""
    return Rule("rounding", reason, **scope)


@cache
def rules_for(name):
    found = []
    for area in AREAS:
        for pattern, rules in importlib.import_module(f"tests.parity.exceptions.{area}").RULES.items():
            if fnmatchcase(name, pattern):
                found += rules if isinstance(rules, list) else [rules]
    return found


def is_left_out(name):
    return any(rule.kind == "left out" for rule in rules_for(name))
