"""The database's small samples, made ready to run on facade as a notebook would run them."""

from contextlib import suppress

import torch

import facade
from facade.runtime import tiers
from tests.parity import checks, harness, translate
from tests.parity.rules import is_left_out

NAMES = [name for name, entry in harness.ENTRIES.items() if not is_left_out(name) and translate.exists(entry)]
MAX_ELEMENTS = 20_000


def actions(name, limit, dtype="main"):
    """For up to `limit` samples, a function that computes the result. No graph counts as having come before."""
    entry = harness.ENTRIES[name]
    dtype = checks.main_dtype(entry) if dtype == "main" else dtype
    if not checks.applies("values", entry, getattr(torch, dtype)):
        return
    for case in harness.cases_of(entry, harness.Outcome(name, dtype, "values", "host", limit)):
        if sum(tensor.numel() for tensor in translate.tensors_in(case.sample)) > MAX_ELEMENTS:
            continue
        try:
            trial = case.trial(facade)
        except NotImplementedError:
            continue
        facade.sync()
        tiers.forget()
        yield lambda trial=trial: _compute(trial)


def _compute(trial):
    with suppress(NotImplementedError):
        result = trial.sample.feed(trial.operator)
        facade.sync()
        return result
