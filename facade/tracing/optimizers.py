"""Follows the Python state of optimizers and schedulers, which a trace does not see."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from facade.core.tensor import Tensor
from facade.optim._elementwise import ElementwiseOptimizer
from facade.optim.lr_scheduler import LRScheduler
from facade.optim.optimizer import Group, Optimizer
from facade.tracing.surroundings import Surroundings

_USUAL = frozenset((bool, int, float, tuple, type(None)))


def _plain(table: dict[Any, Any]) -> dict[Any, Any]:
    """A table's entries, with each tensor as its identity."""
    if _USUAL.issuperset(map(type, table.values())):
        return dict(table)
    return {key: id(item) if isinstance(item, Tensor) else item for key, item in table.items() if key != "params"}


class OptimizerWatch:
    """A built-in optimizer's learning rate is fed to each replay. A change to anything else calls for a new trace."""

    def __init__(self, around: Surroundings) -> None:
        self.optimizers: list[Optimizer] = around.of_type(Optimizer)
        self._built_in = [o for o in self.optimizers if type(o).step is ElementwiseOptimizer.step]
        self._others = [o for o in self.optimizers if o not in self._built_in]
        self._schedulers = around.of_type(LRScheduler)
        self._fed = [g for o in self._built_in for g in o.param_groups if not isinstance(g["lr"], Tensor)]
        self._marks: list[float] = []
        self._repeatable = True
        self._state = self._snapshot()

    def _snapshot(self) -> list[Any]:
        state: list[Any] = []
        for optimizer in self._built_in:
            state.append(len(optimizer.state))
            for group in optimizer.param_groups:
                options = group | {"lr": isinstance(group["lr"], Tensor), "params": None}
                state += len(group["params"]), _plain(options)
        for optimizer in self._others:
            state += [*map(_plain, optimizer.param_groups), *map(_plain, optimizer.state.values())]
        return state

    @contextmanager
    def marking_rates(self) -> Iterator[None]:
        """Make each rate a float object of its own, by whose identity it can be found among the trace's numbers."""
        rates = [group["lr"] for group in self._fed]
        epochs = [scheduler.last_epoch for scheduler in self._schedulers]
        self._marks = [float(rate) + 0.0 for rate in rates]
        for group, mark in zip(self._fed, self._marks, strict=True):
            group["lr"] = mark
        try:
            yield
        finally:
            self._repeatable = epochs == [scheduler.last_epoch for scheduler in self._schedulers]
            for group, rate, mark in zip(self._fed, rates, self._marks, strict=True):
                if group["lr"] is mark:
                    group["lr"] = rate
                else:
                    self._repeatable = False

    def positions_of_rates(self, numbers: Sequence[Any]) -> list[tuple[int, Group]]:
        if not self._repeatable:  # Its only replay must use the rates that it was traced with.
            return []
        groups = {id(mark): group for mark, group in zip(self._marks, self._fed, strict=True)}
        return [(position, groups[id(number)]) for position, number in enumerate(numbers) if id(number) in groups]

    def holds(self) -> bool:
        return self._repeatable and (not self.optimizers or self._snapshot() == self._state)
