"""Grows a random step on PyTorch, compiles it on facade as one program, and compares the two.

Its arrays are large enough to be tuned for the CPU. With several devices, they are split over a mesh instead.
"""

import math
import random
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch

import facade
from facade import sharding
from facade.runtime import tiers
from tests.oracle import as_numpy
from tests.random_steps.statements import COMPARING, INTEGER, MOVING, SMOOTH

SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 128, 257, 500, 1024]
MAX_ELEMENTS = 300_000
# The dtypes, the statements, and the error that is allowed as a share of the largest value.
KINDS = {
    "smooth": (["float32", "float32", "float64"], MOVING + SMOOTH, 3e-4),
    "half": (["bfloat16", "bfloat16", "float16"], MOVING + SMOOTH, 6e-2),
    "exact": (["float64"], MOVING + COMPARING, 1e-9),
    "integer": (["int64", "int32", "int16", "uint8"], MOVING + COMPARING + INTEGER, 0),
}


class Step(NamedTuple):
    kind: str
    seed: int
    dtype: str
    lines: list[str]
    """Each gives the next of `v0`, `v1` and so on."""

    def __str__(self):
        lines = (f"v{number} = {line}" for number, line in enumerate(self.lines))
        return f"{self.kind} {self.seed}, in {self.dtype}: {'; '.join(lines)}"


class Run:
    """One library's run of a step. Its data depend only on the seed, the turn and the line."""

    def __init__(self, lib, step, turn=0, dtype=None):
        self.lib, self.step, self.turn, self.dtype = lib, step, turn, getattr(lib, dtype or step.dtype)
        self.values, self.leaves = {}, []
        self._names = {"t": lib, "nn": lib.nn, "F": lib.nn.functional, "J": turn, "K": [0.5, 1.25, -2.0][turn]}
        self._names |= {"R": self._leaf, "N": self._layer, "I": self._indices, "B": self._broadcasting}
        self._names["M"] = lambda shape: self._indices(3, shape) == 0
        self._names["S"] = lambda x, dim, size: [*x.shape[:dim], size, *x.shape[dim + 1 :]]

    def evaluate(self, line):
        self._data = np.random.default_rng([self.step.seed, self.turn, len(self.values)])
        self._shapes = random.Random(f"{self.step.seed} {len(self.values)}")
        return eval(line, self._names | self.values)

    def _indices(self, size, shape):
        return self.lib.tensor(self._data.integers(size, size=tuple(shape)))

    def _broadcasting(self, x):
        return [self._shapes.choice([1, size]) for size in x.shape]

    def _leaf(self, shape, scale=1.0):
        if math.prod(shape) > MAX_ELEMENTS:
            raise ValueError("too large")
        data = self._data.standard_normal(tuple(shape)) * scale
        if self.step.kind in ("exact", "integer"):
            data = np.round(3 * data).astype(np.int64)
        # Rounded alike for every dtype that it is run in.
        leaf = self.lib.tensor(as_numpy(torch.tensor(data).to(getattr(torch, self.step.dtype)))).to(self.dtype)
        leaf = self._split(leaf, random.Random(self._shapes.random()))
        self.leaves.append(leaf.requires_grad_(self.step.kind in ("smooth", "half")))
        return leaf

    def _split(self, leaf, choices):
        if self.lib is torch or (count := facade.cpu.device_count()) == 1:
            return leaf
        dims = [dim for dim, size in enumerate(leaf.shape) if size % count == 0]
        return sharding.shard(leaf, sharding.Mesh(), [*[None] * choices.choice(dims), "data"] if dims else [])

    def _layer(self, layer, x):
        weights = {name: self._leaf(each.shape, each.shape[-1] ** -0.5) for name, each in layer.named_parameters()}
        return self.lib.func.functional_call(layer.to(self.dtype), weights, (x,))

    def outcome(self):
        """The values that nothing else uses, then the gradients of a weighted sum of them."""
        for line in self.step.lines:
            self.values[f"v{len(self.values)}"] = self.evaluate(line)
        used = re.findall(r"\bv\d+", " ".join(self.step.lines))
        results = [value for name, value in self.values.items() if name not in used]
        self.values.clear()  # Or the program would have to give them all.
        weighted = [(x * self.lib.arange(x.numel()).cos().view(x.shape)).sum() for x in results if x.requires_grad]
        if weighted:
            results += self.lib.autograd.grad(sum(weighted), self.leaves, materialize_grads=True)
        facade.sync()
        return [(str(each.dtype), as_numpy(each)) for each in results]


