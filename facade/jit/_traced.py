"""A function that is traced once for each signature."""

from __future__ import annotations

import functools
import time as clock
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any

import jax

from facade.core.modes import mode
from facade.core.tensor import Tensor
from facade.jit._verification import verify
from facade.modules.module import Module
from facade.runtime import devices, dtypes, xla
from facade.runtime.counters import totals
from facade.runtime.pending import current
from facade.runtime.recompiles import RecompileWarning
from facade.runtime.recording import cut, sync
from facade.runtime.tiers import Cause
from facade.runtime.traces import TraceError
from facade.tracing import trees
from facade.tracing.lifting import Binding
from facade.tracing.replays import Replay

MAX_SIGNATURES = 64
MAX_REPLAYS_PER_SIGNATURE = 4
WARN_AFTER_TRACES_IN_A_ROW = 8
_ONLY_TENSORS = frozenset((Tensor,))


@functools.cache
def _flat_structure(count: int) -> trees.Structure:
    return trees.flatten(((None,) * count, {}))[1]


@dataclass
class TraceStats:
    """What `time=True` collects. A call counts as compiling if it traced the function or compiled a program."""

    traces: int = 0
    compiles: int = 0
    compile_seconds: float = 0.0
    runs: int = 0
    run_seconds: float = 0.0


