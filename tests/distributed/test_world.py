"""Joining a job, and what happens when a process leaves it. Each test starts interpreters, so checks several things."""

import socket
import sys
from datetime import timedelta

import pytest

import facade
import facade.distributed as dist
from tests.distributed.processes import finish, free_port


@pytest.mark.parametrize(
    ("arguments", "variables", "error", "message"),
    [
        ({}, {}, ValueError, "RANK expected"),
        ({}, {"RANK": "0", "WORLD_SIZE": "two"}, ValueError, "WORLD_SIZE must be a whole number"),
        ({}, {"RANK": "2", "WORLD_SIZE": "2"}, ValueError, "no rank 2 in a world of size 2"),
        ({}, {"RANK": "0", "WORLD_SIZE": "2"}, ValueError, "MASTER_PORT expected"),
        ({}, {"RANK": "0", "WORLD_SIZE": "2", "MASTER_PORT": "0"}, ValueError, "cannot be 0"),
        ({}, {"RANK": "0", "WORLD_SIZE": "2", "MASTER_PORT": "70000"}, ValueError, "between 0 and 65535"),
        ({"backend": "mpi"}, {}, ValueError, "'gloo' or 'nccl'"),
        ({"init_method": "127.0.0.1:1234"}, {}, ValueError, "init_method must be"),
        ({"init_method": "tcp://127.0.0.1?rank=0&world_size=2"}, {}, ValueError, "a host and a port"),
    ],
)
def test_bad_settings_are_named(monkeypatch, arguments, variables, error, message):
    for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"):
        monkeypatch.setenv(name, variables[name]) if name in variables else monkeypatch.delenv(name, raising=False)
    with pytest.raises(error, match=message):
        dist.init_process_group(**arguments)
    assert not dist.is_initialized()


@pytest.mark.parametrize(
    "call", [dist.get_rank, dist.barrier, lambda: facade.nn.parallel.DistributedDataParallel(facade.nn.Linear(1, 1))]
)
def test_using_the_group_before_it_exists_says_what_to_call(call):
    with pytest.raises(ValueError, match="call init_process_group"):
        call()


def test_a_port_that_is_taken_or_that_nobody_opens_is_reported():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
        with pytest.raises(dist.DistNetworkError, match="rank 1 did not find rank 0"):
            dist.init_process_group("gloo", url, timedelta(seconds=0.2), 2, 1)
        holder.listen()
        with pytest.raises(dist.DistNetworkError, match="rank 0 cannot listen on 127.0.0.1"):
            dist.init_process_group("gloo", url, world_size=2, rank=0)


@pytest.mark.sweep
def test_rank_zero_gives_up_on_a_rank_that_never_comes(job):
    job.write("""
        import datetime, facade
        facade.distributed.init_process_group(timeout=datetime.timedelta(seconds=1))
    """)
    status, _, errors = finish(job.start("script.py", RANK=0, WORLD_SIZE=2, MASTER_PORT=free_port()))
    assert status == 1 and "not all 2 processes came" in errors


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a second loopback address ready")
def test_the_coordinator_listens_only_on_the_address_given_and_jax_is_left_as_it_was(job):
    job.write("""
        import os, signal, jax, psutil, facade, facade.distributed as dist
        hosts, shut_down, settings = [], jax.distributed.shutdown, dict(jax.config.values)

        def look_then_shut_down():
            listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
            hosts.extend(host for host, port in listening if port == int(os.environ["MASTER_PORT"]))
            shut_down()

        jax.distributed.shutdown = look_then_shut_down
        dist.init_process_group("gloo")
        print(*(host.removeprefix("::ffff:") for host in hosts), settings == dict(jax.config.values), flush=True)
        signal.raise_signal(signal.SIGTERM)
    """)
    job.start_ranks(MASTER_ADDR="127.0.0.2")
    results = [job.result_of(rank)[:2] for rank in range(2)]
    assert results == [(-15, "127.0.0.2 True\n"), (-15, "True\n")]


