import gc

import pytest

import facade
from facade.runtime import garbage, tiers


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    before = gc.get_threshold()
    monkeypatch.setattr(garbage, "_threshold", garbage._DEFAULT)
    gc.set_threshold(garbage._DEFAULT)
    yield
    gc.set_threshold(*before)


def collections_in_a_step(optimizer, weight):
    before = gc.get_stats()[0]["collections"]
    state = weight
    for _ in range(300):
        state = state * weight
    state.sum().backward()
    with tiers.forced("host"):
        count = gc.get_stats()[0]["collections"] - before
        optimizer.step()
    return count


def test_a_long_step_does_not_set_off_the_collector():
    weight = facade.ones(2, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0)
    assert collections_in_a_step(optimizer, weight) > 0
    collections_in_a_step(optimizer, weight)
    gc.collect()
    assert collections_in_a_step(optimizer, weight) == 0


@pytest.mark.parametrize("chosen", [0, 100, 10**6])
def test_the_users_own_threshold_stays(chosen):
    gc.set_threshold(chosen)
    garbage.make_room_for(1000)
    assert gc.get_threshold()[0] == chosen
