"""Two ranks, each with half of a batch, are compared with PyTorch in one process on the whole."""

import copy
import gc
import pickle
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import facade
import facade.distributed as dist
from facade.nn.parallel import DistributedDataParallel as DDP
from facade.utils.checkpoint import checkpoint
from tests.oracle import assert_same


def network(lib, seed=0, norm=False):
    nn, random = lib.nn, np.random.default_rng(seed)
    model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6) if norm else nn.Tanh(), nn.Linear(6, 3))
    for parameter in model.parameters():
        parameter.data = lib.tensor(random.normal(size=parameter.shape), dtype=lib.float32)
    return model


def loss_on(lib, model, number, rows=slice(None)):
    random = np.random.default_rng(100 + number)
    inputs, labels = random.normal(size=(8, 4)).astype(np.float32), random.integers(3, size=8)
    return lib.nn.functional.cross_entropy(model(lib.tensor(inputs[rows])), lib.tensor(labels[rows]))


def half(rank):
    return slice(rank, None, 2)


def grads(model):
    return [parameter.grad for parameter in model.parameters()]


def train(lib, model, steps, rows=slice(None), passes=1, watch=lambda step, loss: None):
    optimizer = lib.optim.AdamW(model.parameters(), lr=0.01)
    for step in range(steps):
        optimizer.zero_grad()
        for part in range(passes):
            with getattr(model, "no_sync", nullcontext)() if part < passes - 1 else nullcontext():
                loss = loss_on(lib, model, step * passes + part, rows)
                watch(step, loss)
                loss.backward()
        lib.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    return list(model.parameters())


def assert_both(results, expected):
    for result in results:
        assert_same(result, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("passes", [1, 3])
def test_weights_match_one_process_on_the_joint_batch(pair, passes):
    def program(rank, passes):
        return train(facade, DDP(network(facade, seed=rank)), 6, half(rank), passes)

    first, second = pair(program, passes)
    assert_both([first], train(torch, network(torch), 6, passes=passes))
    assert all(map(facade.equal, first, second))


def test_ranks_may_read_different_values_at_different_times(pair):
    def program(rank):
        model = DDP(network(facade))

        def watch(step, loss):
            if rank == 0 and step % 2:
                repr(loss)
                with facade.no_grad():
                    loss_on(facade, model, 0).item()
            if rank == 1 and step == 2:
                (model.module[0].weight * 2).nonzero()

        with facade.eager(rank == 1):
            train(facade, model, 1, half(rank))
        return train(facade, model, 5, half(rank), watch=watch)

    model = network(torch)
    train(torch, model, 1)
    assert_both(pair(program), train(torch, model, 5))


@pytest.mark.parametrize(("norm", "launches"), [(False, 4), (True, 7)])
def test_a_step_is_a_few_launches_and_compiles_nothing(pair, norm, launches):
    def program(rank, norm):
        seen = []
        train(facade, DDP(network(facade, norm=norm)), 8, half(rank), watch=lambda *_: seen.append(facade.stats()))
        return seen[-1].compiles - seen[2].compiles, (seen[-1].launches - seen[2].launches) / 5

    assert pair(program, norm) == [(0, launches)] * 2


def test_gradients_are_local_until_a_pass_asks_for_their_average(pair):
    def program(rank):
        model = DDP(facade.compile(network(facade)))
        model.require_backward_grad_sync = False
        loss_on(facade, model, 0, half(rank)).backward()
        local = copy.deepcopy(grads(model))
        model.require_backward_grad_sync = True
        loss_on(facade, model, 1, half(rank)).backward()
        return local, grads(model)

    joint = network(torch)
    (loss_on(torch, joint, 0) + loss_on(torch, joint, 1)).backward()
    for rank, (local, averaged) in enumerate(pair(program)):
        loss_on(torch, own := network(torch), 0, half(rank)).backward()
        assert_both([[local, averaged]], [grads(own), grads(joint)])


@pytest.mark.parametrize("reentrant", [False, True])
def test_every_backward_pass_is_averaged_through_checkpoints_too(pair, reentrant):
    def program(rank, reentrant):
        inner = network(facade)
        inner.forward = lambda x: checkpoint(inner[1:], inner[0](x), use_reentrant=reentrant)
        model = DDP(inner)
        for loss in [loss_on(facade, model, number, half(rank)) for number in range(2)]:
            loss.backward()
        return grads(model)

    joint = network(torch)
    (loss_on(torch, joint, 0) + loss_on(torch, joint, 1)).backward()
    assert_both(pair(program, reentrant), grads(joint))


@pytest.mark.parametrize("find", [False, True])
def test_a_parameter_that_one_rank_skips_counts_as_zero_and_one_that_all_skip_stays_none(pair, find):
    def program(rank, find):
        weights = facade.nn.ParameterList([facade.ones(1), facade.ones(1).double(), facade.ones(1), facade.ones(1)])
        weights[3].requires_grad_(False)
        weights.forward = lambda: {"loss": (weights[rank] * weights[3] * (rank + 1)).sum()}
        DDP(weights, find_unused_parameters=find).forward()["loss"].backward()
        return grads(weights)

    assert_both(pair(program, find), [torch.tensor([0.5]), torch.tensor([1.0]).double(), None, None])


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [0, 0, 0, 3]), ({"broadcast_buffers": False}, [1, 1, 2, 3]), ({"forward_sync_buffers": False}, [0, 1, 2, 3])],
)
def test_buffers_are_sent_at_the_start_and_before_each_step(pair, options, expected):
    def program(rank, options):
        inner = network(facade)
        inner.register_buffer("mark", facade.tensor(rank))
        model = DDP(inner, **options)
        seen = [inner.mark.item()]
        for number, training in enumerate([True, False, False], 1):
            inner.mark.fill_(rank * number)
            with facade.set_grad_enabled(training):
                loss = loss_on(facade, model, 0)
            seen.append(inner.mark.item())
            if training:
                loss.backward()
        return seen

    assert pair(program, options) == [[0, 0, 0, 0], expected]