def _expression(template, values, choices):
    names = [*values]
    name = names[-1] if choices.random() < 0.8 else choices.choice(names)
    shape = [*values[name].shape]
    d, e = choices.choices(range(len(shape)), k=2)
    n, ds = shape[d], tuple(choices.sample(range(len(shape)), choices.randint(1, len(shape))))
    blanks = {"x": name, "y": choices.choice(names), "d": d, "e": e, "ds": ds, "n": n, "w": shape[-1], "sh": shape}
    blanks |= {"i": choices.randrange(n), "k": choices.randint(1, n), "m": choices.choice(SIZES[:20]), "at": ":, " * d}
    blanks |= {"tf": choices.random() < 0.5, "c": lambda *options: choices.choice(options)}
    return eval(f"f'''{template.strip()} '''", blanks).strip()


def grown(kind, seed):
    """A step of statements that PyTorch accepts, and whose results are of moderate size."""
    choices, (dtypes, statements, _), shape = random.Random(seed), KINDS[kind], []
    while not 3000 <= math.prod(shape) <= 30_000:
        shape = choices.choices(SIZES, k=choices.choice([2, 2, 3, 3, 4, 5]))
    step = Step(kind, seed, choices.choice(dtypes), [])
    run, length, line = Run(torch, step), choices.choice([3, 4, 6, 9]), f"R({shape})"
    while len(step.lines) < length:
        with suppress(Exception), torch.no_grad():
            value = run.evaluate(line)
            if 1 < value.numel() <= MAX_ELEMENTS and (kind == "integer" or value.double().abs().max() < 1e4):
                run.values[f"v{len(step.lines)}"] = value
                step.lines.append(line)
        line = _expression(choices.choice([*filter(None, statements.splitlines())]), run.values, choices)
    return step


def _error(found, expected):
    if found.shape != expected.shape:
        return math.inf
    if expected.dtype.kind != "f":
        return np.count_nonzero(found != expected) / max(expected.size, 1)
    return np.abs(found - expected.astype(np.float64)).max(initial=0) / (np.abs(expected).max(initial=0) + 0.01)


def fault_in(kind, seed, announce=lambda step: None):
    """How facade's results differ from PyTorch's, or None. Ten times PyTorch's own rounding error is allowed too."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "facade could not")
        announce(step := grown(kind, seed))
        for turn in range(3 if re.search(r"\b[JK]\b", " ".join(step.lines)) else 1):
            try:
                theirs = Run(torch, step, turn).outcome()
                precise = Run(torch, step, turn, "float64").outcome() if kind in ("smooth", "half") else theirs
            except (RuntimeError, IndexError, ValueError):  # It has no such gradient, or refuses this turn's numbers.
                break
            with tiers.forced("fused"):
                ours = Run(facade, step, turn).outcome()
            for number, ((dtype, a), (wanted, b), (_, truth)) in enumerate(zip(ours, theirs, precise, strict=True)):
                error = min(_error(a, b), _error(a, truth) - 10 * _error(b, truth))
                if dtype != wanted or (np.isfinite(b).all() and not error <= KINDS[kind][2]):
                    return f"{step}\nturn {turn}, result {number}: {dtype} for {wanted}, off by {_error(a, b):.2g}"
    return None
