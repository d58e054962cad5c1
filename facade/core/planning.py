"""Makes an operator's plan: checks its operands, chooses the dtypes, and restates a kernel's errors as PyTorch's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

from facade.core.kernels import BadType, BadValue, broadcast_shapes
from facade.core.operators import Kind, Operator, Parameter
from facade.core.plans import OperatorPlan, number_type, static_argument
from facade.core.stencils import plan_for
from facade.runtime import dtypes, xla
from facade.runtime.tracebacks import users_frames
from facade.runtime.values import Spec

# A tensor's spec, the type of a Python number, or None for an absent operand.
Slot = Spec | type | None

_KIND_NAMES = ("bool", "integer", "floating", "complex")


def _result_type(operator: Operator, static: Sequence[Any], operands: Sequence[Spec | type]) -> dtypes.dtype | None:
    requested = static_argument(operator, static, "dtype")
    if requested is not None:
        result = dtypes.as_dtype(requested)
    elif not operands:
        return None
    elif operator.promote is None:
        result = operands[0].dtype if isinstance(operands[0], Spec) else dtypes.of_python(operands[0])
    else:
        result = operator.promote.result_type(operator.autocast.specs(operands) if operator.autocast else operands)
    integers_refused = operator.promote is not None and operator.promote.integers == "refuse"
    if _KIND_NAMES[result._kind] in operator.refuse or (integers_refused and not dtypes.is_inexact(result)):
        raise NotImplementedError(f"not implemented for {result}")
    return result


# Signatures that differ only in a number's Python type, such as lr=0 and lr=0.1, share one plan and so one program.
_plans: WeakValueDictionary[tuple[Any, ...], OperatorPlan] = WeakValueDictionary()


def make_plan(operator: Operator, static: tuple[Any, ...], slots: Sequence[Slot]) -> OperatorPlan:
    """Check the operands and trace the kernel. Errors get the operator's name, and PyTorch's exception types."""
    try:
        return _make_plan(operator, static, slots)
    except (BadValue, BadType) as error:
        raise _restated(error, type(error).__mro__[1], f"{operator.name}: {error}") from None
    except (RuntimeError, IndexError) as error:
        raise _restated(error, type(error), f"{operator.name}: {error}") from None
    except (TypeError, ValueError) as error:
        raise _restated(error, RuntimeError, f"{operator.name}: {_explain(operator, slots, error)}") from None


def _restated(error: Exception, kind: Any, message: str) -> Any:
    """A kernel can be the user's own, from `wrap_jax`, and then the traceback goes on to its line."""
    return kind(message).with_traceback(users_frames(error.__traceback__))


def _explain(operator: Operator, slots: Sequence[Slot], error: Exception) -> str:
    specs = [slot for slot in slots if isinstance(slot, Spec)]
    if "broadcast" in str(error):
        try:
            broadcast_shapes(*(spec.shape for spec in specs))
        except RuntimeError as mismatch:
            return f"{mismatch}; got {', '.join(map(repr, specs))}"
    return f"cannot be applied to {', '.join(map(repr, specs)) or 'these arguments'}: {error}"


def _make_plan(operator: Operator, static: tuple[Any, ...], slots: Sequence[Slot]) -> OperatorPlan:
    parameters = operator.parameter_of_each_operand(len(slots), static)
    promoted: list[Spec | type] = []
    for parameter, slot in zip(parameters, slots, strict=True):
        _check_operand(parameter, slot)
        if slot is not None and parameter.kind in (Kind.ARRAY, Kind.OPERAND):
            promoted.append(slot)
    result = _result_type(operator, static, promoted)
    passed = tuple(
        number_type(dtypes.of_python(slot)._kind, None if parameter.kind in (Kind.OFFSET, Kind.KEY) else result)
        if isinstance(slot, type)
        else slot
        for parameter, slot in zip(parameters, slots, strict=True)
    )
    key = (operator, static, passed, result, (dtypes.get_default_dtype(), xla.matmul_precision))
    return _plans.get(key) or _plans.setdefault(key, plan_for(*key))


def _check_operand(parameter: Parameter, slot: Slot) -> None:
    if slot is None:
        wrong = not parameter.optional
    elif isinstance(slot, Spec):
        wrong = parameter.kind is Kind.SCALAR and slot.shape != ()
    else:
        wrong = parameter.kind in (Kind.ARRAY, Kind.RAW) or (parameter.kind is Kind.OFFSET and slot is not int)
    if wrong:
        raise wrong_operand(parameter, f"a Tensor of shape {list(slot.shape)}" if isinstance(slot, Spec) else slot)


def wrong_operand(parameter: Parameter, got: Any) -> BadType:
    wanted = {Kind.OPERAND: "a Tensor or a number", Kind.SCALAR: "a number", Kind.OFFSET: "an int"}
    return BadType(
        f"'{parameter.name}' must be {wanted.get(parameter.kind, 'a Tensor')}, not {getattr(got, '__name__', got)}"
    )
