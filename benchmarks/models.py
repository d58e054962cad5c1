"""The benchmark's models. Each is built from either library, given as `torch`."""

from __future__ import annotations

from typing import Any


def mlp(torch: Any, sizes: list[int]) -> Any:
    nn = torch.nn
    layers = [layer for a, b in zip(sizes, sizes[1:], strict=False) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def rnn_loop(torch: Any, width: int, classes: int) -> Any:
    nn = torch.nn

    class LoopedRNN(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.input = nn.Linear(width, width)
            self.hidden = nn.Linear(width, width)
            self.head = nn.Linear(width, classes)

        def forward(self, x: Any) -> Any:
            state = torch.zeros(x.size(0), width, device=x.device)
            for t in range(x.size(1)):
                state = torch.tanh(self.input(x[:, t]) + self.hidden(state))
            return self.head(state)

    return LoopedRNN()


def cell_loop(torch: Any, width: int, classes: int) -> Any:
    nn = torch.nn

    class LoopedCell(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.cell, self.dropout, self.head = nn.LSTMCell(width, width), nn.Dropout(0.1), nn.Linear(width, classes)

        def forward(self, x: Any) -> Any:
            state, outputs = None, []
            for now in x.unbind(1):
                state = self.cell(now, state)
                outputs.append(self.dropout(state[0]))
            return self.head(torch.stack(outputs).mean(0))

    return LoopedCell()


def lstm(torch: Any, width: int, vocabulary: int) -> Any:
    nn = torch.nn

    class LanguageModel(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(vocabulary, width)
            self.lstm = nn.LSTM(width, width, num_layers=2, batch_first=True)
            self.head = nn.Linear(width, vocabulary)

        def forward(self, tokens: Any) -> Any:
            return self.head(self.lstm(self.tokens(tokens))[0]).reshape(-1, vocabulary)

    return LanguageModel()


def gpt(torch: Any, layers: int, width: int, heads: int, context: int, vocabulary: int, tied: bool = False) -> Any:
    """With `tied`, the token embeddings are also the last layer's weights, as in GPT-2."""
    nn, F = torch.nn, torch.nn.functional

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x: Any) -> Any:
            batch, length, _ = x.shape
            parts = self.qkv(self.norm1(x)).split(width, dim=2)
            q, k, v = (part.view(batch, length, heads, -1).transpose(1, 2) for part in parts)
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
            return x + self.down(F.gelu(self.up(self.norm2(x))))

    class GPT(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
            self.blocks = nn.Sequential(*(Block() for _ in range(layers)))
            self.norm, self.head = nn.LayerNorm(width), None if tied else nn.Linear(width, vocabulary)

        def forward(self, tokens: Any) -> Any:
            x = self.tokens(tokens) + self.positions(torch.arange(tokens.size(1), device=tokens.device))
            x = self.norm(self.blocks(x))
            return (F.linear(x, self.tokens.weight) if tied else self.head(x)).view(-1, vocabulary)

    return GPT()


def cnn(torch: Any, classes: int) -> Any:
    nn = torch.nn
    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 8 * 8, classes)),
    )


def resnet(torch: Any, width: int, depth: int, classes: int) -> Any:
    """Three stages of `depth` basic blocks. Each later stage halves the image and doubles the channels."""
    nn = torch.nn

    def normalized(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Any:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    class Block(nn.Module):
        def __init__(self, inputs: int, outputs: int) -> None:
            super().__init__()
            stride = outputs // inputs
            self.first, self.second = normalized(inputs, outputs, 3, stride), normalized(outputs, outputs, 3)
            self.shortcut = nn.Identity() if stride == 1 else normalized(inputs, outputs, 1, stride)

        def forward(self, x: Any) -> Any:
            return torch.relu(self.second(torch.relu(self.first(x))) + self.shortcut(x))

    class ResNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            widths = [width] + [width << stage for stage in range(3) for _ in range(depth)]
            self.stem = normalized(3, width, 3)
            self.blocks = nn.Sequential(*(Block(a, b) for a, b in zip(widths, widths[1:], strict=False)))
            self.pool, self.head = nn.AdaptiveAvgPool2d(1), nn.Linear(widths[-1], classes)

        def forward(self, x: Any) -> Any:
            return self.head(self.pool(self.blocks(torch.relu(self.stem(x)))).flatten(1))

    return ResNet()
