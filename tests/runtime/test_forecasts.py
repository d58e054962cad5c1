"""Loops whose graphs seldom repeat must not spend their time compiling, and those that repeat must end up fused."""

import itertools
import random
from functools import partial

import jax
import numpy as np
import pytest
import torch

import facade
from facade.runtime import calls, estimates, forecasts, host_chunks, mappings, tiers
from facade.runtime.host_types import ELEMENTS_PER_COST, cost_of_compiling
from facade.utils.checkpoint import checkpoint
from tests.counting import compiles, cuts_of


@pytest.fixture(autouse=True)
def afresh(programs_on_disk):
    tiers.forget()


def was_fused(action):
    return cuts_of(action)[-1].fused


def trainer(loss_of):
    weight = facade.nn.Parameter(facade.ones(3))
    optimizer = facade.optim.SGD([weight], lr=0.01)

    def train(sizes):
        for size in sizes:
            optimizer.zero_grad()
            loss_of(weight, size).backward()
            optimizer.step()

    return train


def batch(weight, size):
    return (facade.tensor(np.ones((size, 3), np.float32)) @ weight).sum()


def masked(weight, count):
    return (facade.tensor(np.ones((64, 3), np.float32))[facade.tensor(np.arange(64) < count)] @ weight).sum()


def episode(weight, length):
    scores = []
    for _ in range(8 + length):
        scores.append(weight * facade.tensor([1.0, 2, 3]))
        scores[-1].tolist()
    return (facade.cat(scores) * facade.tensor([1.0] * 3 * len(scores))).sum()


@pytest.mark.parametrize("loss_of", [masked, episode])
def test_shapes_that_data_decides_are_not_compiled_when_they_come_again_by_chance(loss_of):
    train, sizes = trainer(loss_of), [*range(1, 17)]
    assert compiles(lambda: train(sizes)) <= forecasts.STEERED_CREDIT + 2
    assert compiles(lambda: [train(random.Random(seed).sample(sizes, 16)) for seed in range(3)]) == 0


def test_batches_in_which_two_sizes_vary_apart_soon_stop_compiling():
    def loss_of(weight, sizes):
        return sum(batch(weight, size) for size in sizes)

    train, pairs = trainer(loss_of), np.random.default_rng(0).integers(1, 500, size=(40, 2))
    assert compiles(lambda: train(pairs[:20])) <= 3 * forecasts.MAX_CREDIT
    assert compiles(lambda: train(pairs[20:])) == 0


def test_a_short_batch_does_not_stop_each_length_being_compiled():
    train = trainer(lambda weight, shape: (facade.tensor(np.ones((*shape, 3), np.float32)) @ weight).sum())
    shapes = [(3, 9), *((8, length) for length in (5, 2, 9, 4, 7, 3, 1, 10))]
    assert [compiles(lambda: train(shapes)) for _ in range(2)] == [len(shapes), 0]