def test_three_ranks_join_after_using_xla_make_groups_and_join_again(job):
    job.write("""
        import pathlib, jax.numpy, facade, facade.distributed as dist
        from facade.runtime import tiers

        def doubled(tensor):
            with tiers.forced("fused"):
                return facade.from_jax((tensor * 2).jax())

        total = doubled(facade.ones(1))
        dist.init_process_group("nccl", pathlib.Path("meeting").absolute().as_uri())
        dist.all_reduce(total)
        outer = dist.new_group([2, 0])
        own = facade.tensor([dist.get_rank() + 1.0])
        dist.broadcast(own, src=2, group=outer)
        place = dist.get_rank(outer)
        dist.destroy_process_group()
        dist.init_process_group()
        total = doubled(total)
        dist.all_reduce(total, group=dist.new_group())
        print(total.item(), own.item(), place, doubled(facade.from_jax(jax.numpy.ones(1))).item())
    """)
    job.start_ranks(size=3)
    results = [job.result_of(rank) for rank in range(3)]
    expected = ["36.0 3.0 0 2.0\n", "36.0 2.0 -1 2.0\n", "36.0 3.0 1 2.0\n"]
    assert [output for _, output, _ in results] == expected, results
    assert not (job.folder / "meeting").exists()


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("victim", "ending", "status"),
    [(0, "os.kill(os.getpid(), 9)", -9), (1, "1 / 0", 1), (0, "sys.exit()", 0)],
)
def test_when_one_rank_ends_the_other_says_so(job, victim, ending, status):
    job.write(f"""
        import os, sys, facade, facade.distributed as dist
        dist.init_process_group("gloo")
        model = facade.nn.parallel.DistributedDataParallel(facade.nn.Linear(2, 1))
        # The loader's forked worker has the rank's sockets too.
        for step, batch in enumerate(facade.utils.data.DataLoader(facade.ones(100, 2), num_workers=1)):
            if step == 2 and dist.get_rank() == {victim}:
                {ending}
            model(batch).sum().backward()
    """)
    job.start_ranks()
    survivor, _, errors = job.result_of(1 - victim)
    assert (job.result_of(victim)[0], survivor) == (status, 1)
    assert "another process of the group has died or exited" in errors.splitlines()[-1]
    assert job.leaves_nothing_behind()


def test_a_collective_times_out_and_its_rank_can_exit_while_the_other_goes_on(job):
    job.write("""
        import datetime, pathlib, time, facade, facade.distributed as dist
        dist.init_process_group("gloo")
        if dist.get_rank() == 0:
            try:
                dist.barrier(timeout=datetime.timedelta(seconds=0.2))
            finally:
                dist.barrier()
        while not pathlib.Path("gone").exists():
            time.sleep(0.05)
        print(facade.ones(3).sum().item())
        dist.destroy_process_group()
    """)
    job.start_ranks()
    status, _, errors = job.result_of(0)
    assert status == 1 and "timed out after 0.2 seconds" in errors and "an earlier barrier did not finish" in errors
    (job.folder / "gone").touch()
    assert job.result_of(1)[:2] == (0, "3.0\n")


def test_gpus_are_connected_at_a_port_of_their_own_unless_they_are_shared(job):
    job.write("""
        import os, warnings, jax, facade, facade.distributed as dist
        from facade.distributed import _rendezvous

        # The CPU stands in for each rank's GPU, and gloo for NCCL.
        for name in ("devices", "local_devices"):
            setattr(jax, name, lambda backend=None, real=getattr(jax, name): real(backend=backend and "cpu"))
        addresses, initialize = [], jax.distributed.initialize
        jax.distributed.initialize = lambda *given, **named: addresses.append(given[0]) or initialize(*given, **named)

        for card in (0, int(os.environ["RANK"])):
            _rendezvous._card = lambda index: card
            with warnings.catch_warnings(record=True) as warned:
                dist.init_process_group()
            total = facade.ones(1)
            dist.all_reduce(total)
            print(dist.get_backend(), total.item(), len(set(addresses)), any("share" in str(w) for w in warned))
            dist.destroy_process_group()
    """)
    job.start_ranks(JAX_PLATFORMS="cpu")
    results = [job.result_of(rank) for rank in range(2)]
    assert [output for _, output, _ in results] == ["gloo 2.0 1 True\nnccl 2.0 2 False\n"] * 2, results
