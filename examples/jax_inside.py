"""Fits a pendulum's length and friction through a simulation that is written in JAX."""

import jax
import jax.numpy as jnp

import facade as torch


@torch.wrap_jax
def swing(length, friction, steps):
    def advance(state, _):
        angle, speed = state
        speed -= 0.02 * (9.81 / length * jnp.sin(angle) + friction * speed)
        return (angle + 0.02 * speed, speed), angle

    return jax.lax.scan(advance, (jnp.ones(()), jnp.zeros(())), length=steps)[1]


observed = swing(torch.tensor(1.3), torch.tensor(0.4), steps=100)
length, friction = torch.tensor(1.0, requires_grad=True), torch.tensor(0.1, requires_grad=True)
optimizer = torch.optim.Adam([length, friction], lr=0.02)
for _ in range(300):
    optimizer.zero_grad()
    (swing(length, friction, steps=100) - observed).square().mean().backward()
    optimizer.step()
print(f"length {length:.2f} (truly 1.30), friction {friction:.2f} (truly 0.40)")
