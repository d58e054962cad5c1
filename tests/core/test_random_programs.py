"""Seeded random programs of views, writes and reads give PyTorch's values and gradients in every tier.

A program is a list of Python statements. It is grown on PyTorch, so it holds only statements that PyTorch accepts.
"""

import random
import warnings
from functools import cache

import numpy as np
import pytest
import torch

import facade
from tests.oracle import assert_same, sample

PRELUDE = """
w, u = sample(lib, 3, 4, requires_grad=True), sample(lib, 4, seed=1, requires_grad=True)
t = [w * 2, sample(lib, 3, 4, seed=2)]
places, seen = lib.tensor([2, -1, 0, 1]), []
"""
# In a template, `a` and `b` are earlier tensors, `i` and `j` are small indices and `k` a number.
VIEWS = [
    "{a}[{i}]",
    "{a}[..., {i}]",
    "{a}[1:]",
    "{a}[..., ::2]",
    "{a}[lib.tensor({i}) + 0]",
    "{a}[None]",
    "{a}.squeeze()",
    "{a}.view(-1)",
    "{a}.view(2, -1)",
    "{a}.reshape(-1)",
    "{a}.contiguous()",
    "{a}.transpose(0, -1)",
    "{a}.diagonal({i})",
    "{a}.unfold(-1, 2, 2)",
    "{a}.unfold(-1, 2, 1)[..., {i}]",
    "{a}.expand(2, *{a}.shape)[{i}]",
    "{a}.as_strided((2, 2), (1, 4))",
    "{a}.chunk(2)[{i}]",
    "{a}.unbind(-1)[{i}]",
    "{a}.detach()",
    "{a}.data",
    "w[{i}]",
]
# PyTorch's arithmetic copies the strides of its operands, and facade's does not, so results are made contiguous.
COPIES = [
    f"({code}).contiguous()"
    for code in ("{a} * {k}", "{a} + {b}", "{a} + u", "{a}.clone() * {b}.clone()", "{a}[[{i}, 0]]")
]
SOURCES = ["{k}", "u[{i}]", "u", "w[{i}, :2]", "{b}.clone()", "{b}.sum()"]
WRITES = [
    "{a}.mul_({k})",
    "{a}.add_({source})",
    "{a}.copy_({source})",
    "{a}.fill_({source})",
    "{a}.zero_()",
    "{a}[{i}] = {source}",
    "{a}[..., 1:] = {source}",
    "{a}[..., {i}] += {source}",
    "{a}[[{i}]] = {source}",
    "{a}[{a} > 0.3] = {source}",
    "{a}[{a} < 0.3] *= {k}",
    "{a}.index_add_(0, lib.tensor([{i}]), {a}[:1] * {k})",
    "{a}.data.add_({k})",
    "lib.mul({a}.detach().clone(), {k}, out={a})",
]
RESHAPES = ["{a}.unsqueeze_(0)", "{a}.squeeze_()", "{a}.transpose_(0, -1)"]
REPOINTS = ["w.data = w.data * {k}", "t.append(lib.zeros(1)); t[-1].data = {a}"]
READS = ["seen.append({a}.detach().clone())", "seen.append({a}.tolist())", "seen.append({a}.sum().item())"]
# Single elements have shorter paths. Their programs do without `as_strided`, which from one element reaches beyond its
# input, where the gradient is a documented difference.
POINT_VIEWS = [code for code in VIEWS if "as_strided" not in code] + 2 * [
    "{a}[{i}][{j}]",
    "{a}[{i}, {j}]",
    "{a}[places[1:][{i}]]",
    "{a}[places[{j}], np.int64({i})]",
]
POINT_WRITES = WRITES + 2 * [
    "{a}[{i}] += {source}",
    "{a}[{i}][{j}] = {source}",
    "{a}[{i}][{j}] += {source}",
    "{a}[{i}, {j}] = {source}",
    "{a}[{i}, places[{j}]] *= {k}",
    "{a}[{i}] = {a}.detach()[{j}]",
    "{a}[{i}, {j}] -= {source}",
    "{a} += {source}",
    "place = lib.tensor([{i}]).sum(); {a}[place] += {source}",
    "seen.append({a}[{i}, {j}].item())",
    "seen.append({a}.item())",
]
ENDING = """
loss = w.sum() + u.sum() + sum((x * sample(lib, *x.shape, seed=n)).sum() for n, x in enumerate(t))
loss.backward()
result = seen, t, [x.requires_grad for x in t], w.grad, u.grad
"""


def execute(lib, statements):
    scope = {"lib": lib, "np": np, "sample": sample}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec("\n".join([PRELUDE, *statements]), scope)
    return scope


def random_statement(rng, count, points):
    def fill(template):
        a, b = (f"t[{rng.randrange(count)}]" for _ in range(2))
        names = {"a": a, "b": b, "i": rng.choice([0, 1, -1]), "k": rng.choice([0.5, -1.5, 2])}
        if points:
            names["j"] = rng.choice([0, 1, -1])
        return template.format(**names, source=rng.choice(SOURCES).format(**names))

    views, writes = (POINT_VIEWS, POINT_WRITES) if points else (VIEWS, WRITES)
    (templates,) = rng.choices([views, COPIES, writes, RESHAPES, REPOINTS, READS], [7, 1, 8, 1, 0.5, 2])
    code = fill(rng.choice(templates))
    if templates in (views, COPIES):
        return f"t.append({code})"
    return f"with lib.no_grad(): {code}" if templates is writes and rng.random() < 0.25 else code


@cache
def random_program(seed, length, points):
    rng, statements, count = random.Random(seed), [], 2
    while len(statements) < length:
        statement = random_statement(rng, count, points)
        try:
            count = len(execute(torch, [*statements, statement, ENDING])["t"])
        except (RuntimeError, IndexError, TypeError):
            continue
        statements.append(statement)
    return statements


def check(seed, length, points=False):
    statements = random_program(seed, length, points)
    print(*statements, sep="\n")
    ours, theirs = (execute(lib, [*statements, ENDING])["result"] for lib in (facade, torch))
    assert_same(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("points", [False, True])
def test_random_programs_match_pytorch(seed, points):
    with facade.runtime.tiers.forced("host"):
        check(seed, 16, points)


@pytest.mark.parametrize("seed", range(30, 45))
def test_random_programs_match_pytorch_if_their_tensors_count_as_large(seed, monkeypatch):
    monkeypatch.setattr("facade.functions.points.LARGE_VIEW", 1)
    with facade.runtime.tiers.forced("host"):
        check(seed, 16, points=True)


@pytest.mark.parametrize("seed", [100, 101])
@pytest.mark.parametrize("points", [False, True])
@pytest.mark.sampled(every=2)
def test_random_programs_match_pytorch_in_every_tier(seed, points, tier):
    check(seed, 10, points)