class Traced:
    """What `traced` returns. Other attributes are the original's, so a traced module still has `parameters()`."""

    def __init__(
        self, original: Any, parameters: Iterable[Tensor], time: bool, verify: bool, optimize: bool, enabled: bool
    ) -> None:
        if not callable(original):
            raise TypeError(f"traced takes a function or a Module, not {type(original).__name__}")
        self.original = original
        self.stats = TraceStats()
        self._named = [parameters] if isinstance(parameters, Tensor) else list(parameters)
        if not all(isinstance(parameter, Tensor) for parameter in self._named):
            raise TypeError("parameters must be an iterable of Tensors")
        self._time, self._verify, self._optimize, self._enabled = time, verify, optimize, enabled
        self._replays: dict[Any, list[Replay]] = {}
        self._latest: Replay | None = None
        self._likely: tuple[list[Any], Replay] | None = None
        """A signature with its replay, if the last two calls both took it. That is worth launching unchecked."""
        self._traces_in_a_row = 0
        if not isinstance(original, Module):
            functools.update_wrapper(self, original, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._time or current.recorder.symbolic:
            return self._call(args, kwargs)
        sync()
        stats, start, before = self.stats, clock.perf_counter(), (totals.compiles, self.stats.traces)
        result = self._call(args, kwargs)
        sync()
        if (totals.compiles, stats.traces) == before:
            stats.runs, stats.run_seconds = stats.runs + 1, stats.run_seconds + clock.perf_counter() - start
        else:
            stats.compiles, stats.compile_seconds = (
                stats.compiles + 1,
                stats.compile_seconds + clock.perf_counter() - start,
            )
        return result

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._enabled or current.recorder.symbolic:
            return self.original(*args, **kwargs)
        if kwargs or not _ONLY_TENSORS.issuperset(map(type, args)):
            leaves, structure = trees.flatten((args, kwargs))
        else:
            leaves, structure = list(args), _flat_structure(len(args))
        numbers: dict[Tensor, int] = {}
        signature = [structure, mode.taping, mode.inference, mode.autocast, dtypes.get_default_dtype()]
        signature += xla.matmul_precision, xla.cudnn_precision, devices.commitment(None)
        for leaf in leaves:
            if isinstance(leaf, Tensor):
                number = numbers.setdefault(leaf, len(numbers))
                signature.append((number, leaf._value().spec, leaf._requires_grad, leaf._edge is None))
            else:
                signature.append((type(leaf), leaf))
        arguments = list(numbers)

        direct, likely, latest = self._optimize and not self._verify, self._likely, self._latest
        if direct and likely and signature == likely[0] and (done := likely[1].launch(arguments, False)):
            self._traces_in_a_row = 0
            return done[0]
        replay = self._replay_for(tuple(signature), arguments, leaves, structure)
        self._likely = (signature, replay) if replay is latest else None
        if replay.writes_to_an_alias(arguments):
            if replay.left_behind:
                raise TraceError("a traced function writes to data that an argument shares; pass a clone() of it")
            return self.original(*args, **kwargs)
        if direct and (done := replay.launch(arguments, True)):
            return done[0]
        if self._verify:
            # A trace that left state behind, as an optimizer's first step does, was itself a run of the original.
            fresh = replay if replay.left_behind else Replay(self.original, leaves, structure, self._named)
            original = fresh.settle(*fresh.compute(arguments, fused=False))
            fresh.give_back_draws()
        outputs = replay.compute(arguments, self._optimize)
        if self._verify:
            verify(replay.settle(*outputs), original, replay.result_count)
        result = replay.finish(arguments, *outputs, self._optimize)
        if replay.steps_an_optimizer:
            del outputs
            cut(Cause.STEP)
        return result

    def _replay_for(self, signature: Any, arguments: list[Tensor], leaves: list[Any], structure: Any) -> Replay:
        try:
            known = self._replays.setdefault(signature, [])
        except TypeError as error:
            raise TypeError(
                f"a traced function takes tensors and hashable constants ({error}); pass a Tensor"
            ) from None
        for replay in known:
            if replay.fits(arguments):
                self._traces_in_a_row = 0
                break
        else:
            replay = Replay(self.original, leaves, structure, self._named)
            known[:] = [replay, *known][:MAX_REPLAYS_PER_SIGNATURE]
            if len(self._replays) > MAX_SIGNATURES:
                del self._replays[next(iter(self._replays))]
            self.stats.traces += 1
            self._traces_in_a_row += 1
            if self._traces_in_a_row == WARN_AFTER_TRACES_IN_A_ROW:
                warnings.warn(
                    f"{self.original!r:.80} is traced again at every call, because its shapes or constant arguments "
                    "change, it steps a scheduler, or it keeps a new tensor instead of updating one in place",
                    RecompileWarning,
                    stacklevel=4,
                )
        self._latest = replay
        return replay

    def _latest_replay(self) -> Replay:
        if self._latest is None:
            raise RuntimeError("nothing has been traced yet: call the function first")
        return self._latest

    @property
    def graph(self) -> str:
        """The operators that the latest call replayed, one to a line."""
        return str(self._latest_replay().lift.piece)

    @property
    def stablehlo(self) -> str:
        """The latest call's program, as StableHLO text."""
        call = self._latest_replay().lift.call_for(Binding({}, {}))
        with xla.tracing():
            return jax.jit(call.replay).lower(*call.jaxpr.in_avals).as_text()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "original":
            raise AttributeError(name)
        found = getattr(self.original, name)
        if not isinstance(found, MethodType):
            return found

        @functools.wraps(found)
        def method(*args: Any, **kwargs: Any) -> Any:
            result = found(*args, **kwargs)
            return self if result is self.original else result  # So that `model = traced.eval()` stays traced.

        return method


def traced(
    fn_or_module: Callable[..., Any] | None = None,
    *,
    parameters: Iterable[Tensor] = (),
    time: bool = False,
    verify: bool = False,
    optimize: bool = True,
    enabled: bool = True,
) -> Any:
    """Run the Python once for each input signature and then replay it, which saves the cost of recording.

    parameters: tensors that the function uses, if they cannot be found from its closure, globals and modules.
    time: wait for the device, and collect `.stats`.
    verify: also run the original from the same state, and raise RuntimeError if outputs or gradients differ.
    optimize: False replays one operator at a time.
    enabled: False calls the original.
    """
    options = functools.partial(
        Traced, parameters=parameters, time=time, verify=verify, optimize=optimize, enabled=enabled
    )
    return options if fn_or_module is None else options(fn_or_module)


def trace(func: Callable[..., Any], example_inputs: Any, check_trace: bool = True) -> Traced:
    """`traced`, called once on `example_inputs`. Other shapes are traced anew, so `check_trace` is only a hint."""
    result: Traced = traced(func)
    result(*(example_inputs if isinstance(example_inputs, (tuple, list)) else (example_inputs,)))
    return result
