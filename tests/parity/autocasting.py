"""The dtypes that the database's samples give under `autocast`, with some or all of their tensors in half precision.

For CUDA, the oracle is PyTorch's dispatcher on fake tensors, which needs no GPU.
"""

from contextlib import contextmanager, nullcontext
from itertools import count

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

import facade
from tests.parity import harness, translate

HALVED = {"none": lambda n: False, "all": lambda n: True, "first": lambda n: n == 0, "rest": lambda n: n > 0}


@contextmanager
def _region(lib, device):
    """PyTorch's own `autocast` would turn itself off without a GPU."""
    lib.set_autocast_enabled(device, True)
    try:
        yield
    finally:
        lib.set_autocast_enabled(device, False)


def _dtypes(lib, case, device, halved):
    trial, numbers = case.trial(lib), count()
    is_fake = lib is torch and device != "cpu"

    def placed(tensor):
        is_halved = tensor.dtype is lib.float32 and HALVED[halved](next(numbers))
        dtype = lib.get_autocast_dtype(device) if is_halved else tensor.dtype
        return torch.empty(tensor.shape, dtype=dtype, device=device) if is_fake else tensor.to(device, dtype)

    with FakeTensorMode() if is_fake else nullcontext():
        sample = translate.Sample(*tree_map_only(lib.Tensor, placed, tuple(trial.sample)))
        with _region(lib, device):
            results = sample.feed(trial.operator)
    flat = tree_leaves(tuple(results) if isinstance(results, tuple) else results)
    return " ".join(str(each.dtype).removeprefix("torch.") for each in flat if isinstance(each, lib.Tensor))


def differences(name, device, limit):
    """Which tensors were halved, PyTorch's dtypes and ours, wherever PyTorch gives a result and ours is another."""
    entry, found = harness.ENTRIES[name], set()
    if torch.float32 not in entry.supported_dtypes(device):
        return found
    for case in harness.cases_of(entry, harness.Outcome(name, "float32", "values", "host", limit)):
        for halved in HALVED:
            try:
                theirs = _dtypes(torch, case, device, halved)
            except Exception:
                continue
            try:
                ours = _dtypes(facade, case, device, halved)
            except Exception as error:
                ours = type(error).__name__
            if ours != theirs:
                found.add((halved, theirs, ours))
    return found


def _names(text, prefix=""):
    return {prefix + name for name in text.split()}


# The documented differences, and the statistics that the `native` norms give beside their result.
_EVERYWHERE = _names("cov corrcoef lu_unpack svd_lowrank pca_lowrank native_batch_norm linalg.matrix_power") | _names(
    "linear_cross_entropy.chunked linear_cross_entropy.chunked_none", "nn.functional."
)
KNOWN = {
    "cpu": _EVERYWHERE
    | _names("addr inner tensordot native_group_norm native_layer_norm")
    | {"nn.functional.triplet_margin_with_distance_loss"},
    "cuda": _EVERYWHERE
    | _names("normal grid_sampler_3d")
    | _names("sum mean norm normalize", "masked.")
    | {"__rdiv__"}  # Its samples have a tensor on the left, which Python would never pass to it.
    # Fake tensors accept mixed dtypes or strides that real ones refuse.
    | _names("as_strided.partial_views heaviside index_add index_copy put linalg.cross")
    | _names("amax amin mean prod", "index_reduce."),
}
# There is no half-precision kernel for these, nor a `complex32`.
_ALWAYS_WIDE = ("linalg.", "fft.", "cholesky", "lu", "ormqr", "qr", "svd", "triangular_solve")


def _is_excused(name, theirs, ours):
    is_wide = name.startswith(_ALWAYS_WIDE) and "norm" not in name and "float16" not in ours and "Error" not in ours
    return is_wide or "complex32" in theirs or (name == "complex" and ours == "RuntimeError")


def unexplained(names, device, limit=4):
    """The `differences` of these entries, less those that are known."""
    found = {name: differences(name, device, limit) for name in names if name not in KNOWN[device]}
    return [(name, *each) for name in found for each in sorted(found[name]) if not _is_excused(name, *each[1:])]
