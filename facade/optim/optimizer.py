"""The base class of optimizers: parameter groups, state, hooks, and the cut that ends a training step."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from facade.core.hooks import Hook, HookTable, RemovableHandle, add_hook
from facade.core.leaves import state_of
from facade.core.modes import mode
from facade.core.tensor import Tensor, wrap
from facade.runtime import models
from facade.runtime.forecasts import expect_a_new_model, note_setup
from facade.runtime.recording import cut, read
from facade.runtime.tiers import Cause
from facade.runtime.values import concrete, spec_of

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
Group: TypeAlias = dict[str, Any]
StateDict: TypeAlias = dict[str, Any]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()
"""The default of an option that every parameter group must be given."""

_global_pre_hooks: HookTable = OrderedDict()
_global_post_hooks: HookTable = OrderedDict()


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook`, for every optimizer."""
    return add_hook(_global_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook`, for every optimizer."""
    return add_hook(_global_post_hooks, hook)


def _as_training_step(step: Callable[..., Any]) -> Callable[..., Any]:
    """Run the hooks around `step` and then launch the pending work: once, even if it calls its parent's `step`."""

    @functools.wraps(step)
    def stepping(*args: Any, **kwargs: Any) -> Any:
        self = args[0]
        if self._stepping:
            return step(*args, **kwargs)
        self._stepping = self._opt_called = True
        grad_mode = mode.grad, mode.taping
        try:
            for hook in (*_global_pre_hooks.values(), *self._hook_tables["step_pre"].values()):
                if (changed := hook(self, args, kwargs)) is not None:
                    if not isinstance(changed, tuple) or len(changed) != 2:
                        raise RuntimeError(f"a step pre-hook must return None or (args, kwargs), but got {changed}")
                    args, kwargs = changed
            result = step(*args, **kwargs)
            for hook in (*self._hook_tables["step_post"].values(), *_global_post_hooks.values()):
                hook(self, args, kwargs)
        finally:
            self._stepping = False
            mode.grad, mode.taping = grad_mode  # Ctrl-C may have cut short the exit from a `no_grad` block.
        cut(Cause.STEP)
        return result

    stepping.__dict__["_is_training_step"] = True
    return stepping


class Optimizer:
    """Holds groups of parameters with their options, and the state of each parameter.

    A subclass defines `step` with ordinary in-place operations. They join the forward and backward passes
    in one program, which is launched when `step` returns.
    """

    _stepping = False
    _opt_called = False
    _counters: tuple[str, ...] = ("step",)
    """The entries of a parameter's state that keep their own dtype, instead of following the parameter's."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in cls.__dict__ or not hasattr(cls.step, "_is_training_step"):
            cls.step = _as_training_step(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "params argument given to the optimizer should be an iterable of Tensors or dicts; "
                "put a single Tensor in a list"
            )
        given: list[Any] = list(params)
        if not given:
            raise ValueError("optimizer got an empty parameter list")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add parameters, or (name, parameter) pairs, with options of their own. Other options take the defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("the order of a set changes between runs; give the optimizer a list of parameters")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in given if isinstance(item, tuple)]
        params = [item[1] if isinstance(item, tuple) else item for item in given]
        self._check_new_parameters(params, names)

        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        if self.param_groups and ("param_names" in param_group) != ("param_names" in self.param_groups[0]):
            raise ValueError("all optimizer param groups should be with/without names, but only some have them")
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"a parameter group has no value for the required option {name}")
        self.param_groups.append(param_group)
        for param in params:
            state_of(param).optimized = True
        models.note(param._spec for group in self.param_groups for param in group["params"])
        expect_a_new_model()
        note_setup()
        cut(Cause.SYNC)  # Run the model's initialisation now, so that the first step is like every other.

    def _check_new_parameters(self, params: list[Any], names: list[str]) -> None:
        if names and len(names) != len(params):
            raise ValueError("all optimizer params should be with/without names, but only some have them")
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"optimizer can only optimize Tensors, but one of the params is {type(param).__name__}")
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError("can't optimize a non-leaf Tensor; detach() it first")
        distinct = set(params)
        if len(distinct) < len(params):
            message = "optimizer contains a parameter group with duplicate parameters, and will update them repeatedly"
            warnings.warn(message, UserWarning, stacklevel=3)
        if any(not distinct.isdisjoint(group["params"]) for group in self.param_groups):
            raise ValueError("some parameters appear in more than one parameter group")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or fill it with zeros."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param._grad = None
                elif (grad := param._grad) is not None:
                    (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    @_as_training_step
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have gradients. `closure` recomputes the loss, which is then returned."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def state_dict(self) -> StateDict:
        """The state and the groups' options, with each parameter as its position. The tensors are not copies."""
        for hook in list(self._hook_tables["state_dict_pre"].values()):
            hook(self)
        positions: dict[int, int] = {}
        groups, start = [], 0
        for group in self.param_groups:
            own = {id(param): i for i, param in enumerate(group["params"], start) if id(param) not in positions}
            positions |= own
            start += len(group["params"])
            options = {name: value for name, value in group.items() if name != "params"}
            groups.append({**options, "params": [positions[id(param)] for param in group["params"]]})
        state = {
            positions[id(key)] if isinstance(key, Tensor) else key: self._state_to_save(value)
            for key, value in self.state.items()
        }
        return self._through_hooks("state_dict_post", {"state": state, "param_groups": groups})

    def _state_to_save(self, state: Any) -> Any:
        """A parameter's state in the form that PyTorch saves it in."""
        return state

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take copies of the state and options that `state_dict()` gave, here or in PyTorch."""
        state_dict = self._through_hooks("load_pre", dict(state_dict))
        groups = copy.deepcopy(state_dict["param_groups"])
        sizes, saved_sizes = ([len(group["params"]) for group in side] for side in (self.param_groups, groups))
        if len(sizes) != len(saved_sizes):
            raise ValueError(
                f"loaded state dict has a different number of parameter groups: {len(saved_sizes)}, not {len(sizes)}"
            )
        if sizes != saved_sizes:
            raise ValueError(f"loaded state dict has parameter groups of sizes {saved_sizes}, but these have {sizes}")

        params: dict[Any, Tensor] = {}
        for own, saved in zip(self.param_groups, groups, strict=True):
            params.update(zip(saved["params"], own["params"], strict=True))
            saved["params"] = own["params"]
            if "param_names" in own:
                saved.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = self._loaded_state(value, params[key]) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in list(self._hook_tables["load_post"].values()):
            hook(self)
        cut(Cause.SYNC)

    def _loaded_state(self, value: Any, param: Tensor, key: Any = None) -> Any:
        """A copy of saved state for `param`. It shares no JAX array, so the next step can overwrite it in place."""
        if isinstance(value, Tensor):
            counts = key in self._counters
            dtype = param.dtype if param.dtype.is_floating_point and not counts else value.dtype
            contents = read(saved := value._value())
            array = contents.astype(dtype._numpy, "C", copy=contents is not saved.buffer)
            return wrap(concrete(array, spec_of(array.shape, dtype, None if counts else param._spec.device)))
        if isinstance(value, dict):
            return {name: self._loaded_state(item, param, name) for name, item in value.items()}
        if isinstance(value, Iterable) and not isinstance(value, (str, bytes, np.ndarray)):
            container: Any = type(value)
            return container(self._loaded_state(item, param) for item in value)
        return value

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __repr__(self) -> str:
        lines = []
        for number, group in enumerate(self.param_groups):
            options = "".join(f"    {name}: {group[name]}\n" for name in sorted(group) if name != "params")
            lines.append(f"\nParameter Group {number}\n{options}")
        return f"{type(self).__name__} ({''.join(lines)})"

    # Made at first use, because wrappers often subclass Optimizer without calling its `__init__`.
    @functools.cached_property
    def _hook_tables(self) -> defaultdict[str, HookTable]:
        return defaultdict(OrderedDict)

    def _has_step_hooks(self) -> bool:
        return any(
            (_global_pre_hooks, _global_post_hooks, self._hook_tables["step_pre"], self._hook_tables["step_post"])
        )

    def _through_hooks(self, table: str, state_dict: StateDict) -> StateDict:
        for hook in list(self._hook_tables[table].values()):
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new `(args, kwargs)`."""
        return add_hook(self._hook_tables["step_pre"], hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step. Its operations join the step's program."""
        return add_hook(self._hook_tables["step_post"], hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` at the start of `state_dict`."""
        return add_hook(self._hook_tables["state_dict_pre"], hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` at the end of `state_dict`. It may return a replacement."""
        return add_hook(self._hook_tables["state_dict_post"], hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` at the start of `load_state_dict`. It may return a replacement."""
        return add_hook(self._hook_tables["load_pre"], hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` at the end of `load_state_dict`."""
        return add_hook(self._hook_tables["load_post"], hook, prepend)
