"""The connectionist temporal classification loss."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core import loops
from facade.core.autocasting import FLOAT32
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Raw, require, require_in_range
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.factories import tensor
from facade.functions.losses import reduced
from facade.functions.tangents import only_where
from facade.runtime import dtypes


def _log_sum(terms: Array) -> Array:
    """`logsumexp` over the first axis, with no gradient where every term is -inf."""
    peak = lax.reduce_max(lax.stop_gradient(terms), [0])
    shift = lax.expand_dims(lax.max(peak, jnp.finfo(peak.dtype).min), [0])
    # The total is 0 or at least 1, so the addition changes only the former.
    total = lax.add(lax.reduce_sum(lax.exp(lax.sub(terms, shift)), [0]), peak.dtype.type(1e-18))
    return lax.add(peak, lax.log(total))


def _delayed(x: Array, steps: int, fill: float) -> Array:
    return lax.pad(x, x.dtype.type(fill), [(0, 0, 0), (steps, -steps, 0)])


def _label_rows(targets: Array, lengths: Array, frames: int) -> Array:
    """The targets as a row for each sample, if they came joined end to end."""
    if targets.ndim == 2 and len(targets) == len(lengths):
        require_in_range(lengths, 0, targets.shape[1] + 1, "a target length of {} does not fit", RuntimeError)
        return targets
    if targets.ndim != 1:
        raise RuntimeError(f"the targets must be 1D or have {len(lengths)} rows, but got {list(targets.shape)}")
    fits = (lengths >= 0) & (lengths.sum() == len(targets))
    require(fits, RuntimeError, f"the target lengths must add up to the number of targets, {len(targets)}")
    # A target longer than the input cannot be aligned, so rows need be no longer than that.
    starts = jnp.cumsum(lengths) - lengths
    return jnp.take(targets, starts[:, None] + jnp.arange(min(len(targets), frames)), mode="clip")


def _log_likelihoods(log_probs: Array, labels: Array, live: Array, lengths: Array, blank: int) -> Array:
    """Sum over all alignments. The states are the labels with a blank before, between and after them."""
    states = lax.pad(labels, jnp.asarray(blank, labels.dtype), [(0, 0, 0), (1, min(labels.shape[1], 1), 1)])
    may_skip = states != _delayed(states, 2, blank)
    never = jnp.full(states.shape, -jnp.inf, log_probs.dtype)

    def advance(reached: Array, frame: tuple[Array, Array]) -> tuple[Array, None]:
        emitted, running = frame
        skipped = lax.select(may_skip, _delayed(reached, 2, -jnp.inf), never)
        arrived = _log_sum(jnp.stack([reached, _delayed(reached, 1, -jnp.inf), skipped]))
        return jnp.where(running[:, None], arrived + emitted, reached), None

    emissions = jnp.take_along_axis(log_probs, states[None], 2, mode="clip", wrap_negative_indices=False)
    start = lax.pad(never[:, 1:], never.dtype.type(0), [(0, 0, 0), (1, 0, 0)])
    reached, _ = loops.scan(advance, start, (emissions, live))
    # An alignment ends at the last label, or at the blank after it.
    labels_so_far = np.arange(1, states.shape[1] + 1)[None] // 2
    return _log_sum(lax.select(lax.eq(labels_so_far, lengths[:, None]), reached, never).T)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _ctc_loss(
    log_probs: Array,
    targets: Raw,
    input_lengths: Raw,
    target_lengths: Raw,
    blank: int,
    reduction: str,
    zero_infinity: bool,
) -> Array:
    if log_probs.ndim not in (2, 3) or log_probs.size == 0:
        raise RuntimeError(f"log_probs must be (time, batch, classes) or (time, classes), not {list(log_probs.shape)}")
    batch = log_probs if log_probs.ndim == 3 else log_probs[:, None]
    frames, count, classes = batch.shape
    for lengths in (input_lengths, target_lengths):
        if lengths.size != count or not jnp.issubdtype(lengths.dtype, jnp.integer):
            raise RuntimeError(f"the lengths must be {count} integers, one for each sample")
    if not 0 <= blank < classes:
        raise RuntimeError(f"blank must be one of the {classes} classes, but got {blank}")
    require_in_range(
        input_lengths, 0, frames + 1, f"an input length of {{}} does not fit {frames} frames", RuntimeError
    )
    lengths = target_lengths.ravel().astype(jnp.int64)
    labels = _label_rows(targets.astype(jnp.int64), lengths, frames)
    labels = only_where(lax.lt(np.arange(labels.shape[1])[None], lengths[:, None]), labels, blank)
    require_in_range(labels, 0, classes, "Target {} is out of bounds.", RuntimeError)

    live = lax.lt(np.arange(frames)[:, None], input_lengths.reshape(1, count).astype(jnp.int64))
    batch = only_where(live[..., None], batch)
    losses = _with_pytorchs_gradient(-_log_likelihoods(batch, labels, live, lengths, blank), batch, zero_infinity)
    if reduction == "mean":
        losses /= jnp.maximum(lengths, 1).astype(losses.dtype)
    return reduced(losses.reshape(log_probs.shape[1:-1]), reduction)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _with_pytorchs_gradient(losses: Array, log_probs: Array, zero_infinity: bool) -> Array:
    return only_where(losses != jnp.inf, losses) if zero_infinity else losses


@_with_pytorchs_gradient.defjvp
def _pytorchs_jvp(zero_infinity: bool, primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    """It has an extra exp(log_probs), which cancels in the `log_softmax` that comes before."""
    (losses, log_probs), (d_losses, d_log_probs) = primals, tangents
    change, possible = d_losses + (d_log_probs * jnp.exp(log_probs)).sum((0, 2)), losses != jnp.inf
    change = only_where(possible, change) if zero_infinity else change * jnp.where(possible, 1, jnp.nan)
    return _with_pytorchs_gradient(losses, log_probs, zero_infinity), change


@composite(at=FUNCTIONAL)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability of each target sequence, summed over all ways to align it with the frames."""
    lengths = [n if isinstance(n, Tensor) else tensor(n, dtype=dtypes.int64) for n in (input_lengths, target_lengths)]
    return _ctc_loss(log_probs, targets, *lengths, blank, reduction, zero_infinity)
