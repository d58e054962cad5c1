"""Trains a facade module with optax under `jax.jit`, and loads the result back into the module."""

import jax
import optax
from sklearn.datasets import load_digits

import facade as torch
from facade import nn

torch.manual_seed(0)
images, labels = load_digits(return_X_y=True)
images = (images / 16).astype("float32")
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
apply, state = torch.as_jax(model)
adam = optax.adam(1e-2)


@jax.jit
def step(params, moments):
    def loss_of(params):
        logits = apply({**state, "parameters": params}, images[:1400])
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels[:1400]).mean()

    updates, moments = adam.update(jax.grad(loss_of)(params), moments)
    return optax.apply_updates(params, updates), moments


params, moments = state["parameters"], adam.init(state["parameters"])
for _ in range(150):
    params, moments = step(params, moments)

model.load_state_dict({name: torch.from_jax(array) for name, array in params.items()})
correct = model(torch.tensor(images[1400:])).argmax(1) == torch.tensor(labels[1400:])
print(f"held-out accuracy: {correct.float().mean():.1%}")
