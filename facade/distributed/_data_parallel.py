"""A copy of one model in each process, kept in step by averaging gradients."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from facade.autograd._passes import after_backward
from facade.core.modes import mode
from facade.core.tensor import Tensor, wrap
from facade.distributed import _kernels
from facade.distributed._groups import ProcessGroup, overwrite
from facade.distributed._kernels import ReduceOp
from facade.distributed._objects import gathered
from facade.distributed._world import GroupMember, group_or_world
from facade.modules.module import Module
from facade.modules.parameter import is_lazy
from facade.runtime import devices
from facade.runtime.devices import DeviceLike
from facade.runtime.tiers import Cause
from facade.runtime.values import HostArray, from_host
from facade.tracing.trees import flatten, map_leaves

_NAME = "DistributedDataParallel"


def _beside(tensor: Tensor, array: HostArray) -> Tensor:
    """The array as a tensor on the same device. Recording an operator instead would change the step's program."""
    return wrap(from_host(array, tensor._spec.device))


class _Averager:
    """Averages the parameters' gradients over the group, at the end of each backward pass for which it is armed."""

    def __init__(self, group: ProcessGroup, parameters: Sequence[Tensor]) -> None:
        self._group = group
        self._parameters = parameters
        self._unwatched = parameters
        self.armed = False

    def watch(self, output: Any) -> None:
        """Arm for the next backward pass, and for any later one that goes through `output`."""
        self.armed = True
        for parameter in self._unwatched:
            if parameter.requires_grad:
                # Weakly, so that a model whose wrapper is gone trains on its own again.
                handle = parameter.register_post_accumulate_grad_hook(partial(self._on_gradient, weakref.ref(self)))
                weakref.finalize(self, handle.remove)
        self._unwatched = [parameter for parameter in self._unwatched if not parameter.requires_grad]
        for tensor in flatten(output)[0]:
            if isinstance(tensor, Tensor) and not tensor.is_leaf:
                tensor.register_hook(self._arm)

    def _arm(self, grad: Tensor) -> None:
        self.armed = True

    @staticmethod
    def _on_gradient(reference: weakref.ref[_Averager], parameter: Tensor) -> None:
        if (self := reference()) is not None and self.armed:
            after_backward(self._average)

    def _average(self) -> None:
        """A rank with no gradient for a parameter counts as zero. If no rank has one, it stays None."""
        self.armed = False
        parameters = [parameter for parameter in self._parameters if parameter.requires_grad]
        grads = [_beside(p, np.zeros(p.shape, p.dtype._numpy)) if p._grad is None else p._grad for p in parameters]
        # In a gradient's dtype, so that the flags travel in the same message.
        flags = np.array([parameter._grad is not None for parameter in parameters], grads[0].dtype._numpy)
        *means, shares = self._group._exchange(
            f"{_NAME}'s gradient average",
            (_kernels.reduce, ReduceOp.AVG),
            [*grads, _beside(grads[0], flags)],
            Cause.STEP,
        )
        overwrite(grads, means)
        if not flags.all():
            for parameter, grad, share in zip(parameters, grads, shares.tolist(), strict=True):
                parameter._grad = grad if share else None


