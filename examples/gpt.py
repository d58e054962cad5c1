"""A character-level GPT that learns to write like Python's built-in help.

python -m facade examples/gpt.py
"""

import argparse
import math
from pydoc_data.topics import topics

import torch
import torch.nn.functional as F
from torch import nn

CONTEXT, BATCH = 48, 16


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        batch, length, width = x.shape
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self, vocabulary, width=64, heads=4, depth=2):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(0.05 * torch.randn(CONTEXT, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)), nn.LayerNorm(width))
        self.head = nn.Linear(width, vocabulary, bias=False)
        self.tokens.weight = self.head.weight

    def forward(self, tokens):
        return self.head(self.blocks(self.tokens(tokens) + self.positions[: tokens.size(1)]))


def loss_on(model, text):
    starts = torch.randint(len(text) - CONTEXT, (BATCH, 1))
    windows = text[starts + torch.arange(CONTEXT + 1)]
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


@torch.no_grad()
def evaluate(model, text):
    return sum(loss_on(model, text).item() for _ in range(10)) / 10


@torch.no_grad()
def generate(model, window, count):
    for _ in range(count):
        token = torch.multinomial(F.softmax(model(window[None])[0, -1] / 0.7, dim=-1), 1)
        window = torch.cat([window[1:], token])
        yield token.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    corpus = " ".join(" ".join(topics.values()).split())
    alphabet = sorted(set(corpus))
    codes = {character: code for code, character in enumerate(alphabet)}
    text = torch.tensor([codes[character] for character in corpus])
    train, held_out = text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :]

    model = GPT(len(alphabet))
    groups = [
        {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=6e-3, betas=(0.9, 0.95))
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(step / 20, 0.55 + 0.45 * math.cos(math.pi * step / steps))
    )

    before = evaluate(model, held_out)
    for step in range(1, steps + 1):
        loss = loss_on(model, train)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}")

    print("".join(alphabet[code] for code in generate(model, held_out[:CONTEXT], 160)))
    print(f"held-out loss: {before:.3f} -> {evaluate(model, held_out):.3f}")


if __name__ == "__main__":
    main()
