"""A model that is called again and again without gradients gets a program, with or without reads between the calls."""

import gc
from itertools import pairwise

import numpy as np
import pytest
import torch

import facade
from facade.runtime import evaluation, tiers
from tests.counting import cuts_of
from tests.oracle import agree, sample


@pytest.fixture(autouse=True)
def afresh():
    facade.sync()
    tiers.forget()


def network(lib, layers=20):
    widths, model = [4, *range(5, 4 + layers), 4], lib.nn.Sequential()
    for before, after in pairwise(widths):
        layer = lib.nn.Linear(before, after)
        layer.load_state_dict({"weight": sample(lib, after, before) / before**0.5, "bias": sample(lib, after) / 9})
        model.extend([layer, lib.nn.Tanh()])
    return model


def batches(lib, sizes):
    return [lib.tensor(np.random.default_rng(n).random((size, 4), np.float32)) for n, size in enumerate(sizes)]


def evaluate(lib, model, sizes):
    with lib.no_grad():
        return sum(model(x).square().sum() for x in batches(lib, sizes)).item()


def passes(cuts):
    return [(cut.fused, cut.compiles) for cut in cuts if cut.operations >= 40]


def test_an_evaluation_that_reads_only_its_total_runs_one_program_for_each_batch():
    model, sizes = network(facade), [3] * 10 + [2]
    evaluate(facade, model, sizes)
    assert passes(cuts_of(lambda: evaluate(facade, model, sizes)))[:-1] == [(True, 0)] * 10
    assert evaluate(facade, model, sizes) == pytest.approx(evaluate(torch, network(torch), sizes), rel=1e-4)


@pytest.mark.parametrize("reads", [False, True])
def test_a_window_on_a_growing_sequence_reuses_one_program(reads):
    def generate(lib):
        model, (rows,) = network(lib), batches(lib, [1])
        with lib.inference_mode():
            for _ in range(30):
                rows = lib.cat([rows, model(rows[-5:])[-1:] / 8])
                if reads:
                    rows.tolist()
        return rows

    assert passes(cuts_of(lambda: agree(generate, atol=1e-4)))[-15:] == [(True, 0)] * 15


def test_an_evaluation_that_reads_each_batch_stays_one_program():
    model = network(facade)
    cuts = cuts_of(lambda: [evaluate(facade, model, [3]) for _ in range(10)])
    assert len(cuts) == 10 and sum(cut.compiles for cut in cuts) == 1


def test_a_small_model_is_not_cut_apart():
    model = network(facade, layers=2)
    assert len(cuts_of(lambda: evaluate(facade, model, [3] * 20))) == 1


def test_a_teacher_inside_a_training_step_does_not_split_it():
    teacher, student = network(facade), network(facade, layers=1)
    optimizer = facade.optim.SGD(student.parameters(), lr=0.1)
    evaluate(facade, teacher, [3] * 10)

    def train():
        for x in batches(facade, [3] * 10):
            with facade.no_grad():
                target = teacher(x) + teacher(-x)
            optimizer.zero_grad()
            (student(x) - target).square().sum().backward()
            optimizer.step()

    assert passes(cuts_of(train)) == [(True, 1), *[(True, 0)] * 9]


def test_a_pass_that_raises_leaves_later_ones_watched():
    model = network(facade)
    with pytest.raises(RuntimeError), facade.no_grad():
        model(facade.ones(3, 5))
    assert passes(cuts_of(lambda: evaluate(facade, model, [3] * 10)))[-1] == (True, 0)


def test_a_model_is_forgotten_when_it_goes():
    model = network(facade, layers=1)
    evaluate(facade, model, [3])
    key = id(model)
    assert key in evaluation._habits
    del model
    gc.collect()
    assert key not in evaluation._habits
