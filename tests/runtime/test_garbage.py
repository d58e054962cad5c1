import gc
import weakref

import pytest

import facade
from facade.runtime import garbage, host_graphs, tiers


class Record:
    pass


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    before = gc.get_threshold()
    monkeypatch.setattr(garbage, "_threshold", garbage._DEFAULT)
    monkeypatch.setattr(garbage, "_room", garbage._DEFAULT)
    gc.set_threshold(garbage._DEFAULT)
    gc.collect()  # An older generation's turn would empty Python's free lists, and refilling them counts as growth.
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
    counts = [collections_in_a_step(optimizer, weight) for _ in range(12)]
    assert counts[0] > 0 and counts[6:] == [0] * 6


def test_a_model_of_many_tensors_does_not_set_off_the_collector_in_its_early_steps(monkeypatch):
    monkeypatch.setattr(host_graphs, "RUNS_PER_JOINING", 100)  # Like compiling, joining makes objects that last.
    weights = [facade.ones(2, requires_grad=True) for _ in range(300)]
    optimizer, counts = facade.optim.SGD(weights, lr=0), []
    with tiers.forced("host"):
        for _ in range(16):
            optimizer.zero_grad()
            facade.stack(weights).sum().backward()
            optimizer.step()
            counts.append(gc.get_stats()[0]["collections"])
    assert counts[7] == counts[-1]


def test_batches_that_are_read_outside_training_do_not_set_off_the_collector():
    data, counts = facade.ones(200, 2), []
    for _ in range(40):
        facade.stack([data[i] * 2 for i in range(200)]).tolist()
        counts.append(gc.get_stats()[0]["collections"])
    assert counts[0] < counts[3] and counts[30] == counts[-1]


def test_a_long_step_is_searched_only_once_or_twice_when_garbage_has_built_up():
    weight = facade.ones(2, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0)
    kept, counts = [], []
    for _ in range(20):
        kept += [Record() for _ in range(garbage._DEFAULT // 3)]
        counts.append(collections_in_a_step(optimizer, weight))
    assert max(counts[3:]) <= 1 < counts[0]


def test_cycles_that_steps_leave_behind_are_still_collected():
    garbage.make_room_for(10_000)
    gc.collect()
    kept = weakref.WeakSet()
    for _ in range(garbage._DEFAULT):
        for _ in range(10):
            record = Record()
            record.itself = record
        kept.add(record)
        garbage.end_step()
    assert len(kept) < garbage._DEFAULT // 3


@pytest.mark.parametrize("chosen", [0, 100, 10**6])
def test_the_users_own_threshold_stays(chosen):
    gc.set_threshold(chosen)
    garbage.make_room_for(1000)
    garbage.end_step()
    assert gc.get_threshold()[0] == chosen
