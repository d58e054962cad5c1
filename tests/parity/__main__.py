"""Compare facade with PyTorch on the samples in PyTorch's operator database."""

import argparse
import gc
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from fnmatch import fnmatchcase

import torch

from tests.parity import checks, harness, report, store, translate
from tests.parity.rules import is_left_out

# Compiled programs pile up in a process, so workers are replaced after this many entries each.
ENTRIES_PER_WORKER = 40


def _options():
    def listed(text):
        return text.split(",")

    parser = argparse.ArgumentParser(prog="python -m tests.parity", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="entries or globs, such as add, max or 'linalg.*' (default: all)")
    add(
        "--tier", choices=harness.TIERS, default="fused", help="quick skips LLVM's optimiser; host uses NumPy if it can"
    )
    add("--dtypes", type=listed, default=checks.DTYPES, help="main is float32, or else a dtype that the entry has")
    add("--checks", type=listed, default=checks.CHECKS, help=f"out of {','.join(checks.CHECKS)}")
    add("--samples", type=int, metavar="N", help="a seeded choice of N samples for each dtype and check")
    add("--show", type=int, default=1, metavar="N", help="failing samples to print for each check, up to 8")
    add("--quiet", action="store_true", help="print only the entries that fail")
    add("--missing", action="store_true", help="list the entries that facade lacks, and run nothing")
    add("--resume", action="store_true", help="keep what passed in earlier runs, and run only the rest")
    add("--report", action="store_true", help="write docs/compatibility.md, as a run of all entries does")
    add("--workers", type=int, default=1, metavar="N")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(checks.CHECKS):
        parser.error(f"unknown checks: {sorted(unknown)}")
    if unknown := [pattern for pattern in options.names if not _matching([pattern])]:
        print(f"no entry matches {unknown}", file=sys.stderr)
    return options


def _matching(patterns):
    return [
        name
        for name, entry in harness.ENTRIES.items()
        if any(fnmatchcase(name, pattern) or pattern == entry.name for pattern in patterns)
    ]


def _plan(name, options, earlier):
    def passed(dtype, check):
        as_strong = harness.TIERS[harness.TIERS.index(options.tier) :] if options.tier != "host" else ["host"]
        found = (earlier.get((name, dtype, check, t, limit)) for t in as_strong for limit in (None, options.samples))
        return any(outcome is not None and outcome.verdict in ("pass", "differs") for outcome in found)

    return [pair for pair in harness.planned(name, options.dtypes, options.checks) if not passed(*pair)]


def _run(plans, options):
    """Yields each entry's outcomes. Workers are forked, because importing the database takes seconds."""
    gc.freeze()  # Or the workers spend a quarter of their time searching the database for garbage.
    names, size = list(plans), ENTRIES_PER_WORKER * options.workers
    for start in range(0, len(names), size):
        with ProcessPoolExecutor(options.workers, multiprocessing.get_context("fork")) as pool:
            jobs = {
                pool.submit(harness.run_entry, name, plans[name], options.tier, options.samples): name
                for name in names[start : start + size]
            }
            for job in as_completed(jobs):
                yield jobs[job], job.exception() or job.result()


def main():
    options = _options()
    torch.set_num_threads(1)
    if options.tier == "quick":
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {harness.QUICK_FLAGS}"
    names = [name for name in _matching(options.names or ["*"]) if not is_left_out(name)]
    missing = [name for name in names if not translate.exists(harness.ENTRIES[name])]
    if missing or options.missing:
        print(f"missing ({len(missing)} of {len(names)}):", *missing)
    if options.missing:
        return 0

    earlier = store.load() if options.resume else {}
    plans = {name: plan for name in names if name not in missing and (plan := _plan(name, options, earlier))}
    tally = Counter()
    for name, outcomes in _run(plans, options):
        if isinstance(outcomes, BaseException):
            text = f"crashed     {name} {outcomes!r}"
        else:
            store.save(outcomes)
            text = harness.summary(name, outcomes, options.show)
        verdict = text.split()[0]
        tally[verdict] += 1
        if verdict != "pass" or not options.quiet:
            print(text, flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    if options.report or not options.names:
        print(report.write())
    return int(any(tally[verdict] for verdict in ("wrong", "raises", "crashed")))


if __name__ == "__main__":
    sys.exit(main())
