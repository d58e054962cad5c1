"""Writes docs/compatibility.md from the stored outcomes."""

import platform
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import jax
import torch

from tests.parity import checks, compare, harness, store, translate
from tests.parity.rules import MISSING, is_left_out, rules_for

PATH = Path(__file__).parents[2] / "docs" / "compatibility.md"

_PAGE = """\
<!-- Written by `make parity`. Do not edit. -->
# Operator compatibility

**{passed} of {total} entries ({rate:.1%}) agree with PyTorch on values, shapes, dtypes and first gradients in
float32, run through XLA.** Of those, {complete} ran every sample that they have, and {as_shipped} were compiled with
facade's own settings. Over all dtypes and checks, the {samples:,} samples that ran came out so: {verdicts}.

The entries are the public, dense CPU ones in `op_db`, the database that
PyTorch tests its own operators with; {left_out} of its {everything} entries are [left out](#left-out). An entry
that has no float32 form is run in a dtype that it has.

| result | entries | meaning |
|---|---|---|
{results}

Measured with PyTorch {torch} and JAX {jax} on an {machine} CPU. The page merges the stored outcomes of several runs.

## Running it

```sh
make parity                                   # every entry, dtype and check; rewrites this page
make parity OPS="add 'linalg.*'"              # some entries
make parity ARGS="--dtypes main --checks values,grad"   # the figure above, with every sample
make parity ARGS="--tier quick"               # in a third of the time, with less optimised code
make parity ARGS="--resume --workers 2"       # skip what has passed already
```

Outcomes are kept in `build/parity.jsonl`. `make test` runs a seeded slice of every entry.

## What was run

`values` also compares the arguments after the call. `grad` and `gradgrad` are first and second gradients, with random
cotangents. `inplace`, `method` and `out` are the other forms of the operator. `errors` are the inputs that must raise,
with PyTorch's exception type or NotImplementedError. Only entries that facade has are counted here. An entry that did
not run every sample ran a seeded choice. One that is under no setting had no sample that could be compared.

Each entry is counted under the strongest setting that it ran in:

- `fused` compiles as facade does for a program.
- `quick` runs the same programs through XLA, but makes plainer machine code, so it would miss a fault
  in LLVM's optimiser or in XLA's fusion emitters. Its flags are
  `{quick_flags}`.
- `host` uses NumPy where it can, as small work that has not repeated does.

| check | dtype | entries | `fused` | `quick` | `host` | with every sample | entries that pass | samples that pass |
|---|---|---|---|---|---|---|---|---|
{coverage}

## Tolerances

Integers and booleans must be equal. Floats get the defaults of `torch.testing.assert_close` times {slack} (times
{half_slack} for half precision), or the database's own override for the entry if that is wider. A result outside
that still passes if, measured against PyTorch's float64 result, its error is at most {ratio} times PyTorch's own
worst. Where the notes blame rounding, a sample counts as a known difference only if the two libraries agree on it in
float64; it never counts as a pass. Samples are copied into contiguous tensors, except for `as_strided` and error
inputs.

## Entries

The second column is the result that the headline counts. The third lists every other check that does not pass.

| entry | float32 values and gradients | other checks that do not pass | notes |
|---|---|---|---|
{entries}

## Left out

| reason | entries |
|---|---|
{omitted}
"""
_MEANINGS = {
    "pass": "every sample agrees; the notes say where only part of a result is defined",
    "pass (sampled)": "a seeded choice of the samples was run, and all of those agree; counted as a pass",
    "pass (form)": "shapes and dtypes agree, and values are random or uninitialised; counted as a pass",
    "differs": "a known difference, with its reason in the notes",
    "unsupported": "some samples raise NotImplementedError, and the rest agree",
    "raises": "some samples raise another exception",
    "wrong": "some samples give another result",
    "missing": "facade does not have the operator",
    "not run": "no run through XLA is stored",
}


def _row(*cells):
    return "| " + " | ".join(str(cell).replace("|", "&#124;") for cell in cells) + " |"


def _strongest():
    """For each entry, its outcomes by (dtype, check). XLA outranks NumPy, then samples count, and then the settings."""

    def strength(outcome):
        return outcome.tier != "host", outcome.limit or float("inf"), harness.TIERS.index(outcome.tier)

    found = defaultdict(dict)
    for outcome in sorted(store.load().values(), key=strength):
        if outcome.counts and outcome.name in harness.ENTRIES and not is_left_out(outcome.name):
            found[outcome.name][outcome.dtype, outcome.check] = outcome
    return found


def _headline_checks(name):
    return harness.planned(name, ["main"], ["values", "grad"])


def _headline_outcomes(name, outcomes):
    return [outcomes[pair] for pair in _headline_checks(name) if pair in outcomes]


