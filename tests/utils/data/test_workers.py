"""Worker processes."""

import multiprocessing
import os
import random
import select
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest

import facade
from facade.utils.data import DataLoader, Dataset, TensorDataset, get_worker_info
from facade.utils.data._utils.forking import bring_to_host
from tests.counting import compiles
from tests.oracle import agree


class Computed(Dataset):
    def __init__(self, function, size=4):
        self.function, self.size = function, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.function(index)


def loader_of(function, size=4, **options):
    return DataLoader(Computed(function, size), **{"batch_size": None, "num_workers": 2, "timeout": 120, **options})


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


def test_batches_arrive_in_order_and_whole():
    def sample(index):
        return {"large": np.full((300, 400), index), "half": facade.tensor([index]).bfloat16(), "name": str(index)}

    batches = list(loader_of(sample, 5, batch_size=2))
    assert [batch["large"].numpy().mean((1, 2)).tolist() for batch in batches] == [[0, 1], [2, 3], [4]]
    assert (batches[1]["half"].tolist(), batches[1]["name"]) == ([[2], [3]], ["2", "3"])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "drop_last": True}])
def test_uneven_streams_interleave_as_in_pytorch(options):
    def program(lib):
        class Stream(lib.utils.data.IterableDataset):
            def __iter__(self):
                info = lib.utils.data.get_worker_info()
                return iter(range(7) if info is None or info.id else range(100, 103))

        return [list(batch) for batch in lib.utils.data.DataLoader(Stream(), 2, collate_fn=tuple, **options)]

    agree(program)


def test_workers_prefetch_without_being_asked_and_then_wait():
    readable, writable = os.pipe()
    batches = iter(loader_of(lambda index: (os.write(writable, b"x"), np.zeros(1 << 20)), 99, prefetch_factor=3))
    for _ in range(6):
        assert select.select([readable], [], [], 120)[0] and os.read(readable, 1)
    del batches
    os.close(writable)
    assert os.read(readable, 1) == b""
    os.close(readable)


def test_seeded_runs_repeat_while_workers_and_epochs_differ():
    def run():
        facade.manual_seed(3)
        loader = loader_of(lambda _: (facade.rand(()).item(), random.random(), np.random.rand()))
        return [number for _ in range(2) for sample in loader for number in sample]

    first = run()
    assert first == run() and len(set(first)) == 24


def test_the_number_of_workers_changes_neither_the_shuffle_nor_later_draws():
    def run(workers):
        facade.manual_seed(3)
        loader = DataLoader(TensorDataset(facade.arange(9)), 2, shuffle=True, num_workers=workers)
        return [batch.tolist() for (batch,) in loader], facade.rand(()).item()

    assert run(0) == run(2)


def test_operations_that_need_xla_work_in_a_worker():
    def sample(index):
        x = facade.full((200, 200), index + 1.0, dtype=facade.float16, requires_grad=True)
        (x @ x + needing_xla(x - x.detach()))[0, 0].backward()
        return x.grad[0, 0]

    def load():
        assert [tensor.item() for tensor in loader_of(sample)] == [2, 4, 6, 8]

    # NumPy has no rule for `cumlogsumexp`, so the workers must ask this process to compile it.
    needing_xla = facade.wrap_jax(lambda x: jax.lax.cumlogsumexp(x * x))
    assert compiles(load) > 0


def test_workers_read_tensors_that_were_still_being_computed():
    x = facade.ones(600, 600)
    for _ in range(4):
        x = x @ x / 600
    facade.runtime.recording.cut(facade.runtime.tiers.Cause.READ)
    assert [tensor.item() for tensor in loader_of(lambda index: x[index].sum())] == [600] * 4


def test_direct_use_of_jax_in_a_fork_raises():
    square, x = jax.jit(lambda x: x @ x), np.ones((200, 200), np.float32)
    square(x)
    with pytest.raises(RuntimeError, match="JAX cannot run in a forked"):
        list(loader_of(lambda _: np.asarray(square(x))))


def test_a_datasets_tensors_can_be_brought_to_the_host():
    with facade.runtime.tiers.forced("xla"):
        x = facade.arange(3) + 1
        facade.sync()
    bring_to_host(Computed(lambda index: x[index]))
    assert type(x._value().buffer) is np.ndarray and x.tolist() == [1, 2, 3]


def test_an_exception_reaches_the_caller_and_the_epoch_can_go_on():
    batches = iter(loader_of(lambda index: {0: 0, 2: 2, 3: 3}[index]))
    assert next(batches) == 0
    with pytest.raises(KeyError, match=r"(?s)worker process 1.*in <lambda>"):
        next(batches)
    assert list(batches) == [2, 3]


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (lambda _: os._exit(3), {}, RuntimeError, "exited unexpectedly.*exit code was 3"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "killed by signal 9"),
        (lambda _: signal.pause(), {"timeout": 0.05}, RuntimeError, "timed out"),
        (lambda _: facade.ones(2)[facade.tensor([5])], {}, IndexError, "out of bounds"),
        (lambda _: (n for n in ()), {}, TypeError, "pickle"),
        (int, {"worker_init_fn": lambda _: 1 / 0}, ZeroDivisionError, "worker process 0"),
    ],
)
def test_a_workers_failure_reaches_the_caller(function, options, error, message):
    with pytest.raises(error, match=message):
        list(loader_of(function, **options))


def test_each_worker_sets_up_its_own_copy_of_the_dataset():
    def set_up(worker_id):
        info = get_worker_info()
        info.dataset.function = lambda _: (worker_id, info.num_workers, info.seed == facade.initial_seed())

    assert list(loader_of(int, 2, worker_init_fn=set_up)) == [[0, 2, True], [1, 2, True]]
    assert get_worker_info() is None


def test_persistent_workers_serve_every_epoch_even_after_a_break():
    loader = loader_of(lambda index: (index, os.getpid()), 6, persistent_workers=True)
    first = list(loader)
    next(iter(loader))
    assert list(loader) == first and len({pid for _, pid in first} - {os.getpid()}) == 2


def test_out_of_order_delivery_passes_a_slow_batch():
    readable, writable = os.pipe()
    batches = iter(loader_of(lambda index: index or len(os.read(readable, 1)) - 1, 2, in_order=False))
    assert next(batches) == 1
    os.write(writable, b"x")
    assert list(batches) == [0]
    os.close(readable), os.close(writable)


KILLED_PARENT = """
import os, signal, facade
loader = facade.utils.data.DataLoader(range(99), collate_fn=lambda batch: batch[0], num_workers=2)
for batch in loader:
    print(batch, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_script_needs_no_main_guard_and_its_workers_die_with_it():
    # The pipes reach their end only when the workers have gone too.
    run = subprocess.run([sys.executable, "-c", KILLED_PARENT], capture_output=True, text=True, timeout=120)
    assert (run.stdout, run.stderr) == ("0\n", "")
