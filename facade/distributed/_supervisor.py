"""Runs a job's processes on this machine, and ends them all when one fails or a signal arrives."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from facade.multiprocessing.spawn import GRACE_SECONDS, describe_exit

_POLL_SECONDS = 0.05
# When one rank fails, those that are waiting for it get this long to say so themselves.
_LAST_WORDS_SECONDS = 3.0
_PR_SET_PDEATHSIG = 1

Job = tuple[Sequence[str], Mapping[str, str]]
"""A command and its environment."""


def supervise(jobs: Mapping[int, Job]) -> int:
    """Run the job of each rank. Gives the exit status of the first to fail, or 0."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect `nohup`.
            signal.signal(number, lambda received, _: signals.append(received))
    workers: dict[int, subprocess.Popen[bytes]] = {}
    ended: dict[int, int] = {}

    def wait(seconds: float, until: Callable[[], object]) -> None:
        deadline = time.monotonic() + seconds
        while len(ended) < len(workers) and not until() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            for rank in sorted(workers.keys() - ended.keys()):
                if (code := workers[rank].poll()) is not None:
                    _signal_group(workers[rank], signal.SIGKILL)  # Now, before another process can take its number.
                    ended[rank] = code

    def send(number: int) -> None:
        for rank in workers.keys() - ended.keys():
            _signal_group(workers[rank], number)

    try:
        for rank, (command, environment) in jobs.items():
            # A session of its own, so that a signal reaches whatever the worker has started as well.
            workers[rank] = subprocess.Popen(command, env=environment, start_new_session=True, preexec_fn=_tether())
        wait(float("inf"), lambda: signals or any(ended.values()))
        wait(_LAST_WORDS_SECONDS, lambda: signals)
        failures = {rank: code for rank, code in ended.items() if code}
        send(signals[0] if signals else signal.SIGTERM)
        wait(GRACE_SECONDS, lambda: len(signals) > 1)
    finally:
        send(signal.SIGKILL)
        for worker in workers.values():
            worker.wait()

    for rank, code in failures.items():
        print(f"facade.distributed.run: rank {rank} ended with {describe_exit(code)}", file=sys.stderr)
    status = next(iter(failures.values()), -signals[0] if signals else 0)
    return 128 - status if status < 0 else status


def _signal_group(worker: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, number)


def _tether() -> Callable[[], object] | None:
    """What a worker calls so that it dies with the launcher, even if that is killed outright. Only Linux can."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
