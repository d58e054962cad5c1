"""A line search for a step that meets the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facade.core.tensor import Tensor

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.9
SMALLEST_MOVE = 1e-9


class Trial(NamedTuple):
    """The objective at one distance along the search direction."""

    distance: float
    loss: float
    slope: float
    grad: Tensor
    largest_grad: float


def strong_wolfe(evaluate: Callable[[float], Trial], start: Trial, distance: float, reach: float, budget: int) -> Trial:
    """The best trial found by trying `distance` and at most `budget` others. `reach` is the direction's peak."""

    def too_high(trial: Trial) -> bool:
        return trial.loss > start.loss + SUFFICIENT_DECREASE * trial.distance * start.slope

    def flat_enough(trial: Trial) -> bool:
        return abs(trial.slope) <= -CURVATURE * start.slope

    # Go further and further, until an acceptable step must lie between the last two trials.
    previous, trial, spent = start, evaluate(distance), 0
    while spent < budget:
        if too_high(trial) or (spent > 1 and trial.loss >= previous.loss):
            break
        if flat_enough(trial):
            return trial
        if trial.slope >= 0:
            break
        nearest = trial.distance + 0.01 * (trial.distance - previous.distance)
        previous, trial = trial, evaluate(_cubic_minimum(previous, trial, nearest, 10 * trial.distance))
        spent += 1
    else:
        previous = start

    # Narrow that interval. `best` is the end with the lower loss.
    best, other = _lower_first(previous, trial)
    was_near_an_end = False
    for _ in range(budget - spent):
        left, right = sorted((best.distance, other.distance))
        if (right - left) * reach < SMALLEST_MOVE:
            break
        distance, margin = _cubic_minimum(best, other, left, right), 0.1 * (right - left)
        near_an_end = min(right - distance, distance - left) < margin
        if near_an_end and (was_near_an_end or distance in (left, right)):  # The interval has stopped shrinking.
            distance, near_an_end = (right - margin if right - distance < distance - left else left + margin), False
        was_near_an_end = near_an_end

        trial = evaluate(distance)
        if too_high(trial) or trial.loss >= best.loss:
            best, other = _lower_first(best, trial)
        elif flat_enough(trial):
            return trial
        else:
            best, other = trial, best if trial.slope * (other.distance - best.distance) >= 0 else other
    return best


def _lower_first(a: Trial, b: Trial) -> tuple[Trial, Trial]:
    return (a, b) if a.loss <= b.loss else (b, a)


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic through both trials is lowest within [low, high], or the midpoint if it has no minimum."""
    if a.distance > b.distance:
        a, b = b, a
    with np.errstate(all="ignore"):
        width = np.float64(b.distance - a.distance)
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = np.sqrt(bend * bend - a.slope * b.slope)
        minimum = b.distance - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    return (low + high) / 2 if np.isnan(minimum) else float(min(max(minimum, low), high))
