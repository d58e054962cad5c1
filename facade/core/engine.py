"""The backward pass. It knows nodes and edges, and no operator."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from typing import Any

from facade.core.anticipation import claim
from facade.core.hooks import NodeHooks
from facade.core.leaves import accumulate
from facade.core.modes import mode
from facade.core.nodes import Edge, Node
from facade.core.shortcut import Gradients, record_at_once
from facade.core.sums import MAX_TERMS, total
from facade.core.tensor import Tensor, wrap
from facade.runtime import accumulation
from facade.runtime.recording import cut_apart, takes_routines
from facade.runtime.routines import Routine
from facade.runtime.sites import PACKAGE

Grads = list[Tensor | None]


def run_backward(
    roots: Sequence[tuple[Edge, Tensor]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Edge] | None = None,
    run_targets: bool = False,
    stop_at_targets: bool = False,
) -> dict[Edge, Tensor]:
    """Send each root's gradient back through the tape.

    With `targets`, only the nodes on a path to them run, and the gradients that reach them are returned.
    `run_targets` runs the leaves among them too, which fills their `.grad`.
    `stop_at_targets` treats the tape as if it ended there, even if one target lies behind another.
    """
    # Plain assignments, because Ctrl-C can land inside a context manager's `__exit__` and leave grad mode off.
    outer = mode.grad, mode.taping
    try:
        mode.grad, mode.taping = create_graph, create_graph and not mode.inference
        plain = targets is None and len(roots) == 1 and not (create_graph or mode.anomaly) and takes_routines()
        if plain:
            start = roots[0][0], roots[0][1]._value(), retain_graph
            if found := claim(*start):
                _reach_leaves(found)
                return {}
            if recorded := record_at_once(*start):
                _end_pass(*recorded, retain_graph)
                return {}
        return _walk(roots, retain_graph, targets, run_targets, stop_at_targets)
    finally:
        mode.grad, mode.taping = outer


def _end_pass(found: Gradients, routine: Routine, retain_graph: bool) -> None:
    leaf = found[0][0].variable
    if accumulation.runs_apart(routine, leaf._cell.value, leaf._grad is not None) and not retain_graph:
        cut_apart()
        _reach_leaves(found)
        cut_apart()
    else:
        _reach_leaves(found)


def _reach_leaves(found: Gradients) -> None:
    for node, value in found:
        if node._hooks is None:
            node._receive(value)
        else:
            grads: Grads = [wrap(value)]
            _run_tensor_hooks(node._hooks, grads)
            _watched_backward(node, grads)


def _walk(
    roots: Sequence[tuple[Edge, Tensor]],
    retain_graph: bool,
    targets: Collection[Edge] | None,
    run_targets: bool,
    stop_at_targets: bool,
) -> dict[Edge, Tensor]:
    target_nodes = {node for node, _ in targets or ()}
    ends = target_nodes if stop_at_targets else set()
    order = _latest_first([edge[0] for edge, _ in roots], ends)
    to_run = None if targets is None else _leading_to(order, targets, run_targets) - ends
    captured: dict[Edge, Tensor] = {}
    waiting: dict[Edge, list[Tensor]] = {}
    anomaly = mode.anomaly

    _send(waiting, [edge for edge, _ in roots], [grad for _, grad in roots])
    for node in order:
        if node._arity == 1 and (terms := waiting.pop((node, 0), None)):
            grads: Grads = [terms[0] if len(terms) == 1 else total(terms)]
        else:
            arrived = [waiting.pop((node, number), None) for number in range(node._arity)]
            if not any(arrived) and not node._runs_without_grads:
                continue
            grads = [total(terms) if terms else None for terms in arrived]
        hooks = node._hooks
        runs = to_run is None or node in to_run
        if hooks is not None and (runs or node in target_nodes) and node not in ends:
            _run_tensor_hooks(hooks, grads)
        if node in target_nodes:
            captured.update({(node, nr): grad for nr, grad in enumerate(grads) if grad is not None})
        if not runs:
            continue
        results = node._backward(grads) if hooks is None and not anomaly else _watched_backward(node, grads)
        if not retain_graph:
            node._release()
        _send(waiting, node._edges, results)
    return captured


def _send(waiting: dict[Edge, list[Tensor]], edges: Sequence[Edge | None], grads: Sequence[Tensor | None]) -> None:
    for edge, grad in zip(edges, grads):  # noqa: B905 (a strict zip is twice as slow to make)
        if edge is not None and grad is not None:
            terms = waiting.get(edge)
            if terms is None:
                waiting[edge] = [grad]
            elif len(terms) < MAX_TERMS:
                terms.append(grad)
            else:
                waiting[edge] = [total(terms), grad]


def _latest_first(roots: Sequence[Node], ends: set[Node]) -> list[Node]:
    """Every node behind the roots, each before the nodes that it points to.

    A leaf's node comes right after its earliest user, as soon as its gradient is complete.
    """
    rank: dict[Node, float] = {root: root._sequence for root in roots}
    stack = [root for root in rank if root not in ends]
    while stack:
        node = stack.pop()
        for edge in node._edges:
            if edge is not None:
                earlier = edge[0]
                if not earlier._edges or earlier in ends:
                    if earlier not in rank or node._sequence < rank[earlier]:
                        rank[earlier] = node._sequence - 0.5
                elif earlier not in rank:
                    rank[earlier] = earlier._sequence
                    stack.append(earlier)
    return sorted(rank, key=rank.__getitem__, reverse=True)


def _leading_to(order: Sequence[Node], targets: Collection[Edge], run_targets: bool) -> set[Node]:
    wanted = set(targets)
    found = {node for node, _ in wanted if run_targets and not node._edges}
    for node in reversed(order):
        if any(edge is not None and (edge in wanted or edge[0] in found) for edge in node._edges):
            found.add(node)
    return found


def _run_tensor_hooks(hooks: NodeHooks, grads: Grads) -> None:
    for number, grad in enumerate(grads):
        if grad is None:
            continue
        for hook in list(hooks.on_output.get(number, {}).values()):
            replacement = hook(grad)
            if replacement is not None:
                grad = grads[number] = _checked_replacement(grad, replacement, hook)
        if number in hooks.retained and (tensor := hooks.retained[number]()) is not None:
            accumulate(tensor, grad)


def _checked_replacement(old: Tensor | None, new: Any, hook: Any) -> Any:
    name = getattr(hook, "__name__", repr(hook))
    if new is None:
        return None
    if not isinstance(new, Tensor):
        raise TypeError(f"hook '{name}' must give a Tensor or None as a gradient, not {type(new).__name__}")
    if old is None:
        raise RuntimeError(f"hook '{name}' cannot replace a gradient that is None")
    if (new.shape, new.dtype) != (old.shape, old.dtype):
        raise RuntimeError(f"hook '{name}' has changed the size or type of a gradient, from {old._spec} to {new._spec}")
    return new


def _checked_replacements(old: Grads, new: Any, hook: Any) -> Grads:
    if new is None:
        return old
    if not isinstance(new, tuple):
        raise TypeError(f"a node's hook must return a tuple or None, not {type(new).__name__}")
    if len(new) != len(old):
        raise RuntimeError(f"a node's hook returned {len(new)} gradients, but {len(old)} were expected")
    return [_checked_replacement(before, after, hook) for before, after in zip(old, new, strict=True)]


def _watched_backward(node: Node, grads: Grads) -> Grads:
    """Run a node between its hooks, and look for NaN if anomaly mode is on."""
    hooks = node._hooks or NodeHooks()
    for hook in list(hooks.pre.values()):
        grads = _checked_replacements(grads, hook(tuple(grads)), hook)

    results: Grads = [None] * len(node._edges)
    try:
        if node._runs_without_grads or any(grad is not None for grad in grads):
            results = list(node._backward(grads))
    except Exception:
        if mode.anomaly:
            warnings.warn(f"Error detected in {node.name()}. {_origin(node)}", stacklevel=2)
        raise

    positions = node._listed_inputs()
    listed = [None if position is None else results[position] for position in positions]
    if mode.anomaly and mode.check_nan:
        for number, grad in enumerate(listed):
            if grad is not None and (grad != grad).sum():
                warnings.warn(f"Error detected in {node.name()}. {_origin(node)}", stacklevel=2)
                raise RuntimeError(
                    f"Function '{node.name()}' returned nan values in its {number}th output. {_origin(node)}"
                )
    for hook in list(hooks.post.values()):
        listed = _checked_replacements(listed, hook(tuple(listed), tuple(grads)), hook)
    for position, grad in zip(positions, listed, strict=True):
        if position is not None:
            results[position] = grad
    return results


def _origin(node: Node) -> str:
    frames = [frame for frame in node.metadata.get("traceback_", ()) if PACKAGE not in frame.partition("\n")[0]]
    if not frames:
        return "Its forward call was made outside anomaly mode, so the line is not known."
    return "Traceback of the forward call that caused the error:\n" + "".join(frames[-8:])
