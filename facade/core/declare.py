"""One declaration for each operator.

    @op(promote=INT_TO_FLOAT, inplace=True)
    def exp(input: Array) -> Array:
        '''Raise e to each element.'''
        return jnp.exp(input)

That gives `facade.exp` with `out=`, `Tensor.exp`, `Tensor.exp_`, the node `ExpBackward0`, and their type stubs.
A function whose name starts with an underscore is not published.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Sequence
from enum import Flag, auto
from inspect import Signature
from typing import Any, NamedTuple, TypeVar, cast

from facade.core import binding
from facade.core.autocasting import Autocast
from facade.core.dispatch import apply
from facade.core.layouts import Layout
from facade.core.methods import TensorMethods
from facade.core.operators import Kind, Operator, Parameter, parameters_of
from facade.core.promotion import Promotion
from facade.core.views import ViewOperator, apply_view

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Place(Flag):
    """Where a function is published."""

    TOP = auto()
    METHOD = auto()
    FUNCTIONAL = auto()
    LINALG = auto()
    FFT = auto()
    SPECIAL = auto()


TOP: Place = Place.TOP
METHOD: Place = Place.METHOD
FUNCTIONAL: Place = Place.FUNCTIONAL
LINALG: Place = Place.LINALG
FFT: Place = Place.FFT
SPECIAL: Place = Place.SPECIAL


class Published(NamedTuple):
    function: Any
    module: str
    """The module that declared it."""


namespaces: dict[Place, dict[str, Published]] = {place: {} for place in Place}
result_types: dict[str, type] = {}


def publish(function: Any, name: str, at: Place, module: str | None = None) -> None:
    """Put a function, or a property, in the given places under `name`."""
    for place in at:
        if name in namespaces[place]:
            raise RuntimeError(f"{name} is already declared for {place}, in {namespaces[place][name].module}")
        namespaces[place][name] = Published(function, module or function.__module__)
        if place is METHOD:
            setattr(TensorMethods, name, function)


def exports(place: Place) -> dict[str, Any]:
    """The contents of a public namespace."""
    return {name: published.function for name, published in sorted(namespaces[place].items())}


def op(
    *,
    promote: Promotion | None = None,
    refuse: str = "",
    linear: bool = False,
    differentiable: bool = True,
    autocast: Autocast | None = None,
    node: str | None = None,
    name: str | None = None,
    at: Place = TOP | METHOD,
    aliases: Sequence[str] = (),
    inplace: bool = False,
    out: bool = True,
) -> Callable[[Function], Function]:
    """Declare an operator from its JAX kernel. `kernels` explains the annotations.

    promote: how the operands are cast; None leaves them as they are. A static `dtype` argument overrides it.
    refuse: the kinds of dtype that raise, out of "bool integer floating complex".
    linear: the gradient does not depend on the floating-point operands, so the node need not keep them.
    autocast: how its tensors are cast under `autocast`, before `promote` sees them.
    node: the name of its node, where PyTorch's does not follow from the operator's.
    """

    def declare(kernel: Function) -> Function:
        operator = Operator(
            name or kernel.__name__.strip("_"),
            kernel,
            parameters_of(kernel),
            promote=promote,
            refuse=refuse,
            linear=linear,
            differentiable=differentiable,
            autocast=autocast,
            node=node,
        )
        call = binding.operator_call(operator.parameters)
        return _make_forms(
            kernel, binding.public_signature(kernel), call, apply, operator, name, at, aliases, inplace, out
        )

    return declare


def view_op(
    *,
    layout: Callable[..., Layout],
    put: Function | None = None,
    node: str | None = None,
    name: str | None = None,
    at: Place = TOP | METHOD,
    aliases: Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Declare an operator whose result aliases its input.

    layout: `layout(source, shape, **arguments)` gives the result's strides.
    put: `put(input, new, **arguments)` gives `input` with the viewed part replaced. Without it, a write scatters.
    """

    def declare(kernel: Function) -> Function:
        source, *others = parameters = parameters_of(kernel)
        operator = ViewOperator(name or kernel.__name__.strip("_"), kernel, parameters, linear=True, node=node)
        operator.layout = layout
        new = Parameter("new", Kind.ARRAY, many=False, optional=False)
        operator.put = Operator("put", put, (source, new, *others), linear=True, node="CopySlices") if put else None
        call = binding.operator_call(parameters)
        return _make_forms(
            kernel, binding.public_signature(kernel), call, apply_view, operator, name, at, aliases, False, False
        )

    return declare


def composite(
    *,
    name: str | None = None,
    at: Place = TOP | METHOD,
    aliases: Sequence[str] = (),
    inplace: bool = False,
    out: bool = False,
) -> Callable[[F], F]:
    """Publish an ordinary function of tensors. Its gradient is that of the operators that it calls."""

    def declare(function: F) -> F:
        signature = Signature.from_callable(function)
        _make_forms(function, signature, binding.plain_call(signature), function, None, name, at, aliases, inplace, out)
        return function

    return declare


def _make_forms(
    source: Function,
    signature: Signature,
    call: str,
    target: Function,
    operator: Operator | None,
    name: str | None,
    at: Place,
    aliases: Sequence[str],
    inplace: bool,
    out: bool,
) -> Function:
    private = name is None and source.__name__.startswith("_") and not source.__name__.endswith("__")
    name = name or source.__name__

    def form(form_name: str, form_signature: Signature, finish: str, doc: str | None) -> Any:
        function = binding.bind(form_name, form_signature, call, target, operator, finish)
        function.__doc__, function.__module__, function.operator = doc, source.__module__, operator
        return function

    if out and not private and at is not METHOD:
        pure = form(name, binding.with_out(signature), "out", source.__doc__)
    elif operator is not None or binding.takes_numpy_names(signature):
        pure = form(name, signature, "", source.__doc__)
    else:
        pure = source
    if not private:
        writer = form(f"{name}_", signature, "inplace", f"`{name}`, in place.") if inplace else None
        for public_name in (name, *aliases):
            publish(pure, public_name, at)
            if writer is not None:
                publish(writer, f"{public_name}_", at & (METHOD | FUNCTIONAL) or at)
    return cast(Function, pure)


def tensor_property(getter: Function, setter: Function | None = None) -> property:
    """Publish a property of Tensor. Usable as a decorator."""
    attribute = property(getter, setter)
    publish(attribute, getter.__name__, METHOD, getter.__module__)
    return attribute


def named_results(name: str, fields: str) -> Any:
    """The named tuple that an operator returns, such as `named_results("max", "values indices")`."""

    def describe(self: Any) -> str:
        parts = ",\n".join(f"{field}={value!r}" for field, value in self._asdict().items())
        return f"torch.return_types.{name}(\n{parts})"

    if name not in result_types:
        body = {"__slots__": (), "__repr__": describe, "__module__": "facade.return_types"}
        result_types[name] = type(name, (namedtuple(name, fields),), body)
    return result_types[name]
