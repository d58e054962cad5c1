"""Compares the layers with PyTorch's `module_db`: reprs, outputs, gradients and state, training and evaluating.

python -m tests.modules.sweep [NAMES]
"""

import argparse
import copy
import random
import sys
import warnings

import torch
from torch.testing._internal.common_modules import module_db

import facade
from tests.modules.twins import run
from tests.oracle import assert_same
from tests.parity.translate import convert, describe

ENTRIES = {entry.module_cls.__name__: entry for entry in module_db}


def translated(value, lib):
    """A private copy of a sample's arguments, which may include modules and packed sequences."""
    if isinstance(value, torch.nn.Module):
        return copy.deepcopy(value) if lib is torch else _rebuilt_module(value)
    if isinstance(value, torch.nn.utils.rnn.PackedSequence):
        return lib.nn.utils.rnn.PackedSequence(*convert(tuple(value), lib))
    if isinstance(value, torch.nn.Parameter):
        return lib.nn.Parameter(convert(value, lib), value.requires_grad)
    if isinstance(value, dict):
        return {key: translated(item, lib) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(translated(item, lib) for item in value)
    return convert(value, lib)


def _rebuilt_module(module):
    home = getattr(facade.nn.modules, type(module).__module__.rpartition(".")[2])
    twin = object.__new__(getattr(home, type(module).__name__))
    twin.__setstate__(translated(vars(module), facade))
    return twin


def _built(lib, name, given, training):
    module = getattr(lib.nn, name)(*translated(given.args, lib), **translated(given.kwargs, lib))
    for part in module.modules():  # The two libraries draw different random numbers.
        if isinstance(part, lib.nn.Dropout):
            part.p = 0.0
        elif isinstance(getattr(part, "dropout", None), float):
            part.dropout = 0.0
    return module.float().train(training)


def check(name, case, training):
    theirs, ours = (_built(lib, name, case.constructor_input, training) for lib in (torch, facade))
    assert repr(ours) == repr(theirs), f"{ours!r} should print as {theirs!r}"
    given = case.forward_input
    if name.startswith("Lazy"):
        theirs(*given.args, **given.kwargs)
    ours.load_state_dict(translated(dict(theirs.state_dict()), facade))
    results = [
        run(lib, module, *translated(given.args, lib), **translated(given.kwargs, lib))
        for lib, module in ((facade, ours), (torch, theirs))
    ]
    assert_same(*results, rtol=1e-3, atol=1e-4)


def cases_of(name, limit=None):
    """Pairs of a sample and a mode: all of them, or a seeded choice."""
    entry, cases = ENTRIES[name], []
    torch.manual_seed(0)
    random.seed(0)
    for training in (True, False):
        found = entry.module_inputs_func(entry, "cpu", torch.float32, requires_grad=True, training=training)
        cases += [(case, training) for case in found if case.forward_input is not None]
    return cases if limit is None or limit >= len(cases) else random.Random(name).sample(cases, limit)


def failures_of(name, cases):
    for case, training in cases:
        try:
            check(name, case, training)
        except Exception as error:
            inputs = [describe([*i.args, *i.kwargs.items()]) for i in (case.constructor_input, case.forward_input)]
            yield f"{name} {' on '.join(inputs)}, training={training}: {type(error).__name__}: {str(error)[:500]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="layers to check (default: all)")
    parser.add_argument("--limit", type=int, help="the most cases to check of each layer")
    options = parser.parse_args()
    if unknown := set(options.names) - set(ENTRIES):
        parser.error(f"module_db has no {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    names, matched, total, failed = options.names or list(ENTRIES), 0, 0, 0
    for name in names:
        cases = cases_of(name, options.limit)
        failures = list(failures_of(name, cases))
        matched, total, failed = matched + (not failures), total + len(cases), failed + len(failures)
        if failures:
            print(f"{name}: {len(failures)} of {len(cases)} cases differ", *failures[:2], sep="\n  ", flush=True)
    print(f"{matched} of {len(names)} layers match in every case; {total - failed} of {total} cases match")
    return matched < len(names)


if __name__ == "__main__":
    sys.exit(main())
