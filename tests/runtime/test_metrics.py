"""Metrics that are worked out while their step is still running are that step's own."""

import threading

import jax
import numpy as np
import pytest
import torch

import facade
from facade.runtime import parcels, tiers
from facade.runtime.values import spec_of
from tests.counting import compiles, cuts_of
from tests.oracle import assert_same, sample


class StillRunning:
    """A result that claims not to be ready, so that a parcel is always opened."""

    def __init__(self, array):
        self.unsafe_buffer_pointer, self.is_ready = array.unsafe_buffer_pointer, bool


@pytest.fixture
def opened(monkeypatch):
    found, collect = [], parcels.Parcel.collect

    def collecting(self):
        array, self.array = self.array, StillRunning(self.array)
        try:
            found.append(collect(self))
        finally:
            self.array = array
        return found[-1]

    monkeypatch.setattr(parcels.Parcel, "collect", collecting)
    return found


def trainer(lib, dtype="float32", early=False):
    weights = [sample(lib, *shape, seed=1, dtype=dtype, requires_grad=True) for shape in [(16, 768), (768, 7)]]
    optimizer, random = lib.optim.SGD(weights, 0.01), np.random.default_rng(0)

    def step(shift=0):
        x, labels = (
            lib.tensor(random.normal(size=(64, 16)).astype(dtype)),
            lib.tensor(random.integers(7, size=64) + shift),
        )
        optimizer.zero_grad()
        scores = (x @ weights[0]).tanh() @ weights[1] / 16
        loss = lib.nn.functional.cross_entropy(scores, labels)
        if early:
            loss.item()
        loss.backward()
        optimizer.step()
        return loss, scores, labels

    return step


METRICS = {
    "accuracy": lambda loss, scores, labels: (scores.data.max(1)[1] == labels).sum().item(),
    "top three": lambda loss, scores, labels: scores.topk(3)[1].eq(labels[:, None]).any(1).float().mean().item(),
    "scores": lambda loss, scores, labels: scores.detach().tolist(),
    "scaled": lambda loss, scores, labels: ((loss * 64).sqrt() + scores.mean()).item(),
}


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("name", METRICS)
def test_a_metric_is_pytorchs_and_is_never_compiled(name, early, opened):
    ours, theirs, metric = trainer(facade, early=early), trainer(torch), METRICS[name]
    found = [metric(*ours())]
    assert compiles(lambda: found.extend(metric(*ours()) for _ in range(19))) == 0
    assert_same(found, [metric(*theirs()) for _ in range(20)], rtol=1e-3, atol=1e-4)
    assert len(opened) == 20


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_parcel_has_the_very_bits_of_the_result(dtype, opened):
    step = trainer(facade, dtype)
    for _ in range(100):
        _, scores, _ = outputs = step()
        early = scores.detach().numpy()
        assert early.dtype == dtype and early.tobytes() == np.asarray(scores.detach().jax()).tobytes()
        del outputs
    assert len(opened) == 100


@pytest.mark.parametrize("on_another_thread", [False, True])
def test_scores_that_are_read_after_a_later_step_are_their_own(on_another_thread, opened):
    expected, step, later = trainer(torch)()[1], trainer(facade), []
    first = step()
    if on_another_thread:
        thread = threading.Thread(target=lambda: later.append(step()))
        thread.start()
        thread.join()
    else:
        later.append(step())
    assert_same([first[1] * 1, first[1]], [expected] * 2, atol=1e-4)
    assert later and not opened


def test_a_failed_check_is_raised_by_a_metric_and_the_next_step_works(opened):
    step = trainer(facade)
    METRICS["accuracy"](*step())
    with pytest.raises(IndexError, match="out of bounds"):
        METRICS["accuracy"](*step(shift=9))
    assert 0 <= METRICS["accuracy"](*step()) <= 64


def test_a_metric_can_go_on_from_another_but_a_long_loop_is_compiled_as_usual():
    tiers.forget()
    _, scores, labels = trainer(facade)()
    right = scores.argmax(1) == labels
    cuts = cuts_of(lambda: [(right.float().exp() + 1).sum().item() for _ in range(12)])
    assert [cut.fused for cut in cuts] == [False] * 9 + [True] * 3


def test_only_a_whole_parcel_of_the_latest_launch_is_opened():
    parcel = parcels.Parcel(spec_of((3,), facade.float32), None)

    def send(*numbers):
        with jax.enable_x64(True):
            parcel.sent(parcel.post(parcel.array, np.array(numbers, np.float32)))
        return np.asarray(parcel.array).ravel()

    old, new = send(1, 2, 3), send(1, 5, 6)
    assert parcel._opened(new.reshape(2, 3)).view(np.float32).tolist() == [1, 5, 6]
    for other in (old, new >> 32 << 32):
        for written in range(len(new)):
            mixed = np.r_[new[:written], other[written:]]
            found = parcel._opened(mixed.reshape(2, 3))
            assert found is None or found.view(np.float32).tolist() == [1, 5, 6]
