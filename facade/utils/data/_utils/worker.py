"""What runs in a worker process."""

from __future__ import annotations

import random
import signal
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from facade.functions.generators import manual_seed
from facade.runtime.recording import aside
from facade.utils.data._utils.channels import Channel, Message, Raised
from facade.utils.data._utils.fetch import Fetcher
from facade.utils.data._utils.forking import borrowing_xla


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's number, its seed, and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Describes the DataLoader worker that calls it. None in the main process."""
    return _info


def work(
    info: WorkerInfo, fetcher: Fetcher, init: Callable[[int], None] | None, tasks: Channel, lender: Channel | None
) -> None:
    """Answer tasks until the loader hangs up or dies. Only a forked worker has a `lender` of XLA."""
    global _info
    _info = info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process, which may choose to go on.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    random.seed(info.seed)
    np.random.seed(divmod(info.seed, 1 << 32))
    manual_seed(info.seed)
    with borrowing_xla(lender) if lender else nullcontext(), suppress(OSError):
        _answer(tasks, fetcher, init, info.id)


def _answer(tasks: Channel, fetcher: Fetcher, init: Callable[[int], None] | None, worker_id: int) -> None:
    current_epoch = None
    while True:
        task = tasks.receive()
        try:
            epoch, index = task.open()
            with aside():
                if init is not None:
                    init(worker_id)
                    init = None
                if epoch != current_epoch:
                    fetcher.start_epoch()
                    current_epoch = epoch
                reply = Message.of(task.number, fetcher.fetch(index))
        except Exception as error:
            reply = Message.of(task.number, Raised(error, f"in DataLoader worker process {worker_id}"))
        tasks.send(reply)
