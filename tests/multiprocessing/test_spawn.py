import multiprocessing
import os
import signal

import pytest

import facade.multiprocessing as mp

# Forks start quickly, and these functions use no tensors. The runner's tests cover spawned processes.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def test_processes_are_spawned_by_default_and_the_standard_api_is_there():
    assert (mp.get_start_method(), mp.get_start_method(allow_none=True)) == ("spawn", None)
    assert mp.get_context() is multiprocessing.get_context("spawn")
    assert all(hasattr(mp, name) for name in multiprocessing.__all__)


def test_each_process_gets_its_index(tmp_path):
    mp.spawn(lambda index, folder: (folder / str(index)).touch(), (tmp_path,), nprocs=2, start_method="fork")
    assert sorted(os.listdir(tmp_path)) == ["0", "1"]


@pytest.mark.parametrize(
    ("fail", "error", "message"),
    [
        (lambda: int("x"), mp.ProcessRaisedException, "(?s)process 1.*ValueError"),
        (lambda: os._exit(3), mp.ProcessExitedException, "process 1 terminated with exit code 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), mp.ProcessExitedException, "signal SIGKILL"),
    ],
)
def test_a_failure_is_raised_and_stops_the_others(fail, error, message):
    with pytest.raises(error, match=message) as caught:
        mp.spawn(lambda index: fail() if index else signal.pause(), nprocs=2, start_method="fork")
    assert caught.value.error_index == 1 and not multiprocessing.active_children()