@pytest.mark.parametrize("split", [3, 0])
def test_sync_batch_norm_uses_the_joint_batch_however_it_is_split(pair, split):
    def program(rank, parts):
        model = DDP(facade.nn.SyncBatchNorm.convert_sync_batchnorm(network(facade, norm=True)))
        model(facade.tensor(parts[rank])).sin().sum().backward()
        return grads(model), list(model.buffers())

    joint = network(torch, norm=True)
    inputs = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)
    (joint(torch.tensor(inputs)).sin().sum() / 2).backward()
    assert_both(pair(program, np.split(inputs, [split])), (grads(joint), list(joint.buffers())))


def test_different_models_are_refused_on_every_rank(pair):
    def program(rank):
        with pytest.raises(RuntimeError) as caught:
            DDP(facade.nn.Linear(2 + rank, 3 - rank))
        return str(caught.value)

    for message in pair(program):
        assert "rank 0 has weight torch.float32[3, 2], rank 1 has weight torch.float32[2, 3]" in message


def test_copies_average_their_own_gradients_and_a_dropped_wrapper_stops(pair):
    def program(rank):
        model = DDP(network(facade))
        twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
        for twin in twins:
            loss_on(facade, twin, 0, half(rank)).backward()
        loss_on(facade, model, 0)
        inner = model.module
        del model
        gc.collect()
        if rank == 0:
            loss_on(facade, inner, 0).backward()
        dist.barrier()
        return [grads(twin) for twin in twins]

    loss_on(torch, joint := network(torch), 0).backward()
    assert_both(pair(program), [grads(joint)] * 2)


def test_a_world_of_one_trains_as_usual_with_pytorchs_keys(alone):
    model = DDP(facade.nn.SyncBatchNorm.convert_sync_batchnorm(network(facade, norm=True)))
    loss_on(facade, model, 0).backward()
    loss_on(torch, theirs := network(torch, norm=True), 0).backward()
    assert list(model.state_dict()) == [f"module.{key}" for key in theirs.state_dict()]
    assert_both([grads(model)], grads(theirs))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda nn: DDP(nn.ReLU()), RuntimeError, "no parameter that requires a gradient"),
        (lambda nn: DDP(nn.LazyLinear(1)), RuntimeError, "uninitialized"),
        (lambda nn: DDP(nn.Linear(1, 1, device="cpu"), device_ids=[0]), ValueError, "device_ids must be None"),
        (lambda nn: DDP(len), TypeError, "wraps a Module"),
    ],
)
def test_what_cannot_be_wrapped_is_refused(alone, make, error, message):
    with pytest.raises(error, match=message):
        make(facade.nn)


def test_the_one_process_names_are_beside_it():
    layer, parallel = facade.nn.Bilinear(2, 2, 1), facade.nn.parallel
    first, second = facade.randn(2, 4, 2)
    assert facade.nn.DataParallel is parallel.DataParallel
    assert facade.equal(parallel.data_parallel(layer, (first, second)), layer(first, second))
    assert facade.equal(parallel.data_parallel(layer, first, module_kwargs={"input2": second}), layer(first, second))
