"""A physics-informed network that solves the heat equation with L-BFGS, and is checked against the exact solution.

The equation is u_t = 0.1 u_xx on the unit square, with u = sin(pi x) at t = 0, and u = 0 at both ends.

python -m facade examples/pinn.py
"""

import argparse
import math

import torch
from torch import nn

DIFFUSIVITY = 0.1


class Field(nn.Module):
    def __init__(self, width=24):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)
        )

    def forward(self, x, t):
        return self.layers(2 * torch.stack([x, t], dim=-1) - 1).squeeze(-1)


def derivative(u, variable):
    return torch.autograd.grad(u, variable, torch.ones_like(u), create_graph=True)[0]


@torch.no_grad()
def relative_error(field):
    x, t = torch.meshgrid(torch.linspace(0, 1, 50), torch.linspace(0, 1, 50), indexing="ij")
    exact = torch.sin(math.pi * x) * torch.exp(-DIFFUSIVITY * math.pi**2 * t)
    return ((field(x, t) - exact).norm() / exact.norm()).item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10, help="each makes up to 25 iterations")
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    x, t = torch.rand(500, requires_grad=True), torch.rand(500, requires_grad=True)
    line, zeros = torch.linspace(0, 1, 50), torch.zeros(50)
    edge_x, edge_t = torch.cat([line, zeros, zeros + 1]), torch.cat([zeros, line, line])
    edge_u = torch.cat([torch.sin(math.pi * line), zeros, zeros])

    field = Field()
    optimizer = torch.optim.LBFGS(field.parameters(), max_iter=25, history_size=50, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        u = field(x, t)
        residual = derivative(u, t) - DIFFUSIVITY * derivative(derivative(u, x), x)
        loss = residual.square().mean() + (field(edge_x, edge_t) - edge_u).square().mean()
        loss.backward(inputs=list(field.parameters()))
        return loss

    before = relative_error(field)
    for step in range(1, steps + 1):
        loss = optimizer.step(closure)
        if step % 2 == 0:
            print(f"step {step}: loss {loss.item():.2e}")
    print(f"relative error: {before:.4f} -> {relative_error(field):.4f}")


if __name__ == "__main__":
    main()
