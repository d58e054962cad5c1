"""Model-agnostic meta-learning: weights from which one gradient step fits any sine wave. The whole step is traced."""

import math

import facade as torch
from facade import nn
from facade.func import functional_call, grad, vmap

TASKS, POINTS, INNER_RATE = 16, 10, 0.01

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(1, 40), nn.ReLU(), nn.Linear(40, 40), nn.ReLU(), nn.Linear(40, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)


def error(params, x, y):
    return nn.functional.mse_loss(functional_call(model, params, x), y)


def error_after_adapting(x, y):
    params = dict(model.named_parameters())
    grads = grad(error)(params, x[:POINTS], y[:POINTS])
    adapted = {name: params[name] - INNER_RATE * grads[name] for name in params}
    return error(adapted, x[POINTS:], y[POINTS:])


@torch.jit.traced
def step():
    amplitude, phase = 0.1 + 4.9 * torch.rand(TASKS, 1, 1), math.pi * torch.rand(TASKS, 1, 1)
    x = 10 * torch.rand(TASKS, 2 * POINTS, 1) - 5
    loss = vmap(error_after_adapting)(x, amplitude * torch.sin(x + phase)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


losses = [step().item() for _ in range(2000)]
print(f"error after one step on a new wave: {sum(losses[:50]) / 50:.2f} at first, {sum(losses[-50:]) / 50:.2f} at last")
