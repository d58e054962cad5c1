"""Judges whether a graph will come often enough to repay its compilation.

A judgement depends on the sequence of graphs alone, never on a clock.
"""

from __future__ import annotations

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable
from operator import countOf
from typing import NamedTuple
from weakref import ref

from facade.runtime import estimates, host_graphs, lengths, models
from facade.runtime.calls import Call
from facade.runtime.counters import totals
from facade.runtime.estimates import (
    cost_of,
    has_cost_a_compilation,
    mostly_joins,
    mostly_sorts,
    runs_per_compilation,
    stacks_samples,
)
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.ipython import cell_number
from facade.runtime.pending import Recorder
from facade.runtime.sites import user_site

MAX_REMEMBERED = 4096
MAX_BATCH_SHAPES = 64
_COMPARED = 16
# A loop's new training steps compile at first sight until this many have not come back. Fewer, if data steers them.
MAX_CREDIT, STEERED_CREDIT = 4, 2
# With more graphs than this that it has not reused, a loop is irregular: one that comes twice may do so by chance.
MAX_VARIETY = 8
MAX_CYCLE = 64
RECENT_CUTS = 8
LONG_GRAPH = 500
_MANY_ARRAYS_IN_A_STEP = 2000
# What running in parts loses against one program, as a share of what taking each call by itself does.
_LOST_IN_PARTS = 1 / 16
# With less of a step in parts that do not change, a batch of a new shape still gets a program of its own.
_NEARLY_ALL = 0.8
# Beyond a long graph's worth, a line may compile this many calls for each time that their graph has come.
_CALLS_PER_RUN = 64


class _Bet(NamedTuple):
    """A training step that was compiled on trust."""

    program: Callable[[], Program | None]
    runs_before: int
    runs_to_repay: float
    model: int


class _Loop:
    """What is known of the work that one line has run without a program."""

    def __init__(self) -> None:
        self.turns = 0
        self.graphs = 0
        self.debt = 0
        """The number of its graphs that have not proved to repeat."""
        self.intervals = deque([0] * 3, maxlen=3)
        """For its latest graphs, the turns since each came before, or 0."""
        self.gaps = deque([0] * RECENT_CUTS, maxlen=RECENT_CUTS)
        """The same in cuts, which count the runs of programs too."""
        self.halves: deque[tuple[int, int]] = deque(maxlen=_COMPARED)
        """For its latest new training steps, hashes of the calls before the backward pass and of the rest."""
        self.batches = lengths.History()
        self.newest: _Bet | None = None
        """Its latest training step to be compiled, until a new one comes."""
        self.stay = 0
        """How often that one had come by then, if it was more than once but too seldom to repay its program."""
        self.passes_at_loss = -1
        """`passes` when it last read a loss that had no program."""
        self.stakes: dict[int, int] = {}
        """For each sequence of operators, how many calls it has compiled outside training, over all sizes."""


class _Sighting(NamedTuple):
    times: int
    cut: int
    turn: int
    interval: int
    """The turns of its loop since it came before."""
    passes: int
    period: int
    """The cuts from each of its runs to the next, if those have always been as many, or else 0."""
    cell: int


_NEVER = _Sighting(0, 0, 0, 0, 0, 0, 0)

_loops: OrderedDict[Hashable, _Loop] = OrderedDict()
# Graphs and sets of input shapes are known by their hashes: a collision can only move a compilation.
_sightings: OrderedDict[int, _Sighting] = OrderedDict()
_batch_shapes: set[int] = set()
# Each loop's graphs since the newest model was made, other than steps on new batches. Unlike a debt, this never falls.
_structures: Counter[_Loop] = Counter()
unproven: dict[Program, _Loop] = {}
"""The programs that await their first reuse, or their first since a newer graph came in their place."""
passes = 0
"""Goes up at the end of each training step and each backward pass."""
usual_steps = 0
"""How many times a program with a backward pass has been reused, for its own graph or another."""
_unsettled_at = 0
_models = 0
# The number of the cut that holds the latest work on setting up a model.
_setup_cut = 0
# For each graph that was fitted to another's program: how often, and `usual_steps` at the latest time.
_fitted: OrderedDict[int, tuple[int, int]] = OrderedDict()
separating = False
"""Whether to cut where a forward pass first uses a parameter, because steps have differed only before their backward.

What changes is then likely to be the work on their batches, such as a patch of random size, and the rest will repeat.
"""


