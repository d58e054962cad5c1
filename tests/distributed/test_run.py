"""The launcher, and `spawn` as the other way to start ranks."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

import facade.multiprocessing as mp
from facade.distributed import run
from tests.distributed.processes import finish, free_port, status_of

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")

LAUNCHER = ("-m", "facade.distributed.run", "--nproc-per-node", "2")

TRAINING = """
    import os, sys, torch, torch.distributed as dist, torch.multiprocessing as mp
    from torch.nn.parallel import DistributedDataParallel as DDP
    from torch.utils.data.distributed import DistributedSampler

    def train(rank, size):
        torch.accelerator.is_available()
        dist.init_process_group(dist.get_default_backend_for_device("cpu"), rank=rank, world_size=size)
        layer = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.constant_(layer.weight, rank)
        model, data = DDP(layer), torch.arange(4.0)[:, None]
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        for batch in torch.utils.data.DataLoader(data, sampler=DistributedSampler(data)):
            optimizer.zero_grad()
            model(batch).sum().backward()
            optimizer.step()
        sys.stdout.write(f"{dist.get_rank()} {layer.weight.item()} {torch.__name__} {sys.argv[1:]}\\n")
        dist.destroy_process_group()

    if __name__ == "__main__" and "LOCAL_RANK" in os.environ:
        train(int(os.environ["LOCAL_RANK"]), int(os.environ["WORLD_SIZE"]))
    elif __name__ == "__main__":
        mp.spawn(train, args=(2,), nprocs=2)
"""

# Each rank starts a helper, which must end too.
WAITING = """
    import os, pathlib, subprocess, sys, time
    subprocess.Popen(["sleep", "1000"])
    pathlib.Path(os.environ["RANK"]).touch()
    while not (os.environ["RANK"] == "1" and pathlib.Path("fail").exists()):
        time.sleep(0.05)
    sys.exit(7)
"""


@pytest.mark.parametrize("start", [LAUNCHER, ("-m", "facade")], ids=["launcher", "spawn"])
@pytest.mark.sampled(every=2)
def test_a_pytorch_script_trains_unchanged(job, start):
    job.write(TRAINING)
    process = job.start(*start, "script.py", "--nnodes", "-m", MASTER_ADDR="localhost", MASTER_PORT=free_port())
    status, output, errors = finish(process)
    assert (status, sorted(output.splitlines())) == (0, [f"{r} -3.0 facade ['--nnodes', '-m']" for r in "01"]), errors
    assert job.leaves_nothing_behind()


def test_ranks_are_numbered_across_machines_under_pytorchs_name_for_the_launcher(job):
    report = "echo $RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $MASTER_ADDR $MASTER_PORT"
    options = f"--nproc_per_node=2 --nnodes=3 --node_rank=1 --master_port={(port := free_port())} --no-python".split()
    status, output, _ = finish(job.start("-m", "facade", "-m", "torch.distributed.run", *options, "sh", "-c", report))
    assert (status, sorted(output.splitlines())) == (0, [f"2 0 6 2 127.0.0.1 {port}", f"3 1 6 2 127.0.0.1 {port}"])


def launch_waiting_ranks(job, *program):
    job.write(WAITING)
    launcher = job.fork(run.main, ["--nproc-per-node=2", "--no-python", *(program or (sys.executable, "script.py"))])
    job.wait_for_files("0", "1")
    return launcher


def test_a_failed_rank_is_named_and_ends_the_job(job, capfd):
    launcher = launch_waiting_ranks(job)
    (job.folder / "fail").touch()
    assert status_of(launcher) == 7 and job.leaves_nothing_behind()
    assert "facade.distributed.run: rank 1 ended with exit code 7\n" in capfd.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_launcher_ends_the_job(job, number):
    launcher = launch_waiting_ranks(job)
    os.kill(launcher.pid, number)
    assert status_of(launcher) == 128 + number and job.leaves_nothing_behind()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a process's life to its parent's")
def test_ranks_die_with_a_launcher_that_is_killed(job):
    launcher = launch_waiting_ranks(job, "sh", "-c", "touch $RANK; exec sleep 1000")
    launcher.kill()
    assert status_of(launcher) == -9 and job.leaves_nothing_behind()


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)],
)
def test_spawned_processes_end_with_their_parent(job, send, number):
    def wait(index):
        Path(str(index)).touch()
        time.sleep(1000)

    parent = job.fork(mp.spawn, wait, nprocs=2, start_method="fork")
    job.wait_for_files("0", "1")
    send(parent.pid, number)
    assert status_of(parent) != 0 and job.leaves_nothing_behind()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--nproc-per-node 0 script.py", "expected a positive number"),
        ("--node-rank 1 script.py", "no --node-rank 1"),
        ("--standalone --nnodes 2 script.py", "for one machine"),
        ("absent.py", "can't open file 'absent.py'"),
        ("--master-port 70000 -m script", "between 0 and 65535"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(capsys, arguments, message):
    with pytest.raises(SystemExit) as caught:
        run.main(arguments.split())
    assert caught.value.code and message in f"{caught.value.code} {capsys.readouterr().err}"
