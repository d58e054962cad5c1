import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import facade
from benchmarks import operators, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.measuring import Runner, Timing, runner_apart, runner_for
from benchmarks.steps import LOSS_TOLERANCES, compare
from benchmarks.workloads import Workload

MINIATURES = {
    "lstm": Workload("lstm", {"width": 8, "vocabulary": 11}, (3, 5)),
    "resnet": Workload("resnet", {"width": 4, "depth": 1, "classes": 10}, (4, 3, 8, 8)),
    "gpt2": workloads.gpt(layers=1, width=8, batch=2, context=4, tied=True)._replace(dtype="bfloat16"),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", MINIATURES)
def test_the_contenders_train_the_same_model(name):
    workload = MINIATURES[name]
    weights, batches = workload.initial_weights(torch), workload.batches(3)
    steps = [CONTENDERS[contender].step(workload, weights, "cpu") for contender in ("eager", "facade", "jit")]
    expected, *found = ([step(*batch) for batch in batches] for step in steps)
    np.testing.assert_allclose(found, [expected] * 2, rtol=LOSS_TOLERANCES[workload.dtype])


def test_steps_whose_losses_differ_are_not_timed():
    runners = {"facade": Runner(lambda x, y: 1.0, [(0, 0)]), "eager": Runner(lambda x, y: 1.01, [(0, 0)])}
    with pytest.raises(AssertionError, match="the losses of facade are not those of eager"):
        compare(runners, MINIATURES["lstm"], rounds=1)


def test_a_ratio_holds_when_the_machine_slows_down_within_a_round():
    assert Timing([2, 2, 4, 4, 4]).over(Timing([1, 1, 1, 2, 2])) == 2


@pytest.mark.sweep
def test_a_contender_in_its_own_process_gives_the_same_losses():
    workload = MINIATURES["lstm"]
    arguments = "facade", workload, workload.initial_weights(torch), "cpu"
    with runner_apart(*arguments) as apart:
        np.testing.assert_allclose(apart.losses(), runner_for(*arguments).losses(), rtol=1e-5)
        assert apart.compiles() == 1


def test_gpt2_small_has_its_published_size():
    assert sum(weight.numel() for weight in workloads.GPT2_SMALL.build(facade).parameters()) == 124_439_808


@pytest.mark.parametrize("operation", ["x.scatter_add(1, places, x)", "F.unfold(images, 3)"])
def test_an_operator_is_timed_on_the_same_data_in_both_libraries(operation):
    found, expected = (operators.step_of(library, operation)() for library in (facade, torch))
    assert expected > 0 and found == pytest.approx(expected, rel=1e-3)


def test_losses_are_compared_with_tensorfloat32_off_and_steps_timed_with_it_on(monkeypatch):
    ours, theirs = facade.backends.cudnn, SimpleNamespace()  # PyTorch's operator database locks its real switches.
    monkeypatch.setitem(sys.modules, "torch.backends.cudnn", theirs)
    monkeypatch.setattr(ours, "allow_tf32", True)
    runner = Runner(lambda: ours.allow_tf32 + theirs.allow_tf32, [()] * 5)
    assert runner.losses_before_tf32(2) == [0, 0, 2]
