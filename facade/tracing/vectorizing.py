"""Maps a piece over a batch."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

from facade.runtime import checks
from facade.runtime.routines import Piece
from facade.tracing.batch_sums import with_sums

_BATCH = "facade_batch"


def vectorized(
    piece: Piece,
    batch: Any,
    mapped: Sequence[bool],
    varied_keys: Sequence[int] = (),
    summed: Collection[int] = (),
    kept: int = 0,
) -> Any:
    """`jax.vmap` of a piece, over the first dimension of the inputs that are `mapped`.

    The results whose numbers are in `summed` are added up over it. The last `kept` have it only if they vary along it.
    """
    stated: list[checks.Check] = []

    def checked(index: Array, *arguments: Array) -> list[Array]:
        arrays, numbers = arguments[: len(mapped)], list(arguments[len(mapped) :])
        for position in varied_keys:
            numbers[position + 1] = (numbers[position + 1] * 0x3779B1 + index) & 0xFFFFFFFF
        with checks.collecting() as found:
            results = piece(*arrays, *numbers)
        stated[:] = [check for check, _, _ in found]
        return [*results, *(array for _, holds, detail in found for array in (holds, detail))]

    def function(*arguments: Array) -> list[Array]:
        varies, count = [True, *mapped, *[False] * (len(arguments) - len(mapped))], len(piece.outputs)

        def one_element(*given: Array) -> tuple[list[Any], list[Any], list[Array]]:
            found = with_sums(checked, given, varies, summed, _BATCH) if summed else checked(*given)
            is_shared = [number in summed for number in range(count - kept)]
            is_shared += [not _varies(result, given[0]) for result in found[count - kept : count]]
            own = [None if shared else result for result, shared in zip(found, is_shared, strict=False)]
            return own, [*compress(found, is_shared)], found[count:]

        in_axes = tuple(0 if batched else None for batched in varies)
        own, shared, flags = jax.vmap(one_element, in_axes, (0, None, 0), _BATCH)(jnp.arange(batch), *arguments)
        for check, holds, detail in zip(stated if batch != 0 else (), flags[::2], flags[1::2], strict=False):
            checks.require(holds, *check, detail[jnp.argmin(holds)])
        return [shared.pop(0) if result is None else result for result in own]

    return function


def _varies(array: Array, index: Array) -> bool:
    """Inside `jax.vmap`, whether an array has the batch's dimension, which `index` has."""
    answers: list[bool] = []
    probe = custom_vmap(lambda array, index: index)

    @probe.def_vmap
    def note(size: Any, batched: Sequence[bool], array: Array, index: Array) -> tuple[Array, bool]:
        answers.append(batched[0])
        return index, True

    probe(array, index)
    return answers[0]
