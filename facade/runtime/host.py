"""Runs a traced kernel on NumPy, so that small work at an unseen shape needs no compilation.

Operators are still defined once, in JAX: this only knows JAX's primitives. A kernel becomes straight-line Python
over numbered registers, where each `f` is a primitive's rule. For `relu`, the source is like:

    def run(r0):
        r0 = asarray(r0)
        r2 = f2(r0, r1)
        r3 = f3(r2, r0, r1)
        return [r3]
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

import jax
import numpy as np

from facade.runtime.host_complex import COMPLEX_RULES
from facade.runtime.host_linalg import LINALG_RULES
from facade.runtime.host_loops import LOOP_RULES, Body
from facade.runtime.host_rules import BROADCASTING, HALVES, IN_PLACE, ONLY_MOVE, RULES
from facade.runtime.host_types import Unsupported
from facade.runtime.listings import LOOPS, Listing, Step, Variable, is_ordinary, listing_of, pruned
from facade.runtime.sites import GENERATED_FILENAME
from facade.runtime.values import HostArray

Function = Callable[..., list[HostArray]]

_USUAL_DTYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()))
_ALSO_COMPLEX = frozenset(LINALG_RULES).union(
    """abs add add_any complex conj conv_general_dilated cumprod cumsum div dot_general eq exp fft imag integer_pow mul
    ne neg one_minus_square real reduce_prod reduce_sum scatter-add square sub""".split()
)
# In half precision, XLA works each of these out in float32 and rounds the result.
_WIDENED = (BROADCASTING - {"nextafter"}).union(
    "argmax argmin conv_general_dilated cummax cummin reduce_max reduce_min reduce_sum scatter-max scatter-min".split()
)
# NumPy rounds after each term of a scatter, as XLA does.
_ALSO_HALVES = ("nextafter", "scatter-add", "scatter-mul")
_WHOLE_IN_FLOAT32 = 1 << 24
# A constant up to this size is worked out once and kept.
_KEPT_ELEMENTS = 256
# An intermediate array from this size on is let go of at its last use.
_LARGE_ELEMENTS = 1 << 14


def simplified(jaxpr: Any) -> Listing | None:
    """The jaxpr's steps, less those that NumPy has no use for. None if it does more than compute arrays."""
    if not is_ordinary(jaxpr.jaxpr):
        return None
    listing = listing_of(jaxpr)
    same: dict[Variable, Variable] = {}
    narrow: dict[Variable, Variable] = {}
    steps = []
    for step in listing.steps:
        operands, result = tuple(map(same.get, step.operands, step.operands)), step.results[0]
        keeps_dtype = step.name == "convert_element_type" and operands[0].dtype == result.dtype
        if keeps_dtype or step.name in ("copy", "optimization_barrier"):
            same.update(zip(step.results, operands, strict=True))
            continue
        if step.name == "broadcast_in_dim":
            last = range(len(result.shape) - len(operands[0].shape), len(result.shape))
            if list(step.params["broadcast_dimensions"]) == list(last):
                narrow[result] = narrow.get(operands[0], operands[0])
        elif step.name in BROADCASTING and not narrow.keys().isdisjoint(operands):
            fewer = tuple(map(narrow.get, operands, operands))
            if jax.lax.broadcast_shapes(*(operand.shape for operand in fewer)) == result.shape:
                operands = fewer
        steps.append(step if operands == step.operands else step._replace(operands=operands))
    return pruned(Listing(listing.inputs, steps, [*map(same.get, listing.outputs, listing.outputs)]))


def overwriting(listing: Listing, patch: Step) -> Function | None:
    """`translate`, for steps that give their first input with one patch. That is made in place, if the checks hold."""
    table, *flags = listing.outputs
    if patch.operands[0] is listing.inputs[0] and patch.results[0] is table and not flags:
        return translate(listing, spare=listing.inputs[:1])
    operands = [*map(Variable, patch.operands)]
    prepare = translate(pruned(listing._replace(outputs=[*flags, *patch.operands[1:]])))
    write = translate(Listing(operands, [patch._replace(operands=tuple(operands))], [*patch.results]), operands[:1])
    if prepare is None or write is None or not _is_exact(patch):
        return None
    count, shape = len(flags), operands[0].shape

    def overwrite(array: HostArray, *others: Any) -> list[HostArray]:
        array = np.asarray(array, order="C")
        prepared = prepare(array, *others)
        if all(prepared[:count:2]):
            write(array.reshape(shape), *prepared[count:])
        return [array, *prepared[:count]]

    return overwrite


