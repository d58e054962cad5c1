"""Trading time for memory: a checkpointed function's saved values are dropped, and recomputed in the backward pass."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial, reduce
from typing import Any

import jax

from facade.core.dispatch import OperatorNode, on_tape
from facade.core.leaves import edge_of
from facade.core.modes import enable_grad, mode
from facade.core.nodes import Node, next_sequence
from facade.core.tensor import Tensor
from facade.functions.generators import default_generator
from facade.runtime.pending import current
from facade.runtime.recording import cut
from facade.runtime.tiers import Cause
from facade.runtime.values import Value

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential"]

Context = AbstractContextManager[Any]


class CheckpointError(RuntimeError):
    """A checkpointed function did something else when it was run again."""


def _run(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
    """Call `function`. Also gives, in order, the nodes behind its results that it made and that saved something."""
    start = next_sequence()
    outputs = function(*args, **kwargs)
    found: set[Node] = set()
    stack = [leaf.grad_fn for leaf in jax.tree.leaves(outputs) if isinstance(leaf, Tensor)]
    while stack:
        node = stack.pop()
        if node is not None and node._sequence > start and node not in found:
            found.add(node)
            stack += [edge[0] for edge in node._edges if edge is not None]
    return outputs, sorted((node for node in found if getattr(node, "_saved", None)), key=lambda node: node._sequence)


def _description(node: Any) -> Any:
    return node._plan.call if isinstance(node, OperatorNode) else (type(node), len(node._saved))


def _snapshot(argument: Any) -> Any:
    """A handle that later writes to `argument` cannot reach."""
    if type(argument) in (list, tuple):
        return type(argument)(map(_snapshot, argument))
    if type(argument) is dict:
        return {key: _snapshot(item) for key, item in argument.items()}
    if not isinstance(argument, Tensor) or (argument.is_leaf and argument.requires_grad):
        return argument
    return on_tape(argument._value(), edge_of(argument))


class _Region:
    """One call of a checkpointed function, with what it takes to repeat it."""

    def __init__(
        self, function: Callable[..., Any], args: Any, kwargs: Any, same_draws: bool, context: Context
    ) -> None:
        self.function, self.arguments, self.context = function, _snapshot((args, kwargs)), context
        self.random_state = default_generator.get_state() if same_draws else None
        self.autocast = mode.autocast
        self.dropped: list[tuple[Any, weakref.ref[_Dropped]]] = []

    def drop_saved_values(self, nodes: list[Any]) -> None:
        for node in nodes:
            description, node._saved = _description(node), _Dropped(self, len(node._saved))
            self.dropped.append((description, weakref.ref(node._saved)))

    @contextmanager
    def _as_before(self) -> Iterator[None]:
        random_state, autocast = default_generator.get_state(), mode.autocast
        mode.autocast = self.autocast
        if self.random_state is not None:
            default_generator.set_state(self.random_state)
        try:
            with enable_grad(), self.context:
                yield
        finally:
            mode.autocast = autocast
            if self.random_state is not None:
                default_generator.set_state(random_state)

    def recompute(self) -> None:
        # In one program with the first run, XLA would see the repetition and keep the first run's values instead.
        cut(Cause.CHECKPOINT)
        with self._as_before():
            _, nodes = _run(self.function, *_snapshot(self.arguments))
        if [repr(_description(node)) for node in nodes] != [repr(description) for description, _ in self.dropped]:
            raise CheckpointError(
                "a checkpointed function ran other operators, or on other shapes, when it was repeated for the "
                "backward pass; it must not depend on state that changes in between"
            )
        for node, (_, reference) in zip(nodes, self.dropped, strict=True):
            if (dropped := reference()) is not None:
                dropped.values = node._saved


class _Dropped(Sequence[Any]):
    """Stands in for a node's saved values, and has them recomputed when they are first needed."""

    def __init__(self, region: _Region, count: int) -> None:
        self.region, self.count_of_values = region, count
        self.values: Sequence[Value] = ()

    def __len__(self) -> int:
        return self.count_of_values

    def __getitem__(self, index: Any) -> Any:
        if not self.values:
            self.region.recompute()
        return self.values[index]


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[Context, Context]] = lambda: (nullcontext(), nullcontext()),
    **kwargs: Any,
) -> Any:
    """Call `function(*args, **kwargs)`, keeping only its arguments for the backward pass, which calls it again.

    `context_fn` gives a context for each of the two calls. `use_reentrant` chooses between PyTorch's two
    implementations and is only a hint here: both values behave as PyTorch's `False` does.

    A function that uses `eig`, `eigh`, `lu`, `qr` or `svd`, or any factorisation under `wrap_jax`, keeps all that it
    saves, and is not called again. A second call could round otherwise, and so pick other vectors.
    """
    first_context, second_context = context_fn()
    region = _Region(function, args, kwargs, preserve_rng_state, second_context)
    choices = current.recorder.choices
    with first_context:
        outputs, nodes = _run(function, args, kwargs)
    if current.recorder.choices == choices:
        region.drop_saved_values(nodes)
    return outputs


def _chain(functions: Sequence[Callable[[Any], Any]], input: Any) -> Any:
    return reduce(lambda result, function: function(result), functions, input)


def checkpoint_sequential(
    functions: Any, segments: int, input: Any, use_reentrant: bool | None = None, **kwargs: Any
) -> Any:
    """Run a sequence of modules in `segments` parts, checkpointing all but the last."""
    if unknown := set(kwargs) - {"preserve_rng_state"}:
        raise ValueError(f"Unexpected keyword arguments: {', '.join(sorted(unknown))}")
    functions = list(functions)
    if not 1 <= segments <= len(functions):
        raise ValueError(f"segments must be between 1 and the number of functions, {len(functions)}, not {segments}")
    size = len(functions) // segments
    for start in range(0, size * (segments - 1), size):
        input = checkpoint(
            partial(_chain, functions[start : start + size]), input, use_reentrant=use_reentrant, **kwargs
        )
    return _chain(functions[size * (segments - 1) :], input)