def will_repay(graph: Graph, schedule: Schedule, training: bool, has_backward: bool, recorder: Recorder) -> bool:
    """Note that the recorder's graph has come and has no program, and say whether to compile it."""
    loop, key, calls = _loop_of(graph, training), hash(graph), schedule.calls
    loop.turns += 1
    before = _sightings.pop(key, _NEVER)
    loop.graphs += before is _NEVER
    interval, gap = (0, 0) if before is _NEVER else (loop.turns - before.turn, totals.cuts - before.cut)
    loop.intervals.append(interval)
    loop.gaps.append(gap)
    period = gap if before.times == 1 or gap == before.period else 0
    cell = cell_number()
    _sightings[key] = _Sighting(before.times + 1, totals.cuts, loop.turns, interval, passes, period, cell)
    if len(_sightings) > MAX_REMEMBERED:
        _sightings.popitem(last=False)

    if mostly_joins(schedule, _MANY_ARRAYS_IN_A_STEP if training or has_backward else LONG_GRAPH):
        # Each of its arrays costs about as much as a call, to compile and to run.
        return before.times * (schedule.size + cost_of(calls)) >= estimates.RUNS_PER_COMPILATION * schedule.size
    if before is _NEVER:
        if training:
            return _trusts_a_new_step(graph, calls, loop, recorder)
        _charge(loop)
        return False
    if not (training or has_backward) and mostly_sorts(calls):
        return False
    if has_cost_a_compilation(calls, before.times, host_graphs.is_joined(schedule)):
        return True
    if not training and (cell != before.cell or (totals.cuts == _setup_cut and not has_backward)):
        return False  # Running a cell again, or setting up another model, is no sign of a loop.
    is_part_of_a_step = training or has_backward or 0 < passes - before.passes <= RECENT_CUTS
    if loop.debt > MAX_VARIETY and not _is_in_a_cycle(before, loop, is_part_of_a_step):
        return False
    if _may_be_chance(calls, before, loop):
        return False
    if training or has_backward:
        return loop.debt < MAX_CREDIT or before.times >= 2 * loop.stay
    distinct = set(calls)
    if stacks_samples(graph, calls, distinct):
        return False
    if all(call.suits_host for call in distinct):
        is_a_python_loop = len(calls) > min(LONG_GRAPH, estimates.LOOP_REPEATS * len(distinct))
        if is_a_python_loop or (totals.cuts - before.cut > RECENT_CUTS and before.times < 64):
            return False
    return _may_stake(calls, before.times, loop)


def _trusts_a_new_step(graph: Graph, calls: list[Call], loop: _Loop, recorder: Recorder) -> bool:
    """Whether to compile a training step at first sight."""
    global separating
    separating |= _only_beginnings_vary(calls, loop)
    is_a_successor = _supersedes_a_program(loop)
    if loop.debt >= MAX_CREDIT:
        _charge(loop)
        return False
    loop.batches.note(batch := lengths.batch_of(graph, recorder.forward_pass_at))
    vary_apart = loop.batches.sizes_vary_apart()
    separating |= vary_apart and bool(batch.pieces)  # They may be padded to one length.
    # Values that were read on the way may have decided its shapes or its length.
    is_steered = recorder.has_read_a_shape or recorder.reads_in_step >= RECENT_CUTS
    is_irregular = is_steered or vary_apart or loop.batches.sizes_are_far_between()
    if not is_irregular and _is_a_new_batch(batch, models.trained_by(graph), loop):
        return True
    has_credit = not is_irregular or loop.debt < STEERED_CREDIT
    _charge(loop)
    loop.debt += is_a_successor  # Being reused for a while does not clear it, if it is then to go the same way.
    return has_credit and not _may_be_chance(calls, _NEVER, loop)


def _charge(loop: _Loop) -> None:
    loop.debt += 1
    _structures[loop] += 1


def _supersedes_a_program(loop: _Loop) -> bool:
    """Note that a new step has come. Has the one before it been reused, but too little, as when a size keeps growing?

    Its program must then prove itself again, by coming back.
    """
    bet, loop.newest = loop.newest, None
    if bet is None or (program := bet.program()) is None:
        return False
    if not 0 < program.reuses < bet.runs_to_repay:
        loop.stay = 0
        return False
    unproven[program], loop.stay = loop, bet.runs_before + 1 + program.reuses
    return bet.model == _models or _awaits_many(loop)  # A few short runs of other models say nothing of this one.


def _awaits_many(loop: _Loop) -> bool:
    return countOf(unproven.values(), loop) >= MAX_BATCH_SHAPES


def parts_will_do(graph: Graph, calls: list[Call], training: bool, share: float) -> bool:
    """For a graph that `will_repay`: whether it no longer does if programs for its parts take this share of it."""
    loop, seen = _loop_of(graph, training), _sightings[hash(graph)]
    has_many = loop.graphs > MAX_VARIETY
    if seen.times == 1:
        return share >= _NEARLY_ALL and (has_many or countOf(unproven.values(), loop) >= STEERED_CREDIT)
    if share < 1 / 2 or not has_many or (0 < seen.period <= RECENT_CUTS and seen.times > 2):
        return False
    return not has_cost_a_compilation(calls, int(seen.times * (1 - share + _LOST_IN_PARTS)))


def part_will_repay(calls: list[Call], runs: int, at_once: bool) -> bool:
    """Whether to compile a part that graphs have in common. A Python loop over small things always has to wait."""
    has_backward = any(call.is_backward for call in calls)
    if not has_backward and mostly_sorts(calls):
        return False
    return (at_once and (has_backward or cost_of(calls) >= 2 * len(calls))) or has_cost_a_compilation(calls, runs)


