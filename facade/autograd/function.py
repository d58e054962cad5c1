"""Operators that users define, with a backward step of their own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from facade.core.dispatch import SECOND_BACKWARD, note_traceback, on_tape
from facade.core.leaves import edge_of
from facade.core.modes import mode, no_grad
from facade.core.nodes import Edge, Node
from facade.core.tensor import Tensor
from facade.core.views import detached, move_on_tape, sealed_alias
from facade.core.writes import check_writable, write
from facade.functions.factories import zeros
from facade.functions.shapes import broadcasts, sum_to_size
from facade.runtime.values import Spec, Value

__all__ = ["BackwardCFunction", "Function", "FunctionCtx", "once_differentiable"]

Kept = tuple[Sequence[Value | None], Sequence[Edge | int | None]]
"""The values of some tensors, and their places on the tape."""


def _to_keep(name: str, tensors: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
    for number, tensor in enumerate(tensors):
        if tensor is not None and not isinstance(tensor, Tensor):
            raise TypeError(f"{name} takes Tensors, but argument {number} is a {type(tensor).__name__}")
    return tensors


class FunctionCtx(Node):
    """The `ctx` of a Function, which is also its node on the tape."""

    needs_input_grad: tuple[bool, ...]
    _function: ClassVar[type[Function]]
    _runs_without_grads = True

    def __init__(self, arguments: Sequence[Any] = ()) -> None:
        self.needs_input_grad = tuple(isinstance(a, Tensor) and a.requires_grad for a in arguments)
        self._link([edge_of(a) if isinstance(a, Tensor) and mode.taping else None for a in arguments], 0)
        self._input_specs = [a._spec if isinstance(a, Tensor) else None for a in arguments]
        self._output_specs: list[Spec | None] = []
        self._to_save: Sequence[Tensor | None] = ()
        self._to_save_for_forward: Sequence[Tensor | None] = ()
        self._saved: Sequence[Value | None] | None = ()
        # Where each saved tensor lies on the tape. For an output an edge would be a cycle, so its number stands in.
        self._saved_places: Sequence[Edge | int | None] = ()
        self._saved_for_forward: Kept = (), ()
        self._dirty: Sequence[Tensor] = ()
        self._non_differentiable: Sequence[Tensor] = ()
        self._materialize = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, as they are when `forward` returns."""
        self._to_save = _to_keep("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`, which finds them in `saved_tensors`."""
        self._to_save_for_forward = _to_keep("save_for_forward", tensors)

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        if self._saved is None:
            raise RuntimeError(SECOND_BACKWARD)
        edges = [(self, place) if isinstance(place, int) else place for place in self._saved_places]
        return tuple(value and on_tape(value, edge) for value, edge in zip(self._saved, edges, strict=True))

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` changed in place. It must return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs that have no gradient."""
        self._non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether `backward` gets zeros (the default) or None for an output that received no gradient."""
        self._materialize = value

    def _listed_inputs(self) -> Sequence[int | None]:
        return [position for position, spec in enumerate(self._input_specs) if spec is not None]

    def _release(self) -> None:
        self._saved_for_forward = (), ()
        if self._saved:
            self._saved = None

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        if self._materialize:
            grads = [
                zeros(spec.shape, dtype=spec.dtype, device=spec.device) if grad is None and spec is not None else grad
                for grad, spec in zip(grads, self._output_specs, strict=True)
            ]
        function = self._function
        results = (function.backward if function.vjp is Function.vjp else function.vjp)(self, *grads)
        results = results if isinstance(results, tuple) else (results,)
        count = len(self._edges)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {count}, got {len(results)})"
            )
        return [self._fitted(position, grad) for position, grad in enumerate(results[:count])]

    def _fitted(self, position: int, grad: Any) -> Tensor | None:
        """A returned gradient in its input's shape and dtype. One that was broadcast is summed."""
        spec = self._input_specs[position]
        if grad is not None and spec is None:
            raise RuntimeError(
                f"function {self.name()} returned a gradient at position {position + 1}, "
                "for an input that is not a Tensor"
            )
        if grad is None or spec is None or self._edges[position] is None:
            return None
        if not isinstance(grad, Tensor):
            raise TypeError(f"function {self.name()} must return Tensors or None, not {type(grad).__name__}")
        if grad.shape != spec.shape:
            if not broadcasts(spec.shape, grad.shape):
                raise RuntimeError(
                    f"Function {self.name()} returned an invalid gradient at index {position} - "
                    f"got {list(grad.shape)} but expected shape compatible with {list(spec.shape)}"
                )
            grad = sum_to_size(grad, spec.shape)
        return grad.to(spec.dtype)

    def _connect(self, arguments: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """Make this node the `grad_fn` of `forward`'s outputs, and keep what was saved."""
        if not all(_among(tensor, outputs) for tensor in self._dirty):
            raise RuntimeError(f"{self._function.__name__}.forward must return every tensor that it marks as dirty")
        self._arity = len(outputs)
        self._output_specs = [output._spec if isinstance(output, Tensor) else None for output in outputs]
        taped = any(self._edges)
        results = [
            self._connect_output(output, number, arguments, taped) if isinstance(output, Tensor) else output
            for number, output in enumerate(outputs)
        ]
        own = {
            id(output): number
            for number, (output, result) in enumerate(zip(outputs, results, strict=True))
            if isinstance(result, Tensor)
            and result.requires_grad
            and (result is output or not _among(output, arguments))
        }

        def kept(tensors: Sequence[Tensor | None]) -> Kept:
            values = [None if tensor is None else tensor._value() for tensor in tensors]
            return values, [None if t is None else own[id(t)] if id(t) in own else edge_of(t) for t in tensors]

        self._saved, self._saved_places = kept(self._to_save)
        self._saved_for_forward = kept(self._to_save_for_forward)
        self._to_save = self._to_save_for_forward = self._dirty = self._non_differentiable = ()
        return results

    def _connect_output(self, output: Tensor, number: int, arguments: Sequence[Any], taped: bool) -> Tensor:
        differentiable = taped and output._spec.differentiable and not _among(output, self._non_differentiable)
        if _among(output, self._dirty):
            if taped:
                check_writable(output)
                write(output, on_tape(output._value(), (self, number) if differentiable else None))
            return output
        if not differentiable:
            return detached(output) if output.requires_grad else output

        # Always a new handle, so that a tensor which `forward` kept on `ctx` forms no cycle with this node.
        source = next((a for a in arguments if isinstance(a, Tensor) and a._cell is output._cell), None)
        result = detached(output) if source is None else sealed_alias(output, source)
        move_on_tape(result, (self, number))
        return result


def _among(item: Any, items: Sequence[Any]) -> bool:
    return any(item is other for other in items)


BackwardCFunction = FunctionCtx


class Function:
    """Subclass this with static `forward` and `backward` methods, and call `apply`.

    ```python
    class Exp(Function):
        @staticmethod
        def forward(ctx, x):
            result = x.exp()
            ctx.save_for_backward(result)
            return result

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0]
    ```
    """

    _node_class: ClassVar[type[FunctionCtx]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._node_class = type(
            f"{cls.__name__}Backward", (FunctionCtx,), {"_function": cls, "__module__": cls.__module__}
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"a Function is not instantiated and called: use {type(self).__name__}.apply(...)")

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs, in no-grad mode. It takes `ctx` first, unless the class defines `setup_context`."""
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Fill `ctx` after a `forward` that does not take it."""
        raise NotImplementedError("this Function does not define setup_context")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Given a gradient for each output, return one (or None) for each argument of `apply`."""
        raise NotImplementedError(f"{ctx._function.__name__} must define backward to be differentiated")

    vjp = backward

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """Given a tangent for each argument of `apply`, return one for each output. `func.jvp` and `jacfwd` call it."""
        raise NotImplementedError(f"{ctx._function.__name__} does not define jvp")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and put `backward` on the tape."""
        separate_setup = cls.setup_context is not Function.setup_context
        if separate_setup or kwargs:
            bound = inspect.signature(cls.forward).bind(*(() if separate_setup else (None,)), *args, **kwargs)
            if separate_setup:
                bound.apply_defaults()
            if any(isinstance(value, Tensor) and value.requires_grad for value in bound.kwargs.values()):
                raise TypeError(f"{cls.__name__}.apply: pass tensors that require gradients by position")
            args, kwargs = bound.args[not separate_setup :], bound.kwargs
        ctx = cls._node_class(args)
        if mode.anomaly:
            note_traceback(ctx)
        with no_grad():
            if separate_setup:
                outputs = cls.forward(*args, **kwargs)
                cls.setup_context(ctx, args, outputs)
            else:
                outputs = cls.forward(ctx, *args, **kwargs)
        if isinstance(outputs, tuple):
            return tuple(ctx._connect(args, outputs))
        return ctx._connect(args, [outputs])[0]


class _NotTwice(Node):
    """Marks gradients whose own derivative is unknown, so that asking for it is an error and not a zero."""

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        raise RuntimeError("trying to differentiate twice a function that was marked with @once_differentiable")


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `backward` that cannot itself be differentiated, such as one that uses NumPy."""

    @functools.wraps(fn)
    def backward(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            results = fn(ctx, *grads)
        if not mode.taping:
            return results
        results = results if isinstance(results, tuple) else (results,)
        guard = _NotTwice()
        guard._link([*ctx._edges, *(edge_of(grad) for grad in grads if isinstance(grad, Tensor))], len(results))
        return tuple(on_tape(r._value(), (guard, n)) if isinstance(r, Tensor) else r for n, r in enumerate(results))

    return backward
