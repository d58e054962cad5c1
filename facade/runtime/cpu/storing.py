"""Decides which intermediate arrays are written to memory.

Left alone, XLA recomputes a cheap chain inside every loop that uses it, however many arrays the chain reads. If the
chain runs through the turns of a Python loop, the code grows with the square of their number, however small the arrays.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from facade.runtime.cipher import draw_p
from facade.runtime.listings import Listing, Step, Variable

_CHEAP = frozenset(
    """abs add add_any and cbrt ceil clamp convert_element_type copy div eq erf erf_inv erfc exp exp2 expm1 floor ge gt
    integer_pow is_finite le log log1p logistic lt max min mul ne neg not one_minus_square or reduce_precision round
    rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sqrt square sub tanh xor""".split()
)
# Each of these is a call of the C library, or else dozens of operations.
_COSTLY = frozenset("acos acosh asin asinh atan atan2 atanh cos cosh digamma lgamma pow rem sin sinh tan".split())
ELEMENTWISE = _CHEAP | _COSTLY
TRANSCENDENTAL = _COSTLY | frozenset("erf erf_inv erfc exp exp2 expm1 log log1p logistic tanh".split())
# XLA takes these to be dear, and computes each only once.
_UNREPEATED = _COSTLY | frozenset("cbrt div erf exp exp2 expm1 log log1p logistic rsqrt sqrt tanh".split())
REDUCTIONS = frozenset(("reduce_sum", "reduce_max", "reduce_min"))
_SLICES = frozenset(("slice", "split", "dynamic_slice"))
_VIEWS = frozenset(("reshape", "squeeze", "transpose"))
_FUSIBLE = ELEMENTWISE | _SLICES | _VIEWS | {"broadcast_in_dim", "iota", "pad", "rev"}
# XLA takes these to be cheap, and would repeat them for each element of a broadcast.
_MISJUDGED = frozenset(("sin", "cos", "tan", "pad"))

SMALL = 4096
"""Most rules leave a smaller array to XLA: a loop of its own would cost more to compile and to start than it saves."""
# The longest chain that is recomputed rather than stored, in operations.
_MAX_WORK = 16
# The longest chain in one loop. XLA would end a longer one where it likes, and repeat its beginning for the rest.
_MAX_DEPTH = 64


def _fuses(step: Step, operand: Variable) -> bool:
    """Whether the step's loop can compute `operand` as it goes, with no element computed many times."""
    if step.name in REDUCTIONS:
        return True
    return step.name in _FUSIBLE and (step.name == "pad" or operand.size >= step.results[0].size)


def _loops_and_demanded(listing: Listing) -> tuple[dict[Variable, set[Variable]], set[Variable]]:
    """The loops that use each variable, named by their results, and the variables that some step needs in memory."""
    loops: defaultdict[Variable, set[Variable]] = defaultdict(set)
    demanded = set(listing.outputs)
    for output in listing.outputs:
        loops[output].add(output)
    for step in reversed(listing.steps):
        ends: set[Variable] = set()
        for result in step.results:
            passes_on = step.name in _FUSIBLE and len(loops[result]) == 1 and result not in demanded
            ends |= loops[result] if passes_on else {result}
        for operand in step.operands:
            loops[operand] |= ends
            if not _fuses(step, operand) or (step.name in _VIEWS and step.results[0] in demanded):
                demanded.add(operand)
    return loops, demanded


def stored_by_xla(listing: Listing) -> set[Variable]:
    """The arrays that XLA writes to memory unasked, because they are dear and have several uses."""
    uses = Counter(operand for step in listing.steps for operand in set(step.operands))
    return {step.results[0] for step in listing.steps if step.name in _UNREPEATED and uses[step.results[0]] > 1}


def _tables(listing: Listing) -> set[Variable]:
    """The small arrays that a large loop had better look up than work out: misjudged ones, and repeated elements."""
    awkward: set[Variable] = set()
    broadcasts, found = set(), set()
    for step in listing.steps:
        if step.name not in _FUSIBLE:
            continue
        result = step.results[0]
        repeats = step.name == "reshape" and step.operands[0] in broadcasts
        if result.size >= SMALL:
            found.update(awkward.intersection(step.operands))
        elif result.size > 1 and (repeats or step.name in _MISJUDGED or not awkward.isdisjoint(step.operands)):
            awkward.update(step.results)
        elif step.name == "broadcast_in_dim" and 1 < step.operands[0].size < result.size:
            broadcasts.add(result)
    return found