class DistributedDataParallel(Module):
    """Trains `module` in every process of a group, each on its own part of the batch.

    Every rank starts from rank 0's parameters, and when `backward()` returns, each `.grad` is the mean over the ranks.
    Rank 0's buffers are sent at the start of each step, unless `forward_sync_buffers` is False;
    `broadcast_buffers=False` leaves them out at the start of training too. Inputs are moved to `device_ids[0]`.

    Unused parameters are always handled, and all gradients travel together. So `find_unused_parameters`,
    `static_graph`, `bucket_cap_mb` and `gradient_as_bucket_view` are only hints. The batch is not split within a
    process and outputs stay on the module's device, so `dim` and `output_device` have no effect.
    """

    module: Module

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike | None = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        *,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        self.process_group = group_or_world(process_group)
        if not isinstance(module, Module):
            raise TypeError(f"{_NAME} wraps a Module, not a {type(module).__name__}")
        self.module = module
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        parameters = self._shared(module.named_parameters())
        if any(map(is_lazy, parameters.values())):
            raise RuntimeError(f"{_NAME} cannot wrap uninitialized parameters; run one forward pass first")
        if not any(parameter.requires_grad for parameter in parameters.values()):
            raise RuntimeError(f"{_NAME} is not needed when a module has no parameter that requires a gradient")
        self.device = next(iter(parameters.values())).device
        if device_ids and (len(device_ids) > 1 or self.device.type == "cpu"):
            raise ValueError(
                f"{_NAME}: device_ids must be None, or name the module's one accelerator, "
                f"but it is {list(device_ids)} and the module is on {self.device}"
            )
        self.device_ids = [devices.device(place).index for place in device_ids] if device_ids else None
        self.output_device, self.dim = output_device, dim
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        buffers_at_start = broadcast_buffers in (None, True) or forward_sync_buffers is not None
        self.broadcast_buffers = buffers_at_start if forward_sync_buffers is None else forward_sync_buffers
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self._averager = _Averager(self.process_group, list(parameters.values()))
        if init_sync:
            state = parameters | (self._shared(module.named_buffers()) if buffers_at_start else {})
            self._check_same_model(state)
            self._copy_from_first_rank("initial broadcast", list(state.values()))

    @property
    def forward_sync_buffers(self) -> bool:
        return self.broadcast_buffers

    @forward_sync_buffers.setter
    def forward_sync_buffers(self, wanted: bool) -> None:
        self.broadcast_buffers = wanted

    def _shared(self, members: Iterator[tuple[str, Any]]) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in members if name not in self.parameters_to_ignore}

    def _check_same_model(self, state: dict[str, Tensor]) -> None:
        own = [
            (name, f"{t.dtype}{list(t.shape)}{'' if t.requires_grad else ' (no grad)'}") for name, t in state.items()
        ]
        first, *others = gathered(f"{_NAME}'s comparison of models", self.process_group, own)
        for rank, other in enumerate(others, 1):
            for ours, theirs in zip_longest(first, other, fillvalue=("nothing", "more")):
                if ours[1] != theirs[1]:
                    raise RuntimeError(
                        f"{_NAME} needs the same model on every rank, "
                        f"but where rank 0 has {' '.join(ours)}, rank {rank} has {' '.join(theirs)}"
                    )

    def _copy_from_first_rank(self, purpose: str, tensors: Sequence[Tensor]) -> None:
        results = self.process_group._exchange(f"{_NAME}'s {purpose}", (_kernels.broadcast, 0), tensors)
        if self.process_group.rank() != 0:
            overwrite(tensors, results)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self.require_forward_param_sync:
            if buffers := self._shared(self.module.named_buffers()):
                self._copy_from_first_rank("buffer broadcast", list(buffers.values()))
        if self.device_ids:
            inputs, kwargs = map_leaves(self._move, (inputs, kwargs))
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = mode.taping and self.require_backward_grad_sync
        if self.require_forward_param_sync:
            self._averager.watch(output)
        elif mode.taping:
            self._averager.armed = False
        return output

    def _move(self, leaf: Any) -> Any:
        assert self.device_ids is not None
        return leaf.to(devices.device(self.device.type, self.device_ids[0])) if isinstance(leaf, Tensor) else leaf

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let the gradients of forward passes in this block accumulate locally. The next other pass averages them."""
        previous, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = previous

    def __getstate__(self) -> dict[str, Any]:
        """A copy averages its own parameters. The default group is looked up again, so the state can be pickled."""
        group = None if self.process_group is GroupMember.WORLD else self.process_group
        return super().__getstate__() | {"process_group": group, "_averager": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.process_group = group_or_world(self.process_group)
        self._averager = _Averager(self.process_group, list(self._shared(self.module.named_parameters()).values()))
