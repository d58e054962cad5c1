"""A step whose loss changes size compiles its model once, and keeps PyTorch's numbers."""

import gc
import random
from functools import partial
from importlib import import_module
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import facade
from facade.core import dispatch, shortcut
from facade.runtime import blas, estimates, forecasts, graphs, parts, stepwise, tiers, turns
from facade.runtime.pending import current
from tests.counting import compiles, cuts_of
from tests.oracle import agree, assert_same, sample

pytestmark = pytest.mark.filterwarnings("ignore::facade.RecompileWarning")
ROWS = 48


@pytest.fixture(autouse=True)
def small_models_count(monkeypatch, programs_on_disk):
    facade.sync()
    tiers.forget()
    monkeypatch.setattr(parts, "LEAST_COST", 4)
    monkeypatch.setattr(parts, "LEAST_ELEMENTS", 0)
    monkeypatch.setattr(estimates, "_ELEMENTS_PER_RUN", 256)
    monkeypatch.setattr(estimates, "RUNS_PER_COMPILATION", 4096)
    monkeypatch.setattr(forecasts, "_NEARLY_ALL", 0.3)


class Loop:
    """Each of its `habits` is something that a training script may do."""

    def __init__(self, lib, *habits, dropout=0):
        self.lib, self.habits, self.kept, self.numbers = lib, habits, [], np.random.default_rng(0)
        nn = lib.nn
        layers = nn.Embedding(9, 16), nn.Linear(16, 16, bias=False), nn.BatchNorm1d(16), nn.Dropout(dropout)
        self.model = nn.ModuleDict({"body": nn.Sequential(*layers, nn.Tanh()), "head": nn.Linear(16, 9)})
        for seed, parameter in enumerate(self.model.parameters()):
            parameter.data.copy_(sample(lib, *parameter.shape, seed=seed) / 4)
        if "ties weights" in habits:
            self.model.head.weight = self.model.body[0].weight
        if "uses SGD" in habits:
            self.optimizer = lib.optim.SGD(self.model.parameters(), lr=0.05, momentum=0.9)
        else:
            self.optimizer = lib.optim.AdamW(self.model.parameters(), lr=0.01, eps=1e-3)

    def loss(self, count, token=0, label=0):
        lib, habits = self.lib, self.habits
        tokens, labels = self.numbers.integers(0, 9, ROWS), self.numbers.integers(0, 9, count)
        tokens[0], labels[0] = token, label
        rows = self.numbers.permutation(ROWS)[:count]
        labels = lib.tensor(labels + 1) - 1 if "prepares labels" in habits else lib.tensor(labels)
        features = self.model.body(lib.tensor(tokens)) * self.numbers.uniform(0.5, 2)
        if "checkpoints" in habits:
            checkpoint = import_module(f"{lib.__name__}.utils.checkpoint").checkpoint
            features = checkpoint(lambda x: self.model.body[1](x).sin(), features, use_reentrant=False)
        if "hooks" in habits:
            features.register_hook(lambda grad: grad * 2)
        if "writes" in habits:
            features[:, :3] *= 2
        if "keeps features" in habits:
            self.kept.append(features.detach())
        chosen = lib.tensor(np.isin(np.arange(ROWS), rows)) & (features[:, 0] < 9) if "masks" in habits else rows
        return lib.nn.functional.cross_entropy(self.model.head(features[chosen]), labels)

    def step(self, count, **faults):
        habits = self.habits
        if "keeps weights" in habits and count % 3:
            weight = self.model.body[1].weight.detach()
            self.kept.append(weight.clone() if count % 2 else weight.numpy().tolist())
        self.optimizer.zero_grad(set_to_none="zeroes" not in habits)
        for size in (ROWS - count, count)["accumulates" not in habits :]:
            loss = self.loss(size, **faults)
            self.kept.append(loss.item() if "reads early" in habits else loss.detach())
            loss.backward()
        if "clips" in habits:
            self.kept.append(self.lib.nn.utils.clip_grad_norm_(self.model.parameters(), 0.5))
        self.optimizer.param_groups[0]["lr"] *= 0.99
        self.optimizer.step()

    def steps(self, counts=range(5, 15)):
        for count in counts:
            self.step(count)
        return self

    def results(self):
        return self.kept, dict(self.model.state_dict()), [parameter.grad for parameter in self.model.parameters()]


