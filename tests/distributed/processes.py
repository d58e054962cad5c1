"""Real processes for the tests: a pair that runs functions on request, and scripts whose descendants are tracked."""

import importlib
import marshal
import multiprocessing.connection
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
import traceback
import types
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil

import facade
import facade.distributed as dist
from facade.runner import aliases

ROOT = str(Path(facade.__file__).parents[1])
PATIENCE = 240
"""Seconds. Only a hang takes this long, however loaded the machine is."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Pair:
    """Two ranks of one job. `pair(program, *arguments)` gives each one's `program(rank, *arguments)`."""

    def __init__(self):
        self._processes, self._pipes = [], []

    def __call__(self, program, *arguments):
        if not self._processes:
            self._start()
        try:
            for pipe in self._pipes:
                pipe.send((program.__module__, marshal.dumps(program.__code__), arguments))
            results = {}
            while len(results) < 2:
                ready = multiprocessing.connection.wait(self._pipes, PATIENCE)
                assert ready, "the ranks hang"
                failure, results[self._pipes.index(ready[0])] = ready[0].recv()
                assert failure is None, failure
        except BaseException:
            self.close()
            raise
        return [results[0], results[1]]

    def _start(self):
        context, port = multiprocessing.get_context("spawn"), free_port()
        for rank in range(2):
            ours, theirs = context.Pipe()
            self._processes.append(context.Process(target=_serve, args=(rank, port, theirs)))
            self._processes[-1].start()
            theirs.close()
            self._pipes.append(ours)

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()
        self._processes, self._pipes = [], []


def _serve(rank, port, pipe):
    aliases.install()  # The test's module imports PyTorch, which is slow and which a rank never needs.
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", timedelta(seconds=PATIENCE), 2, rank)
    with suppress(EOFError):
        while True:
            module, code, arguments = pipe.recv()
            try:
                program = types.FunctionType(marshal.loads(code), vars(importlib.import_module(module)))
                pipe.send((None, program(rank, *arguments)))
            except BaseException:
                pipe.send((f"on rank {rank}: {traceback.format_exc()}", None))


class Job:
    """Starts Python in a folder, and finds every process that is still there, even an orphan."""

    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def write(self, source):
        (self.folder / "script.py").write_text(textwrap.dedent(source))

    def start(self, *arguments, **variables):
        environment = os.environ | {"PYTHONPATH": ROOT}
        environment |= {name: str(value) for name, value in variables.items()}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, *arguments]
        self._started.append(
            subprocess.Popen(command, cwd=self.folder, env=environment, start_new_session=True, **pipes)
        )
        return self._started[-1]

    def fork(self, function, *arguments, **options):
        """Call a function that uses no tensors in a process of its own, which is far cheaper than starting Python."""

        def run():
            os.setsid()
            os.chdir(self.folder)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            function(*arguments, **options)

        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        return process

    def start_ranks(self, size=2, **variables):
        self.start("-m", "tests.distributed.fork_ranks", WORLD_SIZE=size, MASTER_PORT=free_port(), **variables)

    def result_of(self, rank):
        """As `finish`, for one of the processes of `start_ranks`."""
        self.wait_for_files(f"{rank}.status")
        status, output, errors = ((self.folder / f"{rank}.{name}").read_text() for name in ("status", "out", "err"))
        return int(status), output, errors

    def wait_for_files(self, *names):
        assert eventually(lambda: all((self.folder / name).exists() for name in names))

    def survivors(self):
        return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(self.folder)]

    def leaves_nothing_behind(self):
        return eventually(lambda: not self.survivors())

    def close(self):
        for process in self.survivors():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self._started:
            with process:
                process.kill()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def status_of(forked):
    assert eventually(lambda: forked.exitcode is not None)
    return forked.exitcode


def finish(process):
    """The exit status, standard output and standard error."""
    output, errors = process.communicate(timeout=PATIENCE)
    return process.returncode, output, errors