def translate(listing: Listing, spare: Container[Variable] = ()) -> Function | None:
    """A NumPy function that takes the steps, or None if one has no rule. It may write into the `spare` arrays."""
    numbers: defaultdict[Variable, int] = defaultdict(lambda: len(numbers))

    def names(variables: Iterable[Variable]) -> str:
        return ", ".join([f"r{numbers[variable]}" for variable in variables])

    variables = [*listing.outputs, *(operand for step in listing.steps for operand in step.operands)]
    constants = {v: np.asarray(v.constant, v.dtype) for v in variables if v.constant is not None}
    scope: dict[str, Any] = {"asarray": np.asarray}
    lines = [f"def run({names(listing.inputs)}):", *(f"r{n} = asarray(r{n})" for n in range(len(listing.inputs)))]
    for step, spent in zip(listing.steps, _last_uses(listing), strict=True):
        try:
            in_place = step.name in IN_PLACE and step.operands[0] in spare and _is_exact(step)
            in_place = in_place and step.operands[0] not in constants  # A constant serves every run.
            rule = IN_PLACE[step.name](step) if in_place else _rule_for(step)
        except Unsupported:
            return None
        several, result = step.primitive.multiple_results, step.results[0]
        if not several and result.size <= _KEPT_ELEMENTS and constants.keys() >= set(step.operands):
            with np.errstate(all="ignore"), suppress(Unsupported):
                constants[result] = np.asarray(rule(*map(constants.get, step.operands)))
                continue
        scope[f"f{numbers[result]}"] = rule
        lines.append(f"{names(step.results)}{',' * several} = f{numbers[result]}({names(step.operands)})")
        if spent:
            lines.append(f"del {names(spent)}")
    scope |= {names([variable]): content for variable, content in constants.items()}
    scope |= {f"t{numbers[output]}": output.dtype for output in listing.outputs}
    lines.append(f"return [{', '.join(f'asarray(r{n}, t{n})' for n in map(numbers.get, listing.outputs))}]")
    exec(_compiled("\n    ".join(lines)), scope)
    function: Function = scope.pop("run")
    return function


def _last_uses(listing: Listing) -> list[list[Variable]]:
    """For each step, the large intermediate arrays that no later one needs."""
    made = {result for step in listing.steps for result in step.results if result.size >= _LARGE_ELEMENTS}
    made.difference_update(listing.outputs)
    last = {operand: place for place, step in enumerate(listing.steps) for operand in step.operands if operand in made}
    spent: list[list[Variable]] = [[] for _ in listing.steps]
    for variable, place in last.items():
        spent[place].append(variable)
    return spent


@lru_cache(maxsize=2048)
def _compiled(source: str) -> CodeType:
    """An operator has the same source at most shapes."""
    return compile(source, GENERATED_FILENAME, "exec")


def _is_exact(patch: Step) -> bool:
    """Whether its rule in `IN_PLACE` rounds as XLA does, with no detour through a copy in another dtype."""
    dtype = patch.results[0].dtype
    return patch.name in ONLY_MOVE or dtype in _USUAL_DTYPES or (dtype in HALVES and patch.name in _ALSO_HALVES)


def _rule_for(step: Step) -> Callable[..., Any]:
    if step.name in LOOP_RULES:
        programs = jax.tree.leaves([step.params[name] for name in LOOPS[step.name]])
        return LOOP_RULES[step.name](step, *map(_body, programs))
    dtypes = [variable.dtype for variable in step.operands + step.results]
    unusual = set(dtypes) - _USUAL_DTYPES
    if step.name not in RULES or not all(isinstance(dtype, np.dtype) for dtype in unusual):
        raise Unsupported
    if not any(result.size for result in step.results):
        empties = [np.empty(result.shape, result.dtype) for result in step.results]
        return lambda *operands: empties if step.primitive.multiple_results else empties[0]
    # Left to itself, NumPy would round half-precision and some complex results otherwise than XLA.
    if not unusual or step.name in ONLY_MOVE:
        return RULES[step.name](step)
    only_complex = all(dtype.kind == "c" for dtype in unusual)
    if only_complex and step.name in _ALSO_COMPLEX:
        return RULES[step.name](step)
    if only_complex and step.name in COMPLEX_RULES:
        return COMPLEX_RULES[step.name](step)
    if unusual <= HALVES and step.name == "dot_general" and (len(set(dtypes)) == 1 or dtypes[-1] == np.float32):
        return _in_float32(step)
    if step.name == "convert_element_type":
        return _unusual_conversion(step, *dtypes)
    if unusual <= HALVES and step.name in _WIDENED:
        return _in_float32(step)
    if unusual <= HALVES and step.name in _ALSO_HALVES:
        return RULES[step.name](step)
    raise Unsupported


def _in_float32(step: Step) -> Callable[..., Any]:
    def widened(variables: Iterable[Variable]) -> tuple[Variable, ...]:
        return tuple(Variable(jax.ShapeDtypeStruct(v.shape, np.float32)) if v.dtype in HALVES else v for v in variables)

    wide = step._replace(operands=widened(step.operands), results=widened(step.results))
    rule, dtypes = RULES[step.name](wide), [operand.dtype for operand in wide.operands]
    return lambda *operands: rule(*map(np.asarray, operands, dtypes)).astype(step.results[0].dtype)


def _unusual_conversion(step: Step, old: np.dtype[Any], new: np.dtype[Any]) -> Callable[..., Any]:
    if new.kind == "c" or (new in (np.float32, np.float64) if old.kind == "c" else np.float32 in (old, new)):
        return RULES[step.name](step)
    if HALVES.isdisjoint((old, new)) or old.kind == "c":
        raise Unsupported
    convert = _in_float32(step)  # As in PyTorch, a float64 is so rounded twice.

    def rounded_once(integers: Any) -> Any:
        if (np.abs(integers.astype(np.float32)) >= _WHOLE_IN_FLOAT32).any():
            raise Unsupported
        return convert(integers)

    return rounded_once if old.kind in "iu" else convert


def _body(jaxpr: Any) -> Body:
    listing = simplified(jaxpr)
    if listing is None or (function := translate(listing)) is None:
        raise Unsupported
    return Body(listing, function)