HABITS = "ties weights,uses SGD,prepares labels,hooks,writes,keeps features,masks,keeps weights,zeroes".split(",")
HABITS += "accumulates", "reads early", "checkpoints", "clips"


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.sampled(every=21)
def test_parts_give_pytorchs_numbers(seed):
    habits = HABITS[seed::6] if seed < 6 else random.Random(seed).sample(HABITS, 5)
    cuts = cuts_of(lambda: agree(lambda lib: Loop(lib, *habits).steps().results(), rtol=1e-3, atol=1e-4))
    if {"masks", "checkpoints"} <= set(habits):  # Their own cuts already fall on either side of the loss.
        assert cuts[-1].fused or any(cut.parts for cut in cuts)
    else:
        assert sum(cut.parts > 0 for cut in cuts) >= 4


@pytest.mark.sweep
def test_a_dropouts_backward_part_has_its_forward_parts_mask():
    def run():
        facade.manual_seed(1)
        return [tensor.numpy() for tensor in Loop(facade, dropout=0.4).steps().results()[2]]

    found = run()
    with tiers.forced("host"):
        for ours, expected in zip(found, run(), strict=True):
            np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("habits", "programs"), [((), [2]), (("masks",), [0, 1])])
@pytest.mark.sampled(every=2)
def test_new_sizes_compile_nothing_after_the_first_few(habits, programs):
    loop = Loop(facade, *habits).steps()
    cuts = cuts_of(lambda: loop.steps(range(15, 40)))
    assert not any(cut.compiles for cut in cuts)
    assert [cut.parts for cut in cuts] == programs * 25
    assert "ran in parts, with " in str(cuts[-1])


def test_sizes_that_come_again_by_chance_compile_nothing():
    loop, numbers = Loop(facade).steps(range(5, 25)), random.Random(0)
    assert compiles(lambda: loop.steps(numbers.randrange(5, 45) for _ in range(60))) == 0


def test_a_few_sizes_in_turn_get_programs_of_their_own():
    loop = Loop(facade).steps([5, 6, 7, 8] * 2)
    cuts = cuts_of(lambda: loop.steps([5, 6, 7, 8]))
    assert [(cut.fused, cut.compiles) for cut in cuts] == [(True, 0)] * 4


def test_a_size_that_stays_gets_a_program_of_its_own():
    loop = Loop(facade).steps(range(5, 25)).steps([30] * 3)
    assert cuts_of(lambda: loop.step(30))[-1].fused


def test_a_step_that_changes_throughout_is_still_compiled_at_first_sight(monkeypatch):
    monkeypatch.setattr(forecasts, "_NEARLY_ALL", 0.8)
    weights = [sample(facade, 16, 16, seed=seed, requires_grad=True) for seed in range(4)]
    optimizer = facade.optim.SGD(weights, lr=0.01)

    def epoch():
        for length in range(100, 105):
            facade.linalg.multi_dot([sample(facade, length, 16), *weights]).tanh().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    assert [cut.fused for cut in cuts_of(epoch)][-4:] == [True] * 4


@pytest.mark.sweep
def test_a_second_epoch_compiles_nothing_when_only_the_short_batches_ran_in_parts(monkeypatch):
    monkeypatch.setattr(parts, "share_of", lambda *arguments: 0.9 if count % 2 else 0.2)
    loop, cuts = Loop(facade), []
    for count in [*range(5, 17)] * 2:
        cuts += cuts_of(partial(loop.step, count))[-1:]
    assert [(cut.fused, cut.compiles) for cut in cuts[-8:]] == [(False, 0), (True, 0)] * 4


@pytest.mark.sweep
def test_reads_in_a_forward_pass_each_get_their_parts():
    loop = Loop(facade)

    def step(count):
        x = loop.model.body(facade.arange(ROWS) % 9)
        for _ in range(3):
            x = loop.model.body[1:](x - x[:count].mean(0))
            x.sum().item()
        loop.optimizer.zero_grad()
        x.square().mean().backward()
        loop.optimizer.step()

    *_, second, third, _ = cuts_of(lambda: [step(count) for count in range(5, 15)])
    assert second.parts and third.parts


def test_the_calls_on_one_of_two_changing_sizes_are_not_compiled_when_it_repeats_by_chance():
    weights = [sample(facade, 16, 16, seed=seed, requires_grad=True) for seed in range(2)]
    optimizer, numbers = facade.optim.SGD(weights, lr=0.01), random.Random(0)

    def steps(count):
        for _ in range(count):
            towers = [(sample(facade, numbers.randrange(40, 52), 16) @ weight).tanh().sin() for weight in weights]
            facade.cat(towers).mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    steps(12)
    assert compiles(lambda: steps(40)) == 0