def _slow_to_fold(listing: Listing) -> set[Variable]:
    """The large arrays of constants that a step works through. XLA would take a microsecond an element to fold that."""
    known: set[Variable] = set()
    found = set()
    for step in listing.steps:
        if step.operands and all(operand in known or operand.constant is not None for operand in step.operands):
            large = {operand for operand in step.operands if operand.size >= SMALL and operand in known}
            if large and step.name not in _FUSIBLE:
                found |= large
            else:
                known.update(step.results)
    return found


class _Chain(NamedTuple):
    """What it takes to compute a variable where it is used."""

    reads: frozenset[Variable]
    """The arrays in memory that it starts from."""
    work: int = 0
    depth: int = 0


def _own_work(step: Step) -> int:
    if step.name in _COSTLY and step.results[0].dtype.kind == "f":
        return _MAX_WORK + 1
    return step.name in ELEMENTWISE


def _chain_of(step: Step, result: Variable, chains: Mapping[Variable, _Chain]) -> _Chain:
    fused = {operand for operand in step.operands if _fuses(step, operand) and operand.size >= min(SMALL, result.size)}
    earlier = [chains.get(operand, _Chain(frozenset((operand,)))) for operand in fused]
    reads = frozenset().union(*(chain.reads for chain in earlier))
    if step.name in _SLICES and len(reads) == 1:
        reads = frozenset((result,))
    depth = (step.name in ELEMENTWISE) + max((chain.depth for chain in earlier), default=0)
    return _Chain(reads, _own_work(step) + sum(chain.work for chain in earlier), depth)


def stored_variables(listing: Listing) -> set[Variable]:
    loops, demanded = _loops_and_demanded(listing)
    inputs, stored = set(listing.inputs), _tables(listing)
    chains: dict[Variable, _Chain] = {}
    # XLA would pad an array anew for each part that is cut from it.
    cuts = Counter(step.operands[0] for step in listing.steps if step.name in ("pad", "slice"))

    def is_worth_storing(variable: Variable, chain: _Chain) -> bool:
        is_long = chain.work > _MAX_WORK
        if not chain.work or (variable.size == 1 and not is_long):
            return False
        if variable in demanded:
            return is_long or bool(chain.reads)
        if len(loops[variable]) > 1:
            # Two loops read two arrays sooner than one is stored for them, and an input stays in memory anyway.
            spare = len(loops[variable]) == 2 and not chain.reads.isdisjoint(inputs)
            return is_long or len(chain.reads) > 1 + spare
        # A random mask is a byte an element, and its loop vectorises best alone and is the same in every layer.
        is_a_mask = is_long and variable.dtype == bool and not chain.reads
        return is_a_mask or chain.depth >= _MAX_DEPTH

    for step in listing.steps:
        if step.primitive is draw_p:  # XLA sees a hundred cheap operations, and would repeat them in every loop.
            chains |= dict.fromkeys(step.results, _Chain(frozenset(), _MAX_WORK))
        for result in step.results if step.name in _FUSIBLE else ():
            if step.name in _MISJUDGED and result.size >= SMALL and (result in demanded or cuts[result] > 1):
                stored.add(result)
            if result in stored or is_worth_storing(result, chain := _chain_of(step, result, chains)):
                stored.add(result)
            else:
                chains[result] = chain
    return stored.difference(listing.outputs) | _slow_to_fold(listing)


def scratch_arrays(listing: Listing) -> list[Variable]:
    """The arrays that XLA will write at each turn of a loop, apart from the outputs. The body has been rewritten."""
    wanted, varying = stored_by_xla(listing), set(listing.inputs)
    for step in listing.steps:
        if not varying.isdisjoint(step.operands):
            varying.update(step.results)
        if step.name not in _FUSIBLE:
            wanted.update(step.results, () if step.name in REDUCTIONS | {"dynamic_update_slice"} else step.operands)
    owners = {x: x for x in listing.inputs}  # A barrier or a reshape gives another name to its operand's memory.
    for step in listing.steps:
        for place, result in enumerate(step.results):
            if step.name in ("optimization_barrier", "reshape", "squeeze") and step.operands[place] in owners:
                owners[result] = owners[step.operands[place]]
            elif result in wanted and result in varying:
                owners[result] = result
    taken = {owners.get(x) for x in listing.inputs + listing.outputs}
    return [x for x in dict.fromkeys(owners.values()) if x not in taken]
