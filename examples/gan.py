"""A Wasserstein GAN with a gradient penalty, which learns to draw scikit-learn's 8x8 digits.

python -m facade examples/gan.py
"""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import nn

NOISE, BATCH, CRITIC_STEPS = 16, 64, 3


def mlp(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 128), nn.LeakyReLU(0.2), nn.Linear(128, 128), nn.LeakyReLU(0.2), nn.Linear(128, outputs)
    )


def gradient_penalty(critic, real, fake):
    """How far the critic's slope is from 1, at points between real and generated images."""
    between = torch.lerp(real, fake, torch.rand(len(real), 1)).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()


@torch.no_grad()
def distance(generator, images):
    """The sliced Wasserstein distance: how much the two sets of images differ along random directions."""
    directions = nn.functional.normalize(torch.randn(64, 128), dim=0)
    real, fake = (
        (side @ directions).sort(dim=0).values for side in (images, generator(torch.randn(len(images), NOISE)))
    )
    return (real - fake).abs().mean().item()


def show(images):
    for row in images.detach().view(-1, 8, 8).transpose(0, 1).tolist():
        print("  ".join("".join(" .:o#"[round(4 * pixel)] for pixel in line) for line in row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    images = torch.tensor(load_digits().data / 16, dtype=torch.float32)
    generator, critic = nn.Sequential(mlp(NOISE, 64), nn.Sigmoid()), mlp(64, 1)
    generator_optimizer = torch.optim.Adam(generator.parameters(), lr=1e-3, betas=(0.5, 0.9))
    critic_optimizer = torch.optim.Adam(critic.parameters(), lr=1e-3, betas=(0.5, 0.9))

    before = distance(generator, images)
    for step in range(1, steps + 1):
        for _ in range(CRITIC_STEPS):
            real, fake = images[torch.randint(len(images), (BATCH,))], generator(torch.randn(BATCH, NOISE)).detach()
            gap = critic(real).mean() - critic(fake).mean()
            critic_optimizer.zero_grad()
            (10 * gradient_penalty(critic, real, fake) - gap).backward()
            critic_optimizer.step()

        generator_optimizer.zero_grad()
        (-critic(generator(torch.randn(BATCH, NOISE))).mean()).backward()
        generator_optimizer.step()
        if step % 200 == 0:
            print(f"step {step}: critic's gap {gap.item():.3f}")

    show(generator(torch.randn(8, NOISE)))
    print(f"distance from the real images: {before:.3f} -> {distance(generator, images):.3f}")


if __name__ == "__main__":
    main()
