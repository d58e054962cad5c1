"""A loss that is read while its step is still running is the step's own."""

import warnings

import jax
import numpy as np
import pytest

import facade
import facade.nn.functional as F
from facade.runtime import mailbox, tiers
from facade.runtime.values import spec_of

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU's memory can be watched")


@pytest.fixture
def letters(monkeypatch):
    found, collect = [], mailbox.Mailbox.collect
    monkeypatch.setattr(mailbox.Mailbox, "collect", lambda self: found.append(collect(self)) or found[-1])
    return found


def trainer(dtype=facade.float32):
    facade.manual_seed(0)
    model = facade.nn.Sequential(facade.nn.Linear(64, 96), facade.nn.Tanh(), facade.nn.Linear(96, 5)).to(dtype)
    optimizer, random = facade.optim.Adam(model.parameters()), np.random.default_rng(0)

    def step(bad_label=False):
        x, y = facade.tensor(random.normal(size=(64, 64)), dtype=dtype), random.integers(5, size=64) + 9 * bad_label
        optimizer.zero_grad()
        scores = model(x)
        loss, right = F.cross_entropy(scores, facade.tensor(y)), (scores.argmax(1) == facade.tensor(y)).sum()
        loss.backward()
        optimizer.step()
        return loss, right

    return model, step


@pytest.mark.parametrize("dtype", [facade.float32, facade.float64])
@pytest.mark.sampled(every=2)
def test_scalars_read_early_equal_those_read_late(dtype, letters, monkeypatch, request):
    request.addfinalizer(tiers.forget)  # Its last program has no mailbox.

    def run():
        tiers.forget()
        step = trainer(dtype)[1]
        return [[scalar.item() for scalar in step()] for _ in range(200)]

    early = run()
    assert len(letters) == 200 and all(letters)
    monkeypatch.setattr(mailbox, "MAX_EARLY_SCALARS", 0)
    assert run() == early and len(letters) == 200


def test_truth_values_come_by_mail_too(letters):
    weight = facade.ones(3, requires_grad=True)
    optimizer = facade.optim.SGD([weight], 0.25)
    for expected in (True, True, False, False):
        optimizer.zero_grad()
        loss = (weight * weight).sum()
        is_large = loss > 0.5
        loss.backward()
        optimizer.step()
        assert is_large.item() is expected
    assert len(letters) == 4 and all(letters)


def test_losses_that_are_read_later_are_their_own_steps():
    step = trainer()[1]
    expected = [step()[0].item() for _ in range(12)]
    step = trainer()[1]
    kept = [step()[0] for _ in range(12)]
    assert [loss.item() for loss in reversed(kept)] == expected[::-1]


def test_weights_read_after_the_loss_are_the_new_ones(letters):
    model, step = trainer()
    for _ in range(20):
        before = model[0].weight.detach().numpy()
        step()[0].item()
        assert (model[0].weight.detach().numpy() != before).any()
    assert len(letters) == 20 and all(letters)


def test_a_failed_check_is_raised_at_the_read_and_the_next_step_works(letters):
    model, step = trainer()
    step()[0].item()
    before = model[0].weight.detach().numpy()
    with pytest.raises(IndexError):
        step(bad_label=True)[0].item()
    assert letters[-1] is None
    np.testing.assert_array_equal(model[0].weight.detach().numpy(), before)
    assert np.isfinite(step()[0].item()) and letters[-1]


def test_only_a_whole_letter_of_the_latest_launch_is_opened():
    box = mailbox.Mailbox([spec_of((), facade.float32)], facade.device("cpu"))

    def send(number):
        with jax.enable_x64(True):
            box.sent(box.post(box.array, [jax.numpy.float32(number)], jax.numpy.array(True)))
        return np.asarray(box.array).tolist()

    old, new = send(1.5), send(2.5)
    assert box.collect() == [2.5]
    blank = [word >> 32 << 32 for word in new]
    for other in (old, blank):
        for written in range(len(new)):
            assert box._opened(new[:written] + other[written:]) is None or new[written:] == other[written:]


def test_a_step_can_be_launched_while_jax_is_tracing():
    weight, x = facade.ones(4, requires_grad=True), facade.tensor(np.arange(4, dtype=np.float32))
    for _ in range(5):
        weight.grad = None
        loss = (weight * x * 2).sum()
        loss.backward()
        with warnings.catch_warnings(action="error"), tiers.forced("fused"):
            assert jax.jit(lambda z: z + weight.grad.jax().sum())(1.0) == 13
        assert loss.item() == 12