MAKERS = {
    "sliced": lambda data, length: data[:4, :length],
    "gathered and trimmed": lambda data, length: data[facade.tensor([5, 1, 2])][:, :length],
    "drawn": lambda data, length: facade.rand(4, length, 3),
    "as many as fit": lambda data, length: facade.tensor(np.ones((60 // length, length, 3), np.float32)),
    "in multiples": lambda data, length: facade.tensor(np.ones((4, 128 * length, 3), np.float32)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.sampled(every=3)
def test_each_length_is_compiled_in_the_first_epoch_however_its_batch_is_made(make):
    data, lengths = facade.tensor(np.ones((8, 20, 3), np.float32)), random.Random(0).sample(range(3, 15), 12)
    train = trainer(lambda weight, length: (make(data, length) @ weight).sum())
    train(lengths)
    assert {(cut.fused, cut.compiles) for cut in cuts_of(lambda: train(sorted(lengths)))} == {(True, 0)}


def test_sequences_that_are_padded_in_the_loop_need_one_program_for_each_longest_length():
    def loss_of(weight, longest):
        rows = [facade.tensor(np.ones((n, 3), np.float32)) for n in draw.permutation([longest, *draw.choice(9, 5)])]
        return (facade.nn.utils.rnn.pad_sequence(rows) @ weight).sum()

    draw, train, lengths = np.random.default_rng(0), trainer(loss_of), [*range(10, 22)]
    assert compiles(lambda: train(lengths * 2)) <= len(lengths) + forecasts.MAX_CREDIT
    steps = [cut for cut in cuts_of(lambda: train(lengths[::-1])) if cut.cause == tiers.Cause.STEP.value]
    assert {(cut.fused, cut.compiles) for cut in steps} == {(True, 0)}


def test_lengths_that_are_far_between_soon_stop_compiling():
    assert compiles(lambda: trainer(batch)(random.Random(0).sample(range(100, 3000), 30))) <= forecasts.MAX_CREDIT


def narrowed(weight, count):
    return (facade.tensor(np.ones((99, 3), np.float32)) @ weight)[:count].sum()


@pytest.mark.parametrize(("loss_of", "allowed"), [(batch, 8), (narrowed, 1)])
def test_a_size_that_grows_every_few_steps_stops_compiling_until_it_stays(loss_of, allowed, monkeypatch):
    monkeypatch.setattr(forecasts, "MAX_BATCH_SHAPES", 8)
    train = trainer(loss_of)
    assert compiles(lambda: train(np.repeat(range(2, 40), 5).tolist())) <= allowed + forecasts.MAX_CREDIT
    assert was_fused(lambda: train([40] * 12))


def test_growing_data_stops_compiling_although_each_size_has_a_new_optimizer(monkeypatch):
    monkeypatch.setattr(forecasts, "MAX_BATCH_SHAPES", 8)
    assert compiles(lambda: [trainer(batch)([size] * 5) for size in range(2, 40)]) <= 8 + 2 * forecasts.MAX_CREDIT


def test_short_runs_of_many_models_are_each_compiled_at_the_first_step():
    for count in range(2, 14):
        train = trainer(narrowed)
        assert was_fused(partial(train, [count]))
        train([count] * 4)


def test_the_paths_through_a_supernet_share_one_loops_credit():
    widths = range(2, 8)
    layers = [[facade.nn.Parameter(facade.ones(3, width)) for width in widths] for _ in range(3)]
    optimizer, chance = facade.optim.SGD(itertools.chain(*layers), lr=0.01), random.Random(0)

    def train():
        for _ in range(40):
            optimizer.zero_grad()
            x = facade.tensor(np.ones((16, 3), np.float32))
            for weight in map(chance.choice, layers):
                x = (x @ weight @ weight.T).tanh()
            x.sum().backward()
            optimizer.step()

    assert compiles(train) <= 2 * forecasts.MAX_CREDIT


def test_a_loop_with_more_graphs_than_the_cache_holds_does_not_compile_at_each_step(monkeypatch):
    monkeypatch.setattr(tiers, "MAX_PROGRAMS", 2)
    monkeypatch.setattr(forecasts, "MAX_CYCLE", 4)
    monkeypatch.setattr(estimates, "RUNS_PER_COMPILATION", 8)
    train = trainer(batch)
    sizes = [*range(1, 13)]
    train(sizes * 2)
    assert compiles(lambda: train(sizes * 16)) <= 2 * len(sizes)


def test_a_loop_whose_programs_do_not_fit_stops_compiling(monkeypatch):
    monkeypatch.setattr(mappings, "are_scarce", lambda: len(tiers._programs) > 2)
    train = trainer(batch)
    assert compiles(lambda: train(range(1, 30))) <= 3 + forecasts.MAX_CREDIT


@pytest.mark.parametrize("kind", ["dropout", "convolution", "attention", "lstm"])
def test_a_layer_at_a_new_length_compiles_nothing_although_its_arrays_are_large(kind, monkeypatch):
    def gradients(lib, length):
        draw, nn = np.random.default_rng(0), lib.nn
        x = lib.tensor(draw.standard_normal((16, length, 64), np.float32), requires_grad=True)
        if kind == "dropout":
            result = nn.functional.dropout(x.repeat(1, 1, 4), 1e-12)
        elif kind == "attention":
            result = nn.functional.scaled_dot_product_attention(x, x, x / 8, is_causal=True)
        else:
            layer = nn.LSTM(64, 64, batch_first=True) if kind == "lstm" else nn.Conv1d(64, 64, 5)
            shapes = {name: value.shape for name, value in layer.state_dict().items()}
            layer.load_state_dict({name: lib.tensor(draw.normal(0, 0.1, shape)) for name, shape in shapes.items()})
            result = layer(x)[0] if kind == "lstm" else layer(x.transpose(1, 2))
        result.square().sum().backward()
        return x.grad.numpy()

    monkeypatch.setattr(host_chunks.Demand, "repays_a_program", lambda self, count: False)
    found = []
    assert compiles(lambda: found.append(gradients(facade, 402))) == 0
    np.testing.assert_allclose(found[0], gradients(torch, 402), rtol=1e-4, atol=1e-4)


def test_a_product_with_a_huge_matrix_compiles_nothing_at_a_new_length():
    weight = facade.tensor(np.ones((calls.TRIAL_ELEMENTS // 512 + 1, 512), np.float32))
    x = facade.tensor(np.ones((3, 512), np.float32))
    assert compiles(lambda: np.testing.assert_array_equal(facade.nn.functional.linear(x, weight).numpy(), 512)) == 0


def test_a_large_product_of_integers_is_left_to_xla_because_numpy_has_no_blas_for_it():
    x = facade.tensor(np.ones((601, 601), np.int32))
    assert compiles(lambda: np.testing.assert_array_equal((x @ x).numpy(), 601)) == 1


@pytest.mark.parametrize("cycle", [[40], [40, 41]], ids=str)
def test_an_irregular_loop_that_settles_down_is_fused(cycle):
    train = trainer(masked)
    train([*range(1, 17), *cycle * 3])
    assert compiles(lambda: train(cycle)) == 0 and was_fused(lambda: train(cycle))


@pytest.mark.parametrize("trains", [True, False])
def test_small_trees_that_keep_coming_by_chance_are_not_compiled_until_one_comes_steadily(trains):
    draw = random.Random(0)

    def tree(depth):
        return 0 if depth == 0 or draw.random() < 0.2 else (tree(depth - 1), tree(depth - 1))

    def encode(weight, tree):
        return (encode(weight, tree[0]) - encode(weight, tree[1])).tanh() if tree else weight * 2

    def evaluate(trees):
        return [encode(facade.tensor([1.0, 2, 3]), each).sum().item() for each in trees]

    run = trainer(lambda weight, each: encode(weight, each).sum()) if trains else evaluate
    run(tree(3) for _ in range(50))
    assert compiles(lambda: run(tree(3) for _ in range(400))) == 0
    rare = ((0, (0, 0)), ((0, 0), 0))
    run([rare] * (forecasts.RECENT_CUTS + 1))
    assert was_fused(lambda: run([rare]))


def test_a_graph_of_an_irregular_loop_is_compiled_once_it_has_cost_as_much(monkeypatch):
    monkeypatch.setattr(estimates, "RUNS_PER_COMPILATION", 4)
    monkeypatch.setattr(estimates, "FEWEST_RUNS", 1)
    train = trainer(masked)
    train(range(1, 17))
    epochs = (random.Random(seed).sample(range(5, 17), 12) for seed in range(6))
    assert [compiles(lambda: train(next(epochs))) for _ in range(6)] == [0, 0, 0, 12, 0, 0]


def test_a_line_that_runs_many_graphs_in_a_cycle_has_them_all_fused():
    x = facade.ones(4, requires_grad=True)

    def segment(h, extra):
        return h.sin().repeat(calls.HOST_ELEMENTS // 4 + extra).view(-1, 4).mean(0)

    for _ in range(4):
        with facade.explain() as report:
            h, x.grad = x, None
            for extra in range(1, 12):
                h = checkpoint(segment, h, extra, use_reentrant=False)
            h.sum().backward()
            facade.sync()
    assert len(report.cuts) > forecasts.MAX_VARIETY
    assert {(cut.fused, cut.compiles, cut.site.filename) for cut in report.cuts[:-1]} == {(True, 0, __file__)}


@pytest.mark.parametrize("read_early", [False, True])
def test_an_augmentation_of_random_size_runs_apart_and_the_step_stays_fused(read_early):
    def training(lib):
        weight = lib.nn.Parameter(lib.ones(3))
        optimizer = lib.optim.SGD([weight], lr=0.001)
        for width in itertools.count(2):
            x = lib.tensor(np.arange(90, dtype=np.float32).reshape(30, 3))
            x[:width] = x[-width:] / 2
            optimizer.zero_grad()
            loss = (x @ weight).tanh().mean() + (x @ weight).square().mean() / 100
            if read_early:
                loss.item()
            loss.backward()
            optimizer.step()
            yield weight.tolist()

    ours, theirs, found = training(facade), training(torch), []
    assert compiles(lambda: found.extend(itertools.islice(ours, 6))) <= 6
    with facade.explain() as report:
        found.extend(itertools.islice(ours, 10))
    assert {(cut.fused, cut.compiles) for cut in report.cuts if cut.cause != tiers.Cause.DATA.value} == {(True, 0)}
    np.testing.assert_allclose(found, [*itertools.islice(theirs, 16)], rtol=1e-4, atol=1e-5)

    train, before = trainer(lambda weight, size: (facade.ones(size, 3) * 2 @ weight).sum()), facade.stats().launches
    train([4] * 3)
    assert facade.stats().launches - before == 3


def test_a_mask_that_stays_the_same_is_compiled_at_the_first_step():
    train = trainer(masked)
    assert [compiles(lambda: train([5])) for _ in range(4)] == [1, 0, 0, 0]


def test_reads_at_changing_shapes_are_not_compiled_when_they_come_again_by_chance():
    def read(sizes):
        for size in sizes:
            assert (facade.tensor([1.0] * size) * 2).sum().item() == 2 * size

    assert compiles(lambda: read([*range(1, 13), 12, 10, 11, 9])) == 0
    assert compiles(lambda: read([20] * 3)) == 1


def reader(operations):
    """Reads a chain of operations after a product with a large weight, at any length."""
    weight = facade.tensor(np.ones((calls.HOST_ELEMENTS // 2 + 1, 2), np.float32))

    def read(length):
        x = (weight @ facade.tensor([1.0, 2]))[:1].expand(length)
        for _ in range(operations):
            x = x.cos()
        x.tolist()

    return read


def times_fused(action):
    return sum(cut.fused for cut in cuts_of(action))


def test_a_second_generated_text_does_not_compile_each_of_its_lengths():
    read = reader(3)
    assert times_fused(lambda: [read(length) for _ in range(4) for length in range(2, 42)]) == 0


def test_a_long_cycle_of_reads_within_a_training_step_is_fused():
    read, train = reader(3), trainer(batch)
    for _ in range(4):
        fused = times_fused(lambda: [read(length) for length in range(2, 14)])
        train([1])
    assert fused == 12


def test_a_long_graph_must_come_more_often_the_longer_it_is(monkeypatch):
    monkeypatch.setattr(forecasts, "LONG_GRAPH", 10)
    monkeypatch.setattr(forecasts, "_CALLS_PER_RUN", 2)

    def first_fused_run(read):
        return next(number for number in range(100) if was_fused(lambda: read(2)))

    assert [first_fused_run(reader(operations)) for operations in (5, 21, 61)] == [1, 12, 32]


def test_lengths_that_come_a_few_times_in_a_row_soon_stop_compiling(monkeypatch):
    monkeypatch.setattr(forecasts, "LONG_GRAPH", 25)
    monkeypatch.setattr(forecasts, "_CALLS_PER_RUN", 4)
    read = reader(7)
    assert times_fused(lambda: [read(length) for length in range(2, 20) for _ in range(4)]) == 2 * 3
    assert times_fused(lambda: [read(2_000) for _ in range(20)]) > 10


def test_short_graphs_that_come_a_few_times_in_a_row_soon_stop_compiling_too():
    read = reader(2)
    assert compiles(lambda: [read(length) for length in range(2, 40) for _ in range(4)]) <= 8


def test_losses_that_no_backward_pass_follows_are_not_compiled_at_first_sight():
    weight = facade.nn.Parameter(facade.ones(3))
    facade.optim.SGD([weight], lr=0.01)
    assert times_fused(lambda: [batch(weight, size).cos().sin().item() for size in range(1, 20)]) == 1


def test_losses_that_are_read_early_while_gradients_accumulate_are_compiled_at_first_sight():
    weight = facade.nn.Parameter(facade.ones(3))
    optimizer = facade.optim.SGD([weight], lr=0.01)
    facade.sync()

    def step(sizes):
        for size in sizes:
            loss = batch(weight, size).cos().sin()
            loss.item()
            loss.backward()
        optimizer.step()

    assert times_fused(lambda: step([1, 2])) == 3


def test_a_python_loop_is_compiled_sooner_if_its_arrays_are_large():
    def first_fused_run(size):
        x = facade.tensor(np.ones(size, np.float32))
        runs = (was_fused(lambda: sum([x] * 60).sum().item()) for _ in range(40))
        return next((number for number, fused in enumerate(runs) if fused), None)

    assert first_fused_run(16) is None and first_fused_run(calls.HOST_ELEMENTS) in range(16, 40)


def test_a_larger_operation_runs_on_numpy_until_that_has_cost_a_compilation():
    array = np.arange(4_000_003, dtype=np.float32)
    x = facade.tensor(array)
    counts = [compiles(lambda: np.testing.assert_array_equal(x.neg().numpy()[-3:], -array[-3:])) for _ in range(70)]
    assert sum(counts) == 1 and counts.index(1) == cost_of_compiling(1) * ELEMENTS_PER_COST // len(array)
    assert compiles(lambda: x.double().cummax(0).values.numpy()) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_large_sort_stays_on_numpy(dtype):
    array = np.random.default_rng(0).permutation(600_000).astype(dtype)
    x, least = facade.tensor(array), array.argsort()[:3]
    assert compiles(lambda: [np.testing.assert_array_equal(x.argsort()[:3].numpy(), least) for _ in range(40)]) == 0


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator keeps its weights")
@pytest.mark.parametrize(("rows", "programs"), [(1, 0), (2, 2)])
def test_a_vector_times_a_large_matrix_stays_on_numpy(rows, programs, monkeypatch):
    monkeypatch.setattr(forecasts, "will_repay", lambda *arguments: False)
    monkeypatch.setattr(calls, "cost_of_compiling", lambda steps: 0)
    weight = np.random.default_rng(0).random((701, 503), np.float32)
    x, ours = facade.ones(rows, 503), facade.tensor(weight)

    def multiply():
        for found in (x @ ours.T, facade.nn.functional.linear(x, ours, ours[:, 0] * 0)):
            np.testing.assert_allclose(found.numpy()[-1], weight.sum(1), rtol=1e-5)

    assert compiles(multiply) == programs


def test_texts_that_share_a_few_lengths_are_not_taken_for_a_cycle():
    weight = facade.tensor(np.ones((600, 600), np.float32))

    def generate(lengths):
        for length in lengths:
            (weight @ facade.ones(length, 600).mean(0)).argmax().item()

    assert not any(cut.fused for cut in cuts_of(lambda: generate([*range(10, 30), *range(24, 44)])))


def network():
    return facade.nn.Sequential(facade.nn.Linear(3, 5), facade.nn.Tanh(), facade.nn.Linear(5, 1))


def start_afresh(model):
    for weight in model.parameters():
        facade.nn.init.normal_(weight)
    facade.optim.Adam(model.parameters())


@pytest.mark.parametrize(
    "set_up",
    [
        lambda _: facade.optim.Adam(network().parameters()),
        lambda _: network().double()(facade.ones(3).double()).item(),
        start_afresh,
    ],
    ids=["to train", "to run", "the same one again"],
)
def test_setting_up_a_model_again_compiles_nothing(set_up):
    model = network()
    facade.sync()
    assert compiles(lambda: [set_up(model) for _ in range(10)]) == 0


def test_a_loop_that_makes_a_parameter_at_every_turn_is_still_fused():
    def run(x, backward):
        result = (facade.nn.Parameter(x * 2) * x).tanh().sum()
        return (result.backward(), facade.sync()) if backward else result.item()

    small, large = facade.tensor(np.ones(3, np.float32)), facade.tensor(np.ones((500, 500), np.float32))
    assert [was_fused(lambda: run(small, backward=True)) for _ in range(3)][-1]
    assert [was_fused(lambda: run(large, backward=False)) for _ in range(100)][-1]


def test_a_sort_does_not_keep_training_or_larger_work_from_being_fused():
    x, large = facade.tensor(np.ones((3000, 3), np.float32)), facade.tensor(np.ones((600, 600), np.float32))
    train = trainer(lambda weight, _: (x @ weight).sort().values[0])
    assert [was_fused(lambda: train([0])) for _ in range(3)][-1]
    assert [was_fused(lambda: (x.sort(0).values.sum() * large).sum().item()) for _ in range(3)][-1]


def test_thousands_of_tensors_are_joined_and_split_without_compiling():
    rows = [facade.tensor(row) for row in np.ones((3000, 3), np.float32)]
    train = trainer(lambda weight, _: facade.stack((facade.stack(rows) * weight).unbind()).sum())
    assert compiles(lambda: [facade.cat(rows).sum().item() for _ in range(12)]) == 0
    assert compiles(lambda: train(range(4))) == 0


def test_a_step_that_mostly_joins_compiles_once_that_has_cost_as_much(monkeypatch):
    monkeypatch.setattr(forecasts, "_MANY_ARRAYS_IN_A_STEP", 100)
    monkeypatch.setattr(estimates, "RUNS_PER_COMPILATION", 10)
    rows = [facade.tensor(row) for row in np.ones((300, 3), np.float32)]
    train = trainer(lambda weight, _: (facade.stack(rows) * weight).sum())
    fused = [was_fused(lambda: train([0])) for _ in range(14)]
    assert not any(fused[:8]) and fused[-1]
