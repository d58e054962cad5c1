"""The short paths for single elements. `test_random_programs.py` mixes them with other views and writes."""

import numpy as np
import pytest

import facade
from facade.runtime.pending import current
from tests.counting import cuts_of
from tests.oracle import agree, both_raise, sample


@pytest.mark.parametrize(
    "statement, operations",
    [
        ("x[1, 2] += 1", 1),
        ("x[-1, np.int64(2)] -= 1", 1),
        ("x[1] += 1", 3),
        ("x[1][2] += 1", 2),
        ("x[1, 2] += x[0, 1]", 2),
        ("x[1, 2] *= 2", 3),
        ("x[1, 2] = 7", 1),
        ("x[1] = 0.5", 1),
        ("x[1][2] = 7", 2),
        ("place = places.argmax(); x[place] += 1", 6),
        ("x[1, 2] = x[0, 0] + 1", 1),
        ("x[1, 2] = x[0, 0] // 2", 3),
        ("x[places[0], places[1:][::2][1]] += 1", 3),
    ],
)
def test_a_write_to_an_element_records_few_operations(statement, operations):
    def program(t):
        x, places = t.tensor(np.arange(12).reshape(3, 4)), t.tensor([2, 0, 1, -1])
        facade.sync()
        exec(statement, {"x": x, "places": places, "np": np})
        if t is facade:
            assert sum(type(entry[0]) is tuple for entry in current.recorder.entries) == operations
        return x, x._version > 0

    agree(program)


def test_an_index_from_a_table_runs_nothing_and_follows_writes_to_the_table():
    x, places = facade.arange(5.0), facade.tensor([[4, 3], [2, 1]])
    place, found = places[:, 1][1], []
    assert not cuts_of(lambda: found.append(x[place]))
    for new in (0, 3):
        places[1, 1] = new
        found.append(x[place])
        facade.sync()
        found.append(x[place])
    assert facade.stack(found).tolist() == [1, 0, 0, 3, 3]


def test_a_trace_does_not_fix_an_index_from_a_table():
    x, places = facade.arange(5.0), facade.tensor([4, 3])
    picked = facade.jit.traced(lambda: x[places[1]] * 2)
    assert picked().item() == 6
    places.sub_(2)
    facade.sync()
    assert picked().item() == 2


@pytest.mark.parametrize("statement", ["x[0][4]", "x[0][-5] = 1", "x[t.tensor([0, 3])[1]]", "x[np.int64(3), 0] = 1"])
def test_a_position_out_of_range_is_refused(statement):
    both_raise(lambda t: exec(statement, {"x": t.zeros(3, 4), "t": t, "np": np}))


def test_assigning_a_detached_element_to_itself_cuts_its_gradient():
    def program(t):
        weight, x = sample(t, 3, requires_grad=True), t.zeros(2, 3)
        row, twin = x[0], x[0].detach()
        x += weight
        row[1] = twin[1]
        return t.autograd.grad(x.sum(), weight)

    agree(program)
