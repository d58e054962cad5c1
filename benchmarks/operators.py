"""Times single operators, forward and backward, beside PyTorch. An argument picks those that contain it."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch

import facade
from benchmarks.measuring import Runner, interleaved, table_head, table_row
from benchmarks.workloads import Step

ROUNDS = 6
SHAPES = {"x": (512, 1024), "images": (16, 32, 32, 32), "filters": (32, 32, 3, 3), "heads": (64, 64, 32)}
OPERATIONS = [
    "x.softmax(1)",
    "x.logsumexp(0)",
    "x.std(1)",
    "x.cumsum(1)",
    "x.cumprod(1)",
    "x.cummax(1).values",
    "x.sort(0).values",
    "x.topk(5).values",
    "x.topk(50).values",
    "x.median(1).values",
    "x.roll((1, 1), (0, 1))",
    "x[x > 0]",
    "x.index_select(1, rows)",
    "x.gather(1, places)",
    "x.scatter_add(1, places, x)",
    "x.index_add(0, rows, x)",
    "x.unfold(1, 8, 4)",
    "heads @ heads.mT",
    "F.layer_norm(x, [1024])",
    "F.group_norm(images, 8)",
    "F.conv2d(images, filters, padding=2, dilation=2)",
    "F.conv_transpose2d(images, filters, stride=2)",
    "F.max_pool2d(images, 3, 2, 1)",
    "F.adaptive_avg_pool2d(images, 7)",
    "F.interpolate(images, scale_factor=2, mode='bilinear')",
    "F.interpolate(images, size=50, mode='bicubic')",
    "F.grid_sample(images, grid, align_corners=False)",
    "F.unfold(images, 3)",
]


def step_of(library: Any, operation: str) -> Step:
    """A step that passes the result's magnitude back as its gradient and reads all that returns, to skip nothing."""
    random = np.random.default_rng(0)
    leaves = {name: library.tensor(random.standard_normal(shape, np.float32)) for name, shape in SHAPES.items()}
    given = dict(
        F=library.nn.functional,
        rows=library.tensor(random.integers(512, size=512)),
        places=library.tensor(random.integers(1024, size=SHAPES["x"])),
        grid=library.tensor(random.uniform(-1, 1, (16, 32, 32, 2)).astype(np.float32)),
    )
    code = compile(operation, operation, "eval")
    used = [leaf.requires_grad_() for name, leaf in leaves.items() if name in code.co_names]

    def step(*_: Any) -> float:
        result = eval(code, given | leaves)
        grads = library.autograd.grad(result, used, result.detach().abs())
        return sum(grad.square().sum() for grad in grads).item()

    return step


def main() -> None:
    print(table_head(["operation", "facade (ms)", "PyTorch (ms)", "ratio"]))
    for operation in OPERATIONS:
        if not any(word in operation for word in sys.argv[1:] or [""]):
            continue
        runners = {library.__name__: Runner(step_of(library, operation), [()] * 3) for library in (facade, torch)}
        np.testing.assert_allclose(*(runner.losses() for runner in runners.values()), rtol=1e-3, err_msg=operation)
        ours, theirs = interleaved(runners, ROUNDS).values()
        cells = f"{ours.median:.2f}", f"{theirs.median:.2f}", f"{ours.over(theirs):.1f}×"
        print(table_row([f"`{operation}`", *cells]), flush=True)


if __name__ == "__main__":
    main()
