"""Runs one entry's samples on both libraries."""

import random
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

import numpy as np
import torch
from torch.testing._internal import common_utils
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo import core as opinfo

import facade
from facade.runtime import tiers
from tests.parity import checks, compare, translate
from tests.parity.rules import rules_for
from tests.parity.translate import Sample

# For each sample, PyTorch would read the whole stack in search of a unittest case. That costs more than the check.
common_utils.extract_test_fn = opinfo.extract_test_fn = lambda: None

ENTRIES = {entry.full_name: entry for entry in op_db}
# Weakest evidence first. "quick" is "fused" in a process that has these flags, which make compiling far quicker.
TIERS = ("host", "quick", "fused")
QUICK_FLAGS = (
    "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
)
# Samples are recorded in batches, so that a batch shares one compilation.
BATCH = 32
# Verdicts on a sample, worst first. "raises" is any exception but NotImplementedError, which is "unsupported".
FAULTS = ("wrong", "raises", "unsupported", "differs")


@dataclass
class Outcome:
    """The verdicts for one entry, dtype and check."""

    name: str
    dtype: str
    check: str
    tier: str
    limit: int | None
    """How many samples were chosen. None if all of them were run."""
    counts: dict[str, int] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    @property
    def verdict(self):
        return next((fault for fault in FAULTS if self.counts.get(fault)), "pass")

    def note(self, verdict, case, problem=None):
        if (verdict != "pass" and case.rule("differs")) or (verdict == "wrong" and case.differs_by_rounding()):
            verdict = "differs"
        self.counts[verdict] += 1
        if verdict != "pass" and self.counts[verdict] <= 8:
            example = f"#{case.index} {translate.describe(case.sample)[:400]}: {problem}"
            self.examples.setdefault(verdict, []).append(example)

    def note_error(self, case, error):
        verdict = "unsupported" if isinstance(error, NotImplementedError) else "raises"
        self.note(verdict, case, f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


class Case:
    """One sample under one check."""

    def __init__(self, entry, outcome, index, given):
        self.entry, self.outcome, self.index = entry, outcome, index
        self.sample = Sample(given.input, given.args, given.kwargs)
        self._smooth_part = given.output_process_fn_grad

    def rule(self, kind):
        rules = (rule for rule in rules_for(self.outcome.name) if rule.kind == kind)
        return next((rule for rule in rules if rule.covers(self.outcome.check, self.outcome.dtype, self.sample)), None)

    def trial(self, lib, widen=False):
        strided = self.entry.name.startswith("as_strided") or (
            self.outcome.check == "errors" and self._has_odd_strides()
        )
        sample = Sample(*translate.convert(self.sample, lib, strided=strided, widen=widen))
        rule = self.rule("compared")
        return checks.Trial(
            lib,
            self.entry.name,
            translate.operator_of(self.entry, lib),
            sample,
            lambda result: rule.view(lib, result, sample) if rule else result,
            translate.rebuilt(self._smooth_part, lib),
        )

    def is_trivial(self):
        return all(tensor.numel() <= 1 for tensor in translate.tensors_in(self.sample))

    def _has_odd_strides(self):
        return any(t.layout is torch.strided and not t.is_contiguous() for t in translate.tensors_in(self.sample))

    def run(self, lib, widen=False):
        return checks.PROGRAMS[self.outcome.check](self.trial(lib, widen))

    def in_float64(self):
        with suppress(Exception):
            return self.run(torch, widen=True)

    def differs_by_rounding(self):
        """Whether a rule blames rounding, and the two libraries bear it out by agreeing at double precision."""
        if not self.rule("rounding"):
            return False
        return not compare.difference(self.entry, self.run(facade, widen=True), self.in_float64(), False, lambda: None)


def _seed():
    torch.manual_seed(0)
    np.random.seed(0)
    random.seed(0)


def cases_of(entry, outcome):
    _seed()
    if outcome.check == "errors":
        samples = [error.sample_input for error in entry.error_inputs("cpu")]
    else:
        differentiate = outcome.check in ("grad", "gradgrad")
        samples = entry.sample_inputs("cpu", getattr(torch, outcome.dtype), requires_grad=differentiate, set_seed=False)
    cases = [Case(entry, outcome, index, sample) for index, sample in enumerate(samples)]
    cases = [case for case in cases if not case.rule("undefined")]
    if outcome.limit is None or len(cases) <= outcome.limit:
        outcome.limit = None
        return cases
    random.Random(outcome.name).shuffle(cases)
    return sorted(cases, key=Case.is_trivial)[: outcome.limit]


def _settle():
    """Run pending work. A failed check is raised again by each value that it spoiled, so it can be dropped here."""
    with suppress(Exception):
        facade.sync()


def _compare_batch(cases):
    recorded = []
    for case in cases:
        try:
            theirs = case.run(torch)
        except Exception:  # PyTorch lacks this form or this gradient for the sample.
            continue
        try:
            recorded.append((case, case.run(facade), theirs))
        except Exception as error:
            case.outcome.note_error(case, error)
    _settle()
    for case, ours, theirs in recorded:
        try:
            problem = compare.difference(case.entry, ours, theirs, case.rule("form only"), cache(case.in_float64))
        except Exception as error:
            case.outcome.note_error(case, error)
        else:
            case.outcome.note("wrong" if problem else "pass", case, problem)


def _error_from(case, lib):
    try:
        trial = case.trial(lib)
        result = trial.sample.feed(trial.operator)
        facade.sync()
        del result
    except Exception as error:
        _settle()
        return error
    return None


def _compare_errors(case):
    theirs = _error_from(case, torch)
    if theirs is None:
        return
    ours = _error_from(case, facade)
    expected = f"{type(theirs).__name__}: {' '.join(str(theirs).split())[:160]}"
    if ours is None:
        case.outcome.note("wrong", case, f"accepted, but PyTorch raises {expected}")
    elif isinstance(ours, (NotImplementedError, RuntimeError if type(theirs) is NotImplementedError else type(theirs))):
        case.outcome.note("pass", case)
    else:
        case.outcome.note("raises", case, f"{type(ours).__name__}: {str(ours)[:160]}, but PyTorch raises {expected}")


def planned(name, dtypes, wanted):
    """The (dtype, check) pairs that apply to an entry. The dtype "main" is its `main_dtype`."""
    entry = ENTRIES[name]
    dtypes = dict.fromkeys(checks.main_dtype(entry) if dtype == "main" else dtype for dtype in dtypes)
    return [(d, check) for d in dtypes for check in wanted if checks.applies(check, entry, getattr(torch, d))]


def run_entry(name, plan, tier, limit=None):
    """One `Outcome` for each (dtype, check) in `plan`, from at most `limit` samples each."""
    outcomes = [Outcome(name, dtype, check, tier, limit) for dtype, check in plan]
    with warnings.catch_warnings(), tiers.forced("host" if tier == "host" else "fused"):
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "facade could not fuse")
        cases = [case for outcome in outcomes for case in cases_of(ENTRIES[name], outcome)]
        compared = (case for case in cases if case.outcome.check != "errors")
        while batch := list(islice(compared, BATCH)):
            _compare_batch(batch)
        for case in cases:
            if case.outcome.check == "errors":
                _compare_errors(case)
    return outcomes


def worst(outcomes):
    return next((fault for fault in FAULTS if any(outcome.verdict == fault for outcome in outcomes)), "pass")


def summary(name, outcomes, shown=1):
    """A line for the entry, then up to `shown` failing samples for each dtype and check."""
    passed = sum(outcome.counts.get("pass", 0) for outcome in outcomes)
    lines = [f"{worst(outcomes):<11} {name} {passed}/{sum(sum(outcome.counts.values()) for outcome in outcomes)}"]
    for outcome in outcomes:
        for fault in FAULTS[:-1]:
            for example in outcome.examples.get(fault, [])[:shown]:
                lines.append(f"    {outcome.dtype} {outcome.check}: {outcome.counts[fault]} {fault}: {example}")
    return "\n".join(lines)
