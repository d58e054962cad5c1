"""Continues a text with DistilGPT2, from Hugging Face. Apart from the import, this is PyTorch code.

python examples/pretrained_gpt2.py "The best thing about the sea is"
"""

import argparse

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import facade as torch
import facade.nn.functional as F
from facade import nn

REPOSITORY = "distilbert/distilgpt2"


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x):
        batch, length, width = x.shape
        query, key, value = self.c_attn(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.c_proj(mixed.transpose(1, 2).reshape(batch, length, width))


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = Attention(width, heads)
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})

    def forward(self, x):
        x = x + self.attn(self.ln_1(x))
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, vocabulary=50257, positions=1024, width=768, heads=12, layers=6):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(vocabulary, width), nn.Embedding(positions, width)
        self.h = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens, position=slice(None)):
        """The logits of the token that follows each position, or one position."""
        x = self.h(self.wte(tokens) + self.wpe.weight[: tokens.size(1)])
        return F.linear(self.ln_f(x[:, position]), self.wte.weight)


def pretrained():
    state = {}
    for name, tensor in torch.load(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        # The file also holds the causal masks, and has its linear layers' weights transposed.
        if not name.endswith(".attn.bias"):
            state[name.removeprefix("transformer.")] = tensor.t() if ".c_" in name else tensor
    model = GPT2()
    model.load_state_dict(state)
    return model.eval(), Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()


@torch.no_grad()
def generate(model, prompt, count, top_k=40):
    """Yields tokens. The context is padded to its final size, so that every token runs the same program."""
    tokens = prompt + [0] * count
    for position in range(len(prompt), len(tokens)):
        logits, candidates = model(torch.tensor([tokens]), position - 1)[0].topk(top_k)
        tokens[position] = candidates[torch.multinomial(logits.softmax(-1), 1)].item()
        yield tokens[position]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Continue a text with DistilGPT2.")
    parser.add_argument("prompt", nargs="?", default="The best thing about the sea is")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    model, tokenizer = pretrained()
    torch.manual_seed(options.seed)
    prompt = tokenizer.encode(options.prompt or "<|endoftext|>").ids
    print(tokenizer.decode([*prompt, *generate(model, prompt, options.tokens)]))
