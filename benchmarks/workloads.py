"""What the benchmark trains, and the step that trains it. Importing this loads none of the libraries."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import models

LEARNING_RATE = 1e-3
CLASSES = 10

Step = Callable[[Any, Any], float]
"""Trains on a NumPy batch, and returns the loss."""


class Workload(NamedTuple):
    model: str
    """The name of a function in `models`, and for the suite of its twin in `handwritten`."""
    sizes: dict[str, Any]
    input_shape: tuple[int, ...]
    dtype: str = "float32"
    """Any other is reached with autocast."""
    steps_before_tf32: int = 0
    """If a GPU runs some of its layers in TensorFloat-32, how many steps are first compared in full precision."""

    def build(self, torch: Any) -> Any:
        return getattr(models, self.model)(torch, **self.sizes)

    def initial_weights(self, torch: Any) -> dict[str, Any]:
        torch.manual_seed(0)
        return {name: tensor.cpu().numpy() for name, tensor in self.build(torch).state_dict().items()}

    def batches(self, count: int) -> list[tuple[Any, Any]]:
        random, shape = np.random.default_rng(0), self.input_shape
        if "vocabulary" in self.sizes:
            sequences = random.integers(self.sizes["vocabulary"], size=(count, 2, *shape))
            return [(inputs, targets.ravel()) for inputs, targets in sequences]
        return [
            (random.standard_normal(shape, np.float32), random.integers(CLASSES, size=shape[0])) for _ in range(count)
        ]


def mlp(sizes: list[int], batch: int) -> Workload:
    return Workload("mlp", {"sizes": [*sizes, CLASSES]}, (batch, sizes[0]))


def gpt(
    layers: int, width: int, batch: int, context: int, heads: int = 4, vocabulary: int = 65, **more: Any
) -> Workload:
    sizes = {"layers": layers, "width": width, "heads": heads, "context": context, "vocabulary": vocabulary}
    return Workload("gpt", sizes | more, (batch, context))


GPT2_SMALL = gpt(layers=12, width=768, batch=8, context=1024, heads=12, vocabulary=50257, tied=True)

WORKLOADS = {
    "mlp_small": mlp([64, 64, 64], batch=32),
    "mlp_large": mlp([784, 1024, 1024], batch=256),
    "rnn_loop": Workload("rnn_loop", {"width": 64, "classes": CLASSES}, (16, 50, 64)),
    "lstm": Workload("lstm", {"width": 128, "vocabulary": 65}, (32, 64)),
    "gpt_tiny": gpt(layers=4, width=64, batch=4, context=32),
    "gpt": gpt(layers=4, width=128, batch=12, context=64),
    "cnn": Workload("cnn", {"classes": CLASSES}, (64, 3, 32, 32)),
    "resnet": Workload("resnet", {"width": 16, "depth": 1, "classes": CLASSES}, (64, 3, 32, 32)),
}

ACCELERATOR_WORKLOADS = {
    "mlp_large": mlp([4096] * 4, batch=4096),
    "rnn_loop": Workload("rnn_loop", {"width": 512, "classes": CLASSES}, (128, 50, 512)),
    "lstm": Workload("lstm", {"width": 1024, "vocabulary": 10_000}, (64, 128), steps_before_tf32=6),
    "gpt": gpt(layers=6, width=384, batch=64, context=256, heads=6),
    "gpt2_bfloat16": GPT2_SMALL._replace(dtype="bfloat16"),
    "cnn": Workload("cnn", {"classes": CLASSES}, (1024, 3, 32, 32), steps_before_tf32=6),
    # From its fourth loss on, even PyTorch's eager and compiled steps disagree.
    "resnet": Workload("resnet", {"width": 64, "depth": 3, "classes": CLASSES}, (256, 3, 32, 32), steps_before_tf32=2),
}


def trainer(
    torch: Any,
    workload: Workload,
    weights: dict[str, Any],
    device: str = "cpu",
    wrap: Any = lambda update: update,
    *,
    compiled: bool = False,
    read_early: bool = False,
    **adam: Any,
) -> Step:
    """An ordinary training step in either library. `wrap` may trace it, and `compiled` is `torch.compile(model)`."""
    model = workload.build(torch)
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    model.to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE, **adam)
    if compiled:
        torch.compiler.reset()
        model = torch.compile(model, dynamic=False)
    autocast = partial(torch.autocast, torch.device(device).type, getattr(torch, workload.dtype))
    precision = nullcontext if workload.dtype == "float32" else autocast

    @wrap
    def update(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        with precision():
            loss = torch.nn.functional.cross_entropy(model(x), y)
        if read_early:
            loss.item()
        loss.backward()
        optimizer.step()
        return loss

    return lambda x, y: update(torch.from_numpy(x).to(device), torch.from_numpy(y).to(device)).item()


def per_sample_gradients(torch: Any, weights: dict[str, Any], device: str = "cpu") -> Step:
    """A function that gives the mean squared norm of `mlp_small`'s gradients for each example of a NumPy batch."""
    model, func = WORKLOADS["mlp_small"].build(torch), torch.func
    params = {name: torch.tensor(array, device=device) for name, array in weights.items()}

    def loss(params: Any, x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(func.functional_call(model, params, x[None]), y[None])

    def step(x: Any, y: Any) -> float:
        grads = func.vmap(func.grad(loss), (None, 0, 0))(params, *(torch.from_numpy(a).to(device) for a in (x, y)))
        return sum(grad.square().sum() for grad in grads.values()).item() / len(x)

    return step