def _may_be_chance(calls: list[Call], before: _Sighting, loop: _Loop) -> bool:
    """A model of many structures, such as one over trees, meets its small ones so often that they seem to cycle.

    While NumPy will do, it takes more to show that: a graph that has always kept time, or many in a row that have.
    """
    gap = loop.gaps[-1]
    if _structures[loop] <= MAX_VARIETY or (gap and (gap == before.period or countOf(loop.gaps, gap) == RECENT_CUTS)):
        return False
    return all(call.suits_host for call in calls)


def _may_stake(calls: list[Call], runs: int, loop: _Loop) -> bool:
    """A few runs are evidence enough for a little compiling. More, or the same at ever more sizes, takes more.

    If the runs came in a row, even a short graph stakes much: each step may have a few at a size of its own.
    """
    operators = hash(tuple(call.name for call in calls))
    stake = loop.stakes.get(operators, 0) + max(len(calls), _CALLS_PER_RUN if loop.intervals[-1] == 1 else 0)
    if stake > LONG_GRAPH and runs < stake // _CALLS_PER_RUN:
        return False
    loop.stakes[operators] = stake
    return True


def is_evaluating(graph: Graph) -> bool:
    """Note that this line reads a loss that has no program. Did it before, with no backward pass since?"""
    loop = _loop_of(graph, training=False)
    previous, loop.passes_at_loss = loop.passes_at_loss, passes
    return previous == passes


def has_settled() -> bool:
    """Whether training has repeated itself for a while, so that a new step is likely to be an exception."""
    return usual_steps - _unsettled_at >= RECENT_CUTS


def unsettle() -> None:
    global _unsettled_at
    _unsettled_at = usual_steps


def is_rare(graph: Graph, calls: list[Call], apart: int) -> bool:
    """Note that a step could run with another's program and `apart` calls by themselves, and say whether it should."""
    times, latest = _fitted.pop(key := hash(graph), (0, -RECENT_CUTS))
    _fitted[key] = times + 1, usual_steps
    if len(_fitted) > MAX_REMEMBERED:
        _fitted.popitem(last=False)
    has_cost_as_much = times >= estimates.FEWEST_RUNS and times * apart >= runs_per_compilation(calls) * len(calls)
    return usual_steps - latest >= RECENT_CUTS and not has_cost_as_much


def await_reuse(program: Program, graph: Graph, calls: list[Call], training: bool) -> None:
    loop = unproven[program] = _loop_of(graph, training)
    if training and (seen := _sightings.get(hash(graph))):
        loop.newest = _Bet(ref(program), seen.times - 1, runs_per_compilation(calls), _models)


def note_reuse(program: Program) -> None:
    loop = unproven.pop(program)
    loop.debt = max(loop.debt - 1, 0)


def note_eviction(program: Program, graph: Graph) -> None:
    """The graph must earn its next program afresh, or a loop with more graphs than fit would compile for ever."""
    if (loop := unproven.pop(program, None)) is not None:
        loop.debt += 1
    _sightings.pop(hash(graph), None)


def _is_in_a_cycle(before: _Sighting, loop: _Loop, is_part_of_a_step: bool) -> bool:
    """Whether the latest graph has kept to a short interval twice, or the latest three have kept to the same one.

    Only training is trusted to go on after the latter. Texts that are generated from two prompts may share lengths.
    """
    *others, interval = loop.intervals
    in_step = is_part_of_a_step and others == [interval] * 2 and 0 < interval <= MAX_CYCLE
    return in_step or 0 < interval == before.interval <= RECENT_CUTS


def _is_a_new_batch(batch: lengths.Batch, model: models.Model, loop: _Loop) -> bool:
    """A step on a batch of a new shape, such as a new length of sequence, is expected to come again.

    One that differs although its shapes do not is a sign of a model whose structure changes.
    """
    shapes = hash((model, frozenset(s for s in batch.pieces + batch.arrays if (s.shape, s.dtype) not in model)))
    if shapes in _batch_shapes or _awaits_many(loop):
        return False
    _batch_shapes.add(shapes)
    return True


def _only_beginnings_vary(calls: list[Call], loop: _Loop) -> bool:
    middle = next((number for number, call in enumerate(calls) if call.is_backward), None)
    if middle is None:
        return False
    ending = hash(tuple(calls[middle:]))
    loop.halves.append((hash(tuple(calls[:middle])), ending))
    return sum(other == ending for _, other in set(loop.halves)) >= MAX_CREDIT


def _loop_of(graph: Graph, training: bool) -> _Loop:
    """A training loop is also known by its model, so that one spoils nothing for the next."""
    key = user_site(), models.trained_by(graph) if training else None
    loop = _loops.setdefault(key, _Loop())
    _loops.move_to_end(key)
    if len(_loops) > MAX_REMEMBERED:
        _structures.pop(_loops.popitem(last=False)[1], None)
    return loop


def note_setup() -> None:
    """Note that the pending work sets up a model."""
    global _setup_cut
    _setup_cut = totals.cuts + 1


def expect_a_new_model() -> None:
    global separating, _models
    separating, _models = False, _models + 1
    _structures.clear()
    unsettle()


def forget() -> None:
    expect_a_new_model()
    models.forget()
    for memory in (_loops, _sightings, _batch_shapes, unproven, _fitted):
        memory.clear()
