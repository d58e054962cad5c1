"""After a loss was read before `backward()`, the update is launched without being recorded."""

import copy
import threading
from unittest.mock import Mock

import jax
import numpy as np
import pytest
import torch

import facade
from facade.runtime import direct, fused
from tests.counting import counted, cuts_of
from tests.oracle import agree, as_numpy, sample


@pytest.fixture
def recorded(monkeypatch):
    """Gains an item for each update that is recorded."""
    updates, record = [], direct.record_routine
    monkeypatch.setattr(direct, "record_routine", lambda *call: updates.append(None) or record(*call))
    return updates


class Training:
    def __init__(self, lib, name="Adam", **options):
        self.lib, self.steps = lib, 0
        self.weights = [sample(lib, *s, seed=n, requires_grad=True) for n, s in enumerate([(4, 6), (6,), (6, 3), (3,)])]
        groups = [{"params": self.weights[::2], "weight_decay": 0.1}, {"params": self.weights[1::2], "lr": 0.03}]
        self.optimizer = getattr(lib.optim, name)(groups, **options)

    def backward(self, labels=(0, 1, 2, 1, 0)):
        first, shift, second, last_shift = self.weights
        self.optimizer.zero_grad()
        scores = (sample(self.lib, 5, 4, seed=self.steps) @ first + shift).tanh() @ second + last_shift
        self.loss = self.lib.nn.functional.cross_entropy(scores, self.lib.tensor(labels))
        self.loss.item()
        self.loss.backward()

    def run(self, count):
        for _ in range(count):
            self.backward()
            self.optimizer.step()
            self.steps += 1
        return self

    def everything(self):
        return self.weights, [dict(sorted(self.optimizer.state[weight].items())) for weight in self.weights]


@pytest.mark.parametrize(
    ("name", "options"),
    [("SGD", {}), ("SGD", {"momentum": 0.9}), ("Adam", {"amsgrad": True}), ("AdamW", {}), ("NAdam", {}), ("ASGD", {})],
)
def test_it_gives_pytorchs_weights_and_state_under_a_schedule(name, options, recorded):
    def train(lib):
        training = Training(lib, name, **options).run(2)
        recorded.clear()
        for rate in (0.02, np.float64(0.01), 0, 0.05):
            training.optimizer.param_groups[0]["lr"] = rate
            training.run(1)
        assert not recorded
        return training.everything()

    agree(train, rtol=1e-4)


def test_it_is_one_launch_of_the_program_that_recording_compiled_and_is_explained(recorded):
    training = Training(facade).run(1)
    assert counted(lambda: training.run(3)) == (0, 6) and len(recorded) == 1
    read, update = cuts_of(lambda: training.run(1))
    assert (read.cause, update.cause, update.fused) == ("a loss was read", "a training step ended", True)
    assert update.site.filename == __file__ and len(recorded) == 1


def keeping_a_tape(training):
    total = (training.weights[0] ** 3).sum()
    total.detach().item()
    return lambda: (facade.autograd.grad(total, training.weights[0])[0] / 3).sqrt() * training.signs


def keeping_a_copy(training):
    return copy.deepcopy(training.weights[0]).detach


def keeping_a_jax_array(training):
    array = jax.dlpack.from_dlpack(training.weights[0].detach())
    return lambda: facade.tensor(np.asarray(array))


def keeping_the_shared_array(training):
    array = training.weights[0].detach().jax()
    return lambda: facade.tensor(np.asarray(array))


def keeping_work_in_another_thread(training):
    made = []
    thread = threading.Thread(target=lambda: made.append(training.weights[0].detach() * 1))
    thread.start()
    thread.join()
    return made.pop


@pytest.mark.parametrize(
    "keep",
    [keeping_a_tape, keeping_a_copy, keeping_a_jax_array, keeping_the_shared_array, keeping_work_in_another_thread],
)
def test_an_old_weight_that_is_still_needed_survives(keep):
    training = Training(facade, lr=0.1).run(3)
    training.backward()
    before = as_numpy(training.weights[0])
    training.signs = facade.tensor(np.sign(before))
    old = keep(training)
    training.optimizer.step()
    np.testing.assert_allclose(as_numpy(old()), before, rtol=1e-5)
    assert np.abs(as_numpy(training.weights[0]) - before).max() > 0.01


def test_a_weight_that_another_thread_picks_up_during_the_launch_can_be_read(monkeypatch, recorded):
    training, picked, launch = Training(facade).run(3), [], fused.Program.launch
    training.backward()
    recorded.clear()
    monkeypatch.setattr(
        fused.Program, "launch", lambda *call: picked.append(training.weights[0]._value()) or launch(*call)
    )
    training.optimizer.step()
    monkeypatch.undo()
    expected = as_numpy(training.weights[0])
    assert not recorded
    training.run(2)
    np.testing.assert_array_equal(picked[0].buffer, expected)


def test_parameters_that_miss_steps_keep_their_own_counts():
    def train(lib):
        training = Training(lib).run(3)
        for missing in (0, 2, 2, None, 1, None, None):
            training.backward()
            if missing is not None:
                training.weights[missing].grad = None
            training.optimizer.step()
        return training.everything()

    agree(train, rtol=1e-4)


def test_views_of_the_weights_see_it_and_the_versions_move():
    def train(lib):
        training = Training(lib).run(3)
        row, version = training.weights[0].detach()[1], training.weights[0]._version
        row.tolist()
        training.run(2)
        return row, training.weights[0]._version > version

    agree(train, rtol=1e-4)


def test_a_bad_label_leaves_the_weights_as_they_were():
    training = Training(facade).run(3)
    before = [*map(as_numpy, training.weights)]
    with pytest.raises(IndexError):
        training.backward(labels=(0, 1, 7, 1, 0))
    training.loss.backward()
    with pytest.raises(IndexError):
        training.optimizer.step()
    np.testing.assert_equal([*map(as_numpy, training.weights)], before)


def test_a_launch_that_fails_is_left_to_the_recorder(monkeypatch):
    def train(lib):
        training = Training(lib).run(3)
        training.backward()
        if lib is torch:
            training.optimizer.step()
        else:
            with monkeypatch.context() as patch, pytest.warns(UserWarning, match="no room"):
                patch.setattr(fused.Program, "launch", Mock(side_effect=RuntimeError("no room")))
                training.optimizer.step()
        return training.run(2).everything()

    agree(train, rtol=1e-4)
