"""A word-level LSTM language model of Python's built-in help, trained by truncated backpropagation through time.

python -m facade examples/lstm.py
"""

import argparse
import itertools
import math
import re
from collections import Counter
from pydoc_data.topics import topics

import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY, STREAMS, UNROLL = 1000, 20, 20


class LanguageModel(nn.Module):
    def __init__(self, width=96):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.lstm = nn.LSTM(width, width)
        self.dropout = nn.Dropout(0.2)
        self.decoder = nn.Linear(width, VOCABULARY)

    def forward(self, words, hidden):
        outputs, hidden = self.lstm(self.dropout(self.embedding(words)), hidden)
        return self.decoder(self.dropout(outputs)), hidden


def losses(model, text):
    """Read the text as parallel streams, carrying the state from each piece to the next, but not its gradient."""
    streams = text[: len(text) // STREAMS * STREAMS].view(STREAMS, -1).t().contiguous()
    hidden = tuple(torch.zeros(1, STREAMS, model.lstm.hidden_size) for _ in range(2))
    for start in range(0, len(streams) - UNROLL, UNROLL):
        logits, hidden = model(streams[start : start + UNROLL], tuple(part.detach() for part in hidden))
        yield F.cross_entropy(logits.view(-1, VOCABULARY), streams[start + 1 : start + UNROLL + 1].view(-1))


@torch.no_grad()
def perplexity(model, text):
    model.eval()
    values = [loss.item() for loss in losses(model, text)]
    model.train()
    return math.exp(sum(values) / len(values))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    words = re.findall(r"\w+|[.,:()]", " ".join(dict.fromkeys(topics.values())).lower())
    codes = {word: code for code, (word, _) in enumerate(Counter(words).most_common(VOCABULARY - 1), 1)}
    text = torch.tensor([codes.get(word, 0) for word in words])
    train, held_out = text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :]

    model = LanguageModel()
    optimizer = torch.optim.RMSprop(model.parameters(), lr=5e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)

    before = perplexity(model, held_out)
    epochs = itertools.chain.from_iterable(losses(model, train) for _ in itertools.count())
    for step, loss in enumerate(itertools.islice(epochs, steps), 1):
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        scheduler.step()
        if step % 100 == 0:
            print(f"step {step}: perplexity {math.exp(loss.item()):.1f}")
    print(f"held-out perplexity: {before:.1f} -> {perplexity(model, held_out):.1f}")


if __name__ == "__main__":
    main()
