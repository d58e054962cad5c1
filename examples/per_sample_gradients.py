"""Finds the digits that a classifier finds hardest, by the norm of each example's own gradient."""

from sklearn.datasets import load_digits

import facade as torch
from facade import nn
from facade.func import functional_call, grad, vmap

torch.manual_seed(0)
images, labels = load_digits(return_X_y=True)
images, labels = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
model = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10))
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
for _ in range(60):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


def loss_of_one(params, image, label):
    return nn.functional.cross_entropy(functional_call(model, params, image), label)


params = {name: param.detach() for name, param in model.named_parameters()}
grads = vmap(grad(loss_of_one), in_dims=(None, 0, 0))(params, images, labels)
norms = sum(each.flatten(1).square().sum(1) for each in grads.values()).sqrt()
hardest = norms.topk(10).indices
mistakes = model(images).argmax(1) != labels
print(f"misclassified: {mistakes.float().mean():.1%} of all, {mistakes[hardest].float().mean():.0%} of the hardest ten")
