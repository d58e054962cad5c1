"""A single element is picked only when an operator needs it, and is a view like any other all the same."""

import copy
import pickle

import numpy as np
import pytest
import torch

import facade
from tests.counting import compiles, counted, cuts_of
from tests.oracle import agree, assert_same, both_raise, sample


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "bfloat16", "float32", "float64", "complex64"])
def test_reading_the_elements_of_a_computed_tensor_runs_nothing(dtype):
    def program(lib):
        x = (sample(lib, 2, 3).abs() * 9).to(getattr(lib, dtype))
        row, turned = x[1], x.T
        facade.sync()
        found = []

        def read():
            found.extend([x[1, -1].item(), turned[2, 0].item(), bool(x[0, 0]), *(each.item() for each in row)])

        assert counted(read) == (0, 0)
        return found

    ours, theirs = program(facade), program(torch)
    assert [*map(type, ours)] == [*map(type, theirs)]
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "change",
    [
        "x += 1",
        "x[2] = 7",
        "x.data = x.data + 1",
        "x.unsqueeze_(0)",
        "x.resize_(2)",
        "x.set_(lib.ones(4))",
        "x.requires_grad_()",
        "x *= weight",
        "element.requires_grad_()",
        "element.data = lib.tensor(5.0)",
        "element.unsqueeze_(0)",
        "element = copy.deepcopy(element); x += 1",
        "element = pickle.loads(pickle.dumps(element)); x += 1",
    ],
)
@pytest.mark.parametrize("use", ["found = element.item()", "found = element * 2", "found = element.detach().add_(1)"])
@pytest.mark.parametrize("cut", [False, True])
def test_an_element_outlives_a_change(change, use, cut):
    def program(lib):
        x, weight = sample(lib, 4), sample(lib, 4, seed=1, requires_grad=True)
        scope = {"lib": lib, "x": x, "weight": weight, "element": x[2], "copy": copy, "pickle": pickle}
        exec(change, scope)
        if cut:
            facade.sync()
        exec(use, scope)
        return scope["found"], scope["element"].detach(), x.detach()

    agree(program)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("amount", ["100", "-3", "True", "x[0, 1]", "lib.tensor(2)"])
def test_adding_to_an_element_gives_pytorchs_numbers(dtype, amount):
    def program(lib):
        x = lib.tensor([[0, 1, 100], [3, 4, 5]]).to(getattr(lib, dtype))
        kept = x[0, 2]
        exec(f"x[0, 2] += {amount}; x[0, 2] += {amount}; x[1][0] -= 7; x[0, 0] -= x[1, 1]", {"x": x, "lib": lib})
        return x, kept

    agree(program)


def test_subtracting_zero_keeps_its_sign():
    x = facade.tensor([-0.0, -0.0])
    x[0] -= 0
    x[1] += 0
    assert x.signbit().tolist() == [True, False]


@pytest.mark.parametrize(
    "statement",
    [
        "x = lib.zeros(3, dtype=lib.long); x[0] += 0.5",
        "x = lib.zeros(3, dtype=lib.bool); x[0] -= 1",
        "x = lib.zeros(3); x[0] += lib.ones(2)",
        "x = lib.zeros(3); element = x[0]; element.requires_grad = True; element += 1",
        "x = lib.inference_mode()(lib.zeros)(3); x[0] += 1",
    ],
)
def test_adding_to_an_element_is_refused_where_pytorch_refuses(statement):
    both_raise(lambda lib: exec(statement, {"lib": lib}))


def test_a_confusion_matrix_reads_its_predictions_once():
    def program(lib):
        scores, labels = sample(lib, 200, 5), lib.tensor(np.arange(200) % 5)
        counts = lib.zeros(5, 5)

        def count():
            for label, guess in zip(labels, scores.argmax(1), strict=True):
                counts[label, guess] += 1
            facade.sync()

        facade.sync()
        before = facade.stats().launches
        assert len(cuts_of(count)) <= 2
        assert facade.stats().launches - before < 300
        return counts

    agree(program)


