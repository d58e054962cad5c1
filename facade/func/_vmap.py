"""`vmap`: trace a function on one example, and record `jax.vmap` of the trace."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal

from facade.core.leaves import edge_of
from facade.core.tensor import Tensor
from facade.core.writes import write
from facade.functions.joining import cat
from facade.runtime.values import spec_of
from facade.tracing import trees
from facade.tracing.lifting import Binding, Lift, TapedTrace

Randomness = Literal["error", "same", "different"]


def _batch_first(leaves: list[Any], dims: list[Any]) -> dict[int, Tensor]:
    """The mapped arguments by position, each with its mapped dimension first."""
    batches = {}
    for position, (leaf, dim) in enumerate(zip(leaves, dims, strict=True)):
        if dim is None:
            continue
        if not isinstance(dim, int) or not isinstance(leaf, Tensor) or not -leaf.ndim <= dim < leaf.ndim:
            what = f"a Tensor with {leaf.ndim} dimensions" if isinstance(leaf, Tensor) else f"a {type(leaf).__name__}"
            raise ValueError(f"vmap: in_dim={dim} does not fit {what}; use None for an input that is not mapped")
        batches[position] = leaf.movedim(dim, 0) if dim else leaf
    sizes = [len(batch) for batch in batches.values()]
    if len(set(sizes)) != 1:
        raise ValueError(f"vmap: needs mapped inputs that all have one size in the mapped dimension, but got {sizes}")
    return batches


def _map(
    call: Callable[[list[Any]], Any], leaves: list[Any], batches: dict[int, Tensor], randomness: str, last: bool
) -> Any:
    """Gives the results, each tensor batched in its first dimension, and which of them depend on the batch."""
    trace, leaves = TapedTrace("vmap", replayed=False), list(leaves)
    values, edges, placeholders = {}, {}, {}
    for position, batch in batches.items():
        spec = spec_of(batch._spec.shape[1:], batch.dtype, batch._spec.device)
        example = leaves[position] = trace.stand_in(spec, batch.requires_grad)
        placeholders[position] = example._value()
        values[example._value()] = batch._value()
        if example._edge is not None:
            edges[example._edge] = edge_of(batch)

    with trace.active():
        returned, structure = trees.flatten(call(leaves))
        outputs = [output for output in returned if isinstance(output, Tensor)]
        written = [position for position in batches if leaves[position]._cell.value is not placeholders[position]]
        lift = Lift(trace, [*outputs, *(leaves[position] for position in written)], ())
    if trace.draws and randomness == "error":
        raise RuntimeError("vmap: the function draws random numbers; pass randomness='same' or 'different'")

    if randomness == "same" and not last:
        trace.give_back_draws()  # So that the next chunk draws the same numbers.

    size = len(next(iter(batches.values())))
    results = lift(Binding(values, edges, batch=size, own_draws=randomness == "different"))
    for position, new in zip(written, results[len(outputs) :], strict=True):
        write(batches[position], new)

    def is_batched(number: int) -> bool:
        kept = lift.trace  # Without its lift, it would have been emptied.
        return not values.keys().isdisjoint(kept.extract([returned[number]._value()], len(kept.entries)).sources)

    batched = iter(results)
    return [next(batched) if isinstance(x, Tensor) else x for x in returned], structure, is_batched


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: Randomness = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Map `func` over a dimension of its positional arguments. `chunk_size` maps that many examples at a time."""
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(f"vmap: randomness must be 'error', 'same' or 'different', not {randomness!r}")
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"vmap: chunk_size must be positive, not {chunk_size}")
    if not all(dim is None or isinstance(dim, int) for dim in trees.flatten(out_dims)[0]):
        raise ValueError(f"vmap: out_dims must be an int or None, or a nesting of them, not {out_dims!r}")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = trees.flatten(args)
        batches = _batch_first(leaves, trees.spread(in_dims, args, "vmap: in_dims"))
        chunks = [batches]
        if chunk_size is not None:
            pieces = zip(*(batch.split(chunk_size) for batch in batches.values()), strict=True)
            chunks = [dict(zip(batches, piece, strict=True)) for piece in pieces]

        def call(examples: list[Any]) -> Any:
            return func(*trees.unflatten(structure, examples), **kwargs)

        parts = [_map(call, leaves, chunk, randomness, chunk is chunks[-1]) for chunk in chunks]
        results, result_structure, is_batched = parts[0]
        if len(parts) > 1:
            columns = zip(*(part[0] for part in parts), strict=True)
            results = [cat(column) if isinstance(column[0], Tensor) else column[0] for column in columns]
        single = result_structure is None and isinstance(out_dims, tuple) and len(out_dims) == 1
        dims = trees.spread(
            out_dims[0] if single else out_dims, trees.unflatten(result_structure, results), "vmap: out_dims"
        )
        for number, dim in enumerate(dims):
            if not isinstance(results[number], Tensor):
                if dim is not None:
                    kind = type(results[number]).__name__
                    raise ValueError(
                        f"vmap: the function returns a {kind}, which is not a Tensor and needs out_dim=None"
                    )
            elif dim is None and is_batched(number):
                raise ValueError("vmap: an output that depends on a mapped input cannot have out_dim=None")
            elif dim != 0:
                results[number] = results[number][0] if dim is None else results[number].movedim(0, dim)
        return trees.unflatten(result_structure, results)

    return mapped
