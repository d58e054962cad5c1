import os
import subprocess
import sys
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from jax import lax
from jax.interpreters import mlir

import facade
from facade import nn
from facade.nn import functional as F
from facade.runtime import disk_cache, fingerprints, tiers, xla


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FACADE_CACHE_DIR", str(tmp_path / "programs"))
    return tmp_path / "programs"


def in_a_new_run(compute=lambda: (facade.tensor([1.0, 2.0]) * 3).sum().item()):
    """The result, and how many programs came from the disk."""
    tiers.forget()
    before = facade.stats().loads
    with tiers.forced("fused"):
        return compute(), facade.stats().loads - before


def test_a_second_run_loads_the_program(folder):
    assert [in_a_new_run(), in_a_new_run()] == [(9, 0), (9, 1)]
    assert jax.config.jax_compilation_cache_dir is None


def test_programs_that_differ_only_deep_in_a_constant_are_kept_apart(folder):
    def total(last):
        table = np.arange(5000, dtype=np.float32)
        table[2500] = last
        return lambda: facade.wrap_jax(lambda x: x * table)(facade.ones(5000))[2500].item()

    assert [in_a_new_run(total(last))[0] for last in (1, 2)] == [1, 2]


def test_a_second_run_neither_tunes_nor_lowers_a_training_step(folder, monkeypatch):
    def step():
        facade.manual_seed(0)
        model = nn.Sequential(nn.Embedding(9, 8), nn.Conv1d(5, 4, 3), nn.Dropout(), nn.LayerNorm(6))
        F.cross_entropy(model(facade.randint(9, (2, 5))), facade.randint(4, (2, 6))).backward()
        return model[0].weight.grad.tolist()

    first, _ = in_a_new_run(step)
    monkeypatch.setattr(xla, "_lowering", Mock(wraps=xla._lowering))
    second, loads = in_a_new_run(step)
    assert second == first and loads and not xla._lowering.called


def looped(body):
    return lambda x: lax.scan(lambda total, row: (body(total, row), None), x[0], x)[0]


def of_another_library(lowering):
    primitive = type(lax.add_p)("neg")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(lowering, multiple_results=False))
    return primitive.bind


TWINS = {
    "a parameter": (lambda x: lax.cumsum(x, 0), lambda x: lax.cumsum(x, 0, reverse=True)),
    "the order of operands": (lambda x: x - x.T, lambda x: x.T - x),
    "the sign of a zero": (lambda x: x / (x * 0.0), lambda x: x / (x * -0.0)),
    "an inner dtype": (lambda x: (x / 3).astype("float16") * x, lambda x: (x / 3).astype("bfloat16") * x),
    "a loop's body": (looped(lax.add), looped(lax.sub)),
    "a constant in a loop": (looped(lambda a, b: a + 2 * b), looped(lambda a, b: a + 3 * b)),
    "a reduction's function": (
        lambda x: lax.reduce(x, 0.0, lambda a, b: a + b, [0]),
        lambda x: lax.reduce(x, 0.0, lambda a, b: a * b, [0]),
    ),
    "a lowering": (of_another_library(lax.neg), of_another_library(lax.exp)),
}


@pytest.mark.parametrize("twins", TWINS.values(), ids=TWINS)
def test_programs_that_differ_in_one_thing_are_kept_apart(folder, twins):
    def computing(function):
        return lambda: facade.wrap_jax(function)(facade.tensor([[1.0, 2.0], [4.0, 8.0]])).tolist()

    (first, _), (second, loads) = (in_a_new_run(computing(function)) for function in twins)
    assert first != second and not loads


def test_a_change_to_the_source_or_to_a_setting_of_jax_misses(folder, monkeypatch):
    in_a_new_run()
    with jax.threefry_partitionable(not jax.config.jax_threefry_partitionable):
        assert in_a_new_run() == (9, 0)
    monkeypatch.setattr(fingerprints, "_SOURCES", ["edited"])
    assert in_a_new_run() == (9, 0)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:99] + b"??" + b[101:]])
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    in_a_new_run()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [in_a_new_run(), in_a_new_run()] == [(9, 0), (9, 1)]


def test_another_users_program_is_not_run(folder, monkeypatch):
    in_a_new_run()
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    assert in_a_new_run() == (9, 0)


def test_the_least_recently_used_programs_make_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("FACADE_CACHE_MB", "1")
    folder.mkdir()
    for age, name in enumerate(["notes.txt", *(f"{n}{disk_cache.SUFFIX}" for n in range(4))]):
        (folder / name).write_bytes(bytes(400_000))
        os.utime(folder / name, (age, age))
    in_a_new_run()
    assert sorted(path.stem for path in folder.iterdir() if len(path.stem) < 9) == ["2", "3", "notes"]
    assert in_a_new_run() == (9, 1)


@pytest.mark.parametrize("name, value", [("FACADE_CACHE_DIR", ""), ("FACADE_CACHE_MB", "0")])
def test_it_can_be_turned_off(tmp_path, monkeypatch, name, value):
    monkeypatch.delenv("FACADE_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(name, value)
    assert [in_a_new_run(), in_a_new_run()] == [(9, 0), (9, 0)]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name, value", [("FACADE_CACHE_DIR", __file__), ("FACADE_CACHE_MB", "2 GB")])
def test_a_bad_setting_is_named_and_costs_nothing_else(folder, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.warns(UserWarning, match=name):
        assert in_a_new_run()[0] == 9


TRAIN = """
import facade
facade.manual_seed(0)
weight = facade.nn.Parameter(facade.rand(3, 3) + facade.eye(3))
optimizer = facade.optim.Adam([weight])
for _ in range(3):
    optimizer.zero_grad()
    facade.linalg.inv(weight).square().sum().backward()
    optimizer.step()
print(weight.tolist(), facade.stats().loads == facade.stats().compiles > 0)
"""


def test_processes_share_it_at_once_and_get_the_same_numbers(folder):
    def start():
        return subprocess.Popen([sys.executable, "-c", TRAIN], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    together = [process.communicate()[0].rsplit(maxsplit=1) for process in (start(), start())]
    later = start().communicate()[0].rsplit(maxsplit=1)
    assert together[0][0] == together[1][0] and later == [together[0][0], b"True"]
