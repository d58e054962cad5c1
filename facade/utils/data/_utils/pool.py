"""Starts, feeds, watches and stops a loader's worker processes."""

from __future__ import annotations

import math
import os
import queue
import signal
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from facade.utils.data._utils import forking
from facade.utils.data._utils.channels import Channel, Message, connected
from facade.utils.data._utils.fetch import Fetcher
from facade.utils.data._utils.worker import WorkerInfo, work

_POLL_SECONDS = 0.25
_GRACE_SECONDS = 1.0


class _Worker(NamedTuple):
    process: BaseProcess
    tasks: Channel
    loans: Channel


class Pool:
    """Workers that stop when `stop` is called, when this object is dropped, or when the program ends."""

    def __init__(
        self, context: Any, size: int, fetcher: Fetcher, init: Callable[[int], None] | None, base_seed: int
    ) -> None:
        self._workers: list[_Worker] = []
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._numbers = count()
        self.stop = weakref.finalize(self, _stop, self._workers, os.getpid())
        forked = context.get_start_method() == "fork"
        if forked:
            forking.prepare((fetcher, init))
        for worker_id in range(size):
            (tasks, their_tasks), (loans, their_loans) = connected(), connected()
            info = WorkerInfo(worker_id, size, base_seed + worker_id, fetcher.dataset)
            arguments = (info, fetcher, init, their_tasks, their_loans if forked else None)
            process = context.Process(target=work, args=arguments, daemon=True)
            forking.start(process)
            self._workers.append(_Worker(process, tasks, loans))
            their_tasks.close()
            their_loans.close()
        for worker in self._workers:
            threading.Thread(target=_collect, args=(worker.tasks, self._replies), daemon=True).start()
            threading.Thread(target=forking.lend_xla, args=(worker.loans,), daemon=True).start()

    def submit(self, worker_id: int, epoch: int, index: Any) -> int:
        """Ask a worker for a batch. Gives the number that its reply will have."""
        task = Message.of(next(self._numbers), (epoch, index))
        with suppress(OSError):  # `next_reply` reports a dead worker.
            self._workers[worker_id].tasks.send(task)
        return task.number

    def next_reply(self, timeout: float) -> Message:
        """Wait for any worker's reply. A `timeout` of 0 means no limit."""
        deadline = time.monotonic() + (timeout or math.inf)
        while (left := deadline - time.monotonic()) > 0:
            for worker_id, (process, _, _) in enumerate(self._workers):
                if (code := process.exitcode) is not None:
                    self.stop()
                    raise RuntimeError(
                        f"DataLoader worker {worker_id} (pid {process.pid}) exited unexpectedly: {_fate(code)}"
                    )
            with suppress(queue.Empty):
                return self._replies.get(timeout=min(left, _POLL_SECONDS))
        raise RuntimeError(f"DataLoader timed out after {timeout} seconds")


def _fate(code: int) -> str:
    if code >= 0:
        return f"its exit code was {code}; num_workers=0 may show why"
    hint = ", which often means that memory ran out" if -code == signal.SIGKILL else ""
    return f"it was killed by signal {-code} ({signal.strsignal(-code)}){hint}"


def _collect(worker: Channel, replies: queue.SimpleQueue[Message]) -> None:
    """Take batches as soon as they are ready, so that the worker can go on to the next."""
    with suppress(OSError):
        while True:
            replies.put(worker.receive())


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # Later forks inherit the pool, but it is not theirs.
        return
    for worker in workers:
        worker.tasks.hang_up()
        worker.loans.hang_up()
    deadline = time.monotonic() + _GRACE_SECONDS
    for process, _, _ in workers:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()
