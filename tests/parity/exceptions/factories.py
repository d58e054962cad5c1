"""Factories, random sampling, and the entries that are not public, dense CPU operators."""

from tests.parity.rules import form_only, left_out

_RANDOM = "bernoulli cauchy exponential geometric log_normal multinomial normal normal.* rand* uniform".split()

RULES = {
    "_[!_]*": left_out("private"),
    "torch.*": left_out("private"),
    "*_backward": left_out("an internal backward kernel"),
    "slice": left_out("exists only as `torch.ops.aten.slice`"),
    "jiterator_*": left_out("CUDA only"),
    "bmm.triton_optimized": left_out("CUDA only"),
    "nn.functional.batch_norm.without_cudnn": left_out("CUDA only"),
    "*sparse*": left_out("sparse"),
    "*empty*": form_only("PyTorch leaves the memory uninitialised"),
    **dict.fromkeys(_RANDOM, form_only("random; distribution tests check the values")),
}