def train(lib, batches):
    """Gives the compiles of each step, and the weight."""
    weight = sample(lib, 3, requires_grad=True)
    optimizer = lib.optim.SGD([weight], lr=0.1)

    def step(loss_of):
        optimizer.zero_grad()
        loss_of(weight).backward()
        optimizer.step()
        facade.sync()

    facade.sync()
    return [compiles(lambda loss_of=loss_of: step(loss_of)) for loss_of in batches], weight


def test_a_training_step_is_not_split_to_read_its_own_indices():
    def loss_of(weight):
        table, places = facade.ones(3, 3), (weight * facade.ones(12, 1)).argmax(1)
        assert not cuts_of(lambda: [table[0, place] for place in places])
        return weight.sum()

    train(facade, [loss_of] * 2)


def test_labels_that_are_kept_compile_one_step():
    def program(lib):
        labels = [*sample(lib, 4, seed=3)]
        return train(lib, [lambda weight, y=y: (weight - y).square().sum() for y in labels] * 2)

    (counts, ours), (_, theirs) = program(facade), program(torch)
    assert not any(counts[1:])
    assert_same(ours, theirs)


def stale(lib, weight):
    x = sample(lib, 4)
    view = x[2]
    x += 1
    return view


def stale_on_the_tape(lib, weight):
    x = sample(lib, 4)
    view = x[2:]
    x *= weight
    return view


@pytest.mark.parametrize("make", [lambda lib, weight: sample(lib, 4)[2], stale, stale_on_the_tape])
def test_a_view_that_a_transform_is_first_to_use_can_be_used_after_it(make):
    def program(lib):
        weight = sample(lib, 4, seed=1, requires_grad=True)
        view = make(lib, weight)
        inside = lib.func.vmap(lambda row: row * view + view)(sample(lib, 3, 2, seed=2))
        (inside.sum() + view.sum() + weight.sum()).backward()
        return inside, view, weight.grad

    agree(program)


def test_a_traced_function_follows_writes_to_an_element_that_it_holds():
    x = facade.arange(4.0)
    element = x[2]
    doubled = facade.jit.traced(lambda: element * 2)
    assert doubled().item() == 4
    x[2] += 3
    assert (doubled().item(), element.item()) == (10, 5)


NUMBERS = {"int64": [0, -3, 2**62, -(2**63)], "float32": [0.1, -0.0, np.nan, 2.0**24], "float64": [0.1, np.inf, 0, 3]}


@pytest.mark.parametrize("dtype", [*NUMBERS, "uint8"])
@pytest.mark.parametrize("symbol", ["+", "-", "*", "==", "!=", "<", "<=", ">", ">="])
def test_an_operator_on_known_elements_gives_pytorchs_result(dtype, symbol):
    def program(lib):
        x = lib.tensor(NUMBERS.get(dtype, [0, 1, 200, 255]), dtype=getattr(lib, dtype))
        others = ["x[1]", "x[2]", "3", "0.1", "lib.tensor([0.1], dtype=lib.float64)[0]"]
        others += ["2**24 + 1"] * (dtype != "uint8")
        forms = [f"x[{i}] {symbol} {other}" for i in range(4) for other in others]
        forms += [f"{other} {symbol} x[{i}]" for i in range(4) for other in others]
        return [eval(form, {"x": x, "lib": lib}) for form in forms]

    agree(program)


def test_windows_at_random_places_take_one_cut_to_find():
    text, windows = facade.arange(100), []
    facade.sync()
    places = facade.randint(90, (32,))
    assert len(cuts_of(lambda: windows.extend(text[i + 1 : i + 8 + 1] for i in places))) == 1
    assert facade.stack(windows).equal(places[:, None] + facade.arange(1, 9))


def test_a_number_that_was_worked_out_at_once_is_a_tensor_like_any_other():
    x = facade.tensor([4, 5])
    total = x[0] + 1
    after = facade.jit.traced(lambda: total + x[1] * 2)
    assert after().item() == 15
    total += 2
    x += 1
    assert (after().item(), total.item(), (total + 1).item(), total._base) == (19, 7, 8, None)


def test_an_element_is_compared_as_it_is_after_a_write():
    x = facade.tensor([4, 5])
    element = x[0]
    assert element.clone().item() == 4
    x[0] = 9
    assert element == 9
