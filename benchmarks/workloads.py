"""What the benchmark trains: a model, its hand-written twin, and the shape of a batch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import handwritten, models

LEARNING_RATE = 1e-3
VOCABULARY = 65


class Workload(NamedTuple):
    build: Callable[[Any], Any]
    forward: Callable[..., Any]
    input_shape: tuple[int, ...]
    tokens: bool = False

    def batches(self, count: int) -> list[tuple[Any, Any]]:
        random, shape = np.random.default_rng(0), self.input_shape
        if self.tokens:
            sequences = random.integers(VOCABULARY, size=(count, 2, *shape))
            return [(inputs, targets.ravel()) for inputs, targets in sequences]
        return [(random.standard_normal(shape, np.float32), random.integers(10, size=shape[0])) for _ in range(count)]


def _gpt(width: int, batch: int, context: int) -> Workload:
    build = partial(models.gpt, layers=4, width=width, heads=4, context=context, vocabulary=VOCABULARY)
    return Workload(build, partial(handwritten.gpt, layers=4, heads=4), (batch, context), tokens=True)


WORKLOADS = {
    "mlp_small": Workload(partial(models.mlp, sizes=[64, 64, 64, 10]), handwritten.mlp, (32, 64)),
    "mlp_large": Workload(partial(models.mlp, sizes=[784, 1024, 1024, 10]), handwritten.mlp, (256, 784)),
    "rnn_loop": Workload(partial(models.rnn_loop, width=64, classes=10), handwritten.rnn_loop, (16, 50, 64)),
    "gpt_tiny": _gpt(width=64, batch=4, context=32),
    "gpt": _gpt(width=128, batch=12, context=64),
    "cnn": Workload(partial(models.cnn, classes=10), handwritten.cnn, (64, 3, 32, 32)),
}


def trainer(
    torch: Any, workload: Workload, weights: dict[str, Any], device: str = "cpu", wrap: Any = lambda update: update
) -> Callable[[Any, Any], float]:
    """An ordinary training step on a NumPy batch, in either library. `wrap` may trace it."""
    model = workload.build(torch)
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    model.to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)

    @wrap
    def update(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return lambda x, y: update(torch.from_numpy(x).to(device), torch.from_numpy(y).to(device)).item()


def per_sample_gradients(torch: Any, weights: dict[str, Any], device: str = "cpu") -> Callable[[Any, Any], float]:
    """A function that gives the mean squared norm of `mlp_small`'s gradients for each example of a NumPy batch."""
    model, func = WORKLOADS["mlp_small"].build(torch), torch.func
    params = {name: torch.tensor(array, device=device) for name, array in weights.items()}

    def loss(params: Any, x: Any, y: Any) -> Any:
        return torch.nn.functional.cross_entropy(func.functional_call(model, params, x[None]), y[None])

    def step(x: Any, y: Any) -> float:
        grads = func.vmap(func.grad(loss), (None, 0, 0))(params, *(torch.from_numpy(a).to(device) for a in (x, y)))
        return sum(grad.square().sum() for grad in grads.values()).item() / len(x)

    return step
