"""Runs the same code on facade and on PyTorch, and compares the results."""

import numpy as np
import torch

import facade


def as_numpy(tensor):
    tensor = tensor.detach()
    if isinstance(tensor, torch.Tensor):
        tensor = tensor.resolve_conj().resolve_neg().clone()  # The copy gives a lazy zero tensor its data.
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).cpu().numpy()


def assert_same(ours, theirs, rtol=1e-5, atol=1e-6):
    """Compare nested results: tensors by dtype, shape and values, and anything else by equality."""
    if isinstance(theirs, torch.Tensor):
        assert isinstance(ours, facade.Tensor), f"expected a Tensor, got {ours!r}"
        assert (str(ours.dtype), tuple(ours.shape)) == (str(theirs.dtype), tuple(theirs.shape))
        if theirs.is_floating_point() or theirs.is_complex():
            np.testing.assert_allclose(as_numpy(ours), as_numpy(theirs), rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(as_numpy(ours), as_numpy(theirs))
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()), rtol, atol)
    elif isinstance(theirs, (list, tuple)):
        assert len(ours) == len(theirs)
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_same(our_item, their_item, rtol, atol)
    elif isinstance(theirs, float):
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)
    else:
        assert ours == theirs


def agree(program, **tolerances):
    """`program(torch)` and `program(facade)` must return the same."""
    assert_same(program(facade), program(torch), **tolerances)


def both_raise(program):
    """`program` must fail on facade, by the time that its work has run, with the exception type that PyTorch gives."""
    try:
        program(torch)
    except Exception as error:
        expected = RuntimeError if isinstance(error, NotImplementedError) else type(error)
    else:
        raise AssertionError("PyTorch accepts this program")
    try:
        program(facade)
        facade.sync()
    except expected as error:
        return error
    raise AssertionError(f"facade did not raise {expected.__name__}")


def sample(lib, *shape, seed=0, dtype="float32", requires_grad=False):
    """The same normally distributed tensor in either library."""
    array = np.random.default_rng(seed).standard_normal(shape).astype(dtype)
    return lib.tensor(array, requires_grad=requires_grad)