def _result(name, outcomes):
    if not translate.exists(harness.ENTRIES[name]):
        return "missing"
    main = _headline_outcomes(name, outcomes)
    if not any(o.check == "values" for o in main) or any(o.tier == "host" for o in main):
        return "not run"
    verdict = harness.worst(main)
    is_form = any(rule.kind == "form only" and rule.when is None for rule in rules_for(name))
    if verdict != "pass":
        return verdict
    return "pass (form)" if is_form else "pass (sampled)" if _limit(name, outcomes) else "pass"


def _limit(name, outcomes):
    """How many samples the headline checks were limited to, or 0."""
    return min(filter(None, (outcome.limit for outcome in _headline_outcomes(name, outcomes))), default=0)


def _entry_row(name, result, outcomes):
    failing = {pair: outcome for pair, outcome in outcomes.items() if outcome.verdict != "pass"}
    others = [
        f"{o.dtype} {o.check}: {o.counts[o.verdict]} of {sum(o.counts.values())} {o.verdict}"
        for pair, o in failing.items()
        if pair not in _headline_checks(name)
    ]
    notes = [f"{limit} samples"] if (limit := _limit(name, outcomes)) else []
    differs = any(outcome.counts.get("differs") for outcome in outcomes.values())
    notes += [rule.reason for rule in rules_for(name) if differs or rule.kind not in ("differs", "rounding")]
    notes += [MISSING[name]] if result == "missing" and name in MISSING else []
    # A failure that no rule explains is shown by its first sample's own message.
    problems = (o.examples[o.verdict][0].partition("): ")[2] for o in failing.values() if o.verdict != "differs")
    notes += [f"`{problem[:140].replace('`', '')}`" for problem in list(problems)[:1]]
    return _row(f"`{name}`", result, "; ".join(others), "; ".join(dict.fromkeys(notes)))


def _coverage_rows(found):
    groups = defaultdict(list)
    for name, outcomes in found.items():
        entry = harness.ENTRIES[name]
        for dtype, check in harness.planned(name, checks.DTYPES, checks.CHECKS) if translate.exists(entry) else ():
            label = "float32" if dtype == checks.main_dtype(entry) else dtype
            groups[check, label].append(outcomes.get((dtype, check)))
    for check, dtype in filter(groups.__contains__, product(checks.CHECKS, checks.DTYPES)):
        run = list(filter(None, groups[check, dtype]))
        samples = sum((Counter(o.counts) for o in run), Counter())
        yield _row(
            check,
            dtype,
            len(groups[check, dtype]),
            *(sum(o.tier == tier for o in run) for tier in reversed(harness.TIERS)),
            sum(o.limit is None for o in run),
            sum(o.verdict == "pass" for o in run),
            f"{samples['pass']:,} of {samples.total():,}",
        )


def _omitted_rows():
    by_reason = defaultdict(list)
    for name in filter(is_left_out, sorted(harness.ENTRIES)):
        by_reason[next(rule.reason for rule in rules_for(name) if rule.kind == "left out")].append(f"`{name}`")
    return [_row(reason, ", ".join(names)) for reason, names in by_reason.items()]


def write():
    """Write the page, and return its headline in brief."""
    found = _strongest()
    results = {name: _result(name, found[name]) for name in sorted(harness.ENTRIES) if not is_left_out(name)}
    tally = Counter(results.values())
    passing = [name for name, result in results.items() if result.startswith("pass")]
    passed = len(passing)
    verdicts = sum((Counter(o.counts) for outcomes in found.values() for o in outcomes.values()), Counter())
    page = _PAGE.format(
        passed=passed,
        complete=sum(not _limit(name, found[name]) for name in passing),
        as_shipped=sum(all(o.tier == "fused" for o in _headline_outcomes(name, found[name])) for name in passing),
        samples=verdicts.total(),
        verdicts=", ".join(f"{count:,} `{verdict}`" for verdict, count in verdicts.most_common()),
        quick_flags=harness.QUICK_FLAGS,
        total=len(results),
        rate=passed / len(results),
        left_out=len(harness.ENTRIES) - len(results),
        everything=len(harness.ENTRIES),
        results="\n".join(_row(result, tally[result], text) for result, text in _MEANINGS.items() if tally[result]),
        torch=torch.__version__.partition("+")[0],
        jax=jax.__version__,
        machine=platform.machine(),
        coverage="\n".join(_coverage_rows(found)),
        slack=compare.SLACK,
        half_slack=compare.HALF_SLACK,
        ratio=compare.ERROR_RATIO,
        entries="\n".join(_entry_row(name, result, found[name]) for name, result in results.items()),
        omitted="\n".join(_omitted_rows()),
    )
    PATH.parent.mkdir(exist_ok=True)
    PATH.write_text(page, encoding="utf-8")
    return f"{passed} of {len(results)} entries pass on float32 values and gradients: {dict(tally)}"
