"""Random loops that read and write parts of a large table, while the tier changes under them, against PyTorch."""

import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import facade
from facade.runtime import tables, tiers
from tests.oracle import as_numpy

SHAPE = (4, 300, 340)
"""Large enough for every rule about large tables and views, even with a quarter cut off."""


class Loop:
    """Writes the source of a loop's body. In it `t` is the table, `turn` counts, and `keep` saves a tensor."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.dtype = self.random.choice(["float32", "float32", "float64", "int64", "int32", "bfloat16", "float16"])
        kinds = [self.read, self.write, self.write, self.pick, self.put, self.put, self.scatter, self.scatter, self.cut]
        self.lines = [self.random.choice(kinds)() for _ in range(self.random.randint(3, 7))]

    def item(self, size):
        start = self.random.randrange(size)
        choices = [":", ":", "1:", ":-1", f"{start}", f"{start - size}", f"turn % {size}", f"{start}:{start + 3}"]
        return self.random.choice([*choices, "::2", f":turn % {size} + 1"] if size > 2 else [":", "0"])

    def view(self, least_dims=0):
        """An expression for a view of the table, and its smallest shape."""
        text = self.random.choice(["t"] * 6 + ["t.view(-1, 340)", "t.view(-1)", "t.transpose(1, 2)", "t.detach()"])
        for _ in range(self.random.randint(0, 3)):
            shape = self.shape_of(text)
            items = map(self.item, shape[: self.random.randint(1, 3)])
            if shape and len(self.shape_of(longer := f"{text}[{', '.join(items)}]")) >= least_dims:
                text = longer
        return text, self.shape_of(text)

    def shape_of(self, text):
        return eval(text, {"t": torch.empty(SHAPE, device="meta"), "turn": 0}).shape

    def subscript(self):
        text, shape = self.view(1)
        items = [*map(self.item, shape)]
        for dim in self.random.sample(range(len(shape)), min(len(shape), self.random.choice([1, 1, 2]))):
            items[dim] = f"positions({shape[dim]}, {min(shape)})"
        if self.random.random() < 0.2:
            items.insert(self.random.randrange(len(items) + 1), "None")
        if items[0] == ":" and self.random.random() < 0.5:
            items[0] = "..."
        return f"{text}[{', '.join(items)}]"

    def read(self):
        return f"keep({self.view()[0]}{self.random.choice(['', '.clone()', '.clone()', ' + 1'])})"

    def pick(self):
        return f"keep({self.subscript()})"

    def assign(self, target):
        return target + self.random.choice([" = turn", " += 1", f" = like({target})", f" = 1 - {target}"])

    def write(self):
        return self.assign(f"{self.view()[0]}[...]")

    def put(self):
        return self.assign(self.subscript())

    def scatter(self):
        text, shape = self.view(1)
        dim = self.random.randrange(len(shape))
        spread = f"i.view({[-1 if other == dim else 1 for other in range(len(shape))]})"
        call = self.random.choice(
            [
                f"index_add_({dim}, i, like(v.index_select({dim}, i)))",
                f"index_copy_({dim}, i, like(v.index_select({dim}, i)))",
                f"index_fill_({dim}, i, turn)",
                f"scatter_({dim}, {spread}, turn)",
                f"scatter_add_({dim}, {spread}, like({spread}))",
            ]
        )
        return f"v, i = {text}, positions({shape[dim]}, {shape[dim]}); v.{call}"

    def cut(self):
        return self.random.choice(["t[1, 2, 3].item()", "t.neg_()", "keep(t.amax(1))", "t[0].max().item()"])

    def run(self, lib, tier_names):
        dtype, kept, numbers = getattr(lib, self.dtype), [], np.random.default_rng(0)
        table = lib.tensor(numbers.integers(-9, 9, SHAPE)).to(dtype)
        names = {"t": table, "keep": kept.append}
        names["like"] = lambda x: lib.tensor(numbers.integers(-3, 3, tuple(x.shape))).to(dtype)
        names["positions"] = lambda size, most: lib.tensor(numbers.choice(size, min(2 + turn % 2, most), False))
        for turn, tier in enumerate(tier_names):
            with tiers.forced(tier) if tier else nullcontext():
                exec("\n".join(self.lines), names | {"turn": turn})
                kept.append(table[turn % 4, turn, 5].item())
        return [as_numpy(x) if isinstance(x, lib.Tensor) else x for x in [table, *kept]]


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.sampled(every=15)
def test_a_loop_gives_pytorchs_table_and_leaves_what_was_kept(seed, monkeypatch):
    monkeypatch.setattr(tables, "_ELEMENTS_PER_COMPILATION", 0)
    loop = Loop(seed)
    tier_names = loop.random.choices([None, None, "host", "host", "fused", "xla"], k=6)
    ours, theirs = loop.run(facade, tier_names), loop.run(torch, tier_names)
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(one, other, "\n".join([loop.dtype, *loop.lines]), strict=True)