def test_the_last_part_overwrites_the_weights():
    loop = Loop(facade).steps()
    old = loop.model.body[1].weight._value().buffer
    loop.step(20)
    facade.sync()
    assert old.is_deleted()


@pytest.mark.parametrize("fault", [{"token": 9}, {"label": 9}])
def test_a_bad_index_names_its_line_and_leaves_the_weights(fault):
    loop = Loop(facade).steps()
    before = [parameter.tolist() for parameter in loop.model.parameters()]
    with pytest.raises(IndexError, match=r"9.*test_parts\.py"):
        loop.step(20, **fault)
        facade.sync()
    assert [parameter.tolist() for parameter in loop.model.parameters()] == before
    assert cuts_of(lambda: loop.step(21))[-1].parts == 2


def test_a_check_in_the_last_part_names_its_line_and_stops_the_write():
    weight, total = sample(facade, 64, 64, requires_grad=True), facade.zeros(64, 64)
    optimizer = facade.optim.SGD([weight], lr=0.1)

    def step(count, row):
        weight[:count].square().sum().backward()
        total.add_((weight.detach() * 2).sin().cos()[facade.tensor([row] * 64)])
        optimizer.step()

    assert cuts_of(lambda: [step(count, 0) for count in range(5, 15)])[-1].parts
    before = total.tolist()
    with pytest.raises(IndexError, match=r"64.*test_parts\.py"):
        step(15, 64)
        facade.sync()
    assert total.tolist() == before


def test_parts_outlast_the_plans_that_new_sizes_push_out(monkeypatch):
    loop = Loop(facade).steps()
    while dispatch._planned:
        operator, key = dispatch._planned.pop()
        operator.plans.pop(key, None)
    for memory in (tiers._programs, forecasts.unproven, graphs._schedules, shortcut._passes):
        memory.clear()
    parts._line.cache_clear()
    gc.collect()
    (cut,) = cuts_of(lambda: loop.step(20))
    assert (cut.parts, cut.compiles) == (2, 0)


def test_a_part_that_fails_to_compile_warns_once_and_runs_call_by_call(monkeypatch):
    expected = Loop(facade).steps().results()[1]["head.bias"].tolist()
    tiers.forget()
    monkeypatch.setattr(turns, "as_one_call", Mock(side_effect=RuntimeError("no")))
    with pytest.warns(UserWarning, match="could not fuse"):
        found = Loop(facade).steps().results()[1]["head.bias"].tolist()
    assert turns.as_one_call.call_count == 1
    assert_same(found, expected, 1e-3, 1e-5)


def test_a_recurrent_layer_is_not_taken_for_little_work():
    def duration(length):
        facade.nn.LSTM(4, 4)(facade.ones(length, 1, 4))
        return max(entry[0][0].duration for entry in current.recorder.entries if type(entry[0]) is tuple)

    assert duration(10) * 5 < duration(100)


def test_a_callback_runs_once_a_step_between_two_parts():
    seen, loop = [], Loop(facade)

    def noting(x):
        return x + jax.pure_callback(lambda x: seen.append(1) or x * 0, x, x)

    note = facade.wrap_jax(noting)
    loop.model.body[1].register_forward_hook(lambda layer, inputs, output: note(output.detach()) + output)
    loop.steps()
    facade.sync()
    seen.clear()
    assert cuts_of(lambda: loop.step(20))[-1].parts == 3
    facade.sync()
    assert seen == [1]


def test_inference_is_left_alone():
    model = Loop(facade).model.eval()

    @facade.no_grad()
    def run():
        for count in range(5, 20):
            model.body(facade.arange(ROWS) % 9)[:count].sum().item()

    assert not any(cut.parts for cut in cuts_of(run))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU's programs share cores with NumPy")
def test_numpy_has_one_thread_between_parts_and_gets_its_others_back(monkeypatch):
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    loop, usual, during, run = Loop(facade).steps(), threads(), [], stepwise.run
    monkeypatch.setattr(stepwise, "run", lambda *args, **options: during.append(threads()) or run(*args, **options))
    blas._libraries.cache_clear()
    loop.step(20)
    assert during[0] <= {1}
    assert threads() == usual
