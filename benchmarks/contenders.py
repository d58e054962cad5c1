"""The ways of running a workload. Each imports only its own library, so that a new process holds no other."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from benchmarks.workloads import LEARNING_RATE, Step, Workload, trainer


class Contender(NamedTuple):
    label: str
    library: str
    make: Callable[..., Step]

    def step(self, workload: Workload, weights: dict[str, Any], device: str) -> Step:
        return self.make(import_module(self.library), workload, weights, device)


def allow_tf32(allowed: bool) -> None:
    """Set the switch for a GPU's convolutions and recurrent layers, in each library that is loaded. It starts on."""
    switches = {"torch": ".backends.cudnn", "facade": ".backends.cudnn", "benchmarks.handwritten": ""}
    for library in switches.keys() & sys.modules.keys():
        import_module(library + switches[library]).allow_tf32 = allowed


def _traced(facade: Any, workload: Workload, weights: dict[str, Any], device: str) -> Step:
    return trainer(facade, workload, weights, device, facade.jit.traced)


def _handwritten(jax: Any, workload: Workload, weights: dict[str, Any], device: str) -> Step:
    from benchmarks import handwritten

    forward = partial(getattr(handwritten, workload.model), **workload.sizes)
    return handwritten.trainer(forward, weights, LEARNING_RATE, device, workload.dtype)


CONTENDERS = {
    "facade": Contender("facade", "facade", trainer),
    "early": Contender("early read", "facade", partial(trainer, read_early=True)),
    "traced": Contender("traced", "facade", _traced),
    "eager": Contender("PyTorch eager", "torch", trainer),
    "fused": Contender("fused Adam", "torch", partial(trainer, fused=True)),
    "compile": Contender("torch.compile", "torch", partial(trainer, compiled=True)),
    "jit": Contender("jax.jit", "jax", _handwritten),
}
