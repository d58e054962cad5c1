import pytest

import facade
import facade.nn.functional as F
from tests.functions.functional_oracle import agree_with_gradients, both_refuse, labels
from tests.oracle import agree, sample


def test_padding_gets_no_gradient_and_frequent_rows_get_less():
    agree_with_gradients(
        lambda F, w: F.embedding(labels(w, [[0, 3, 1], [1, 1, 2]]), w, padding_idx=-1, scale_grad_by_freq=True), (4, 3)
    )


def test_max_norm_shortens_only_the_rows_that_are_read():
    def program(lib):
        weight = sample(lib, 4, 5, requires_grad=True)
        return lib.nn.functional.embedding(lib.tensor([1, 3, 1]), weight, max_norm=1.0), weight

    agree(program)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_may_be_empty_or_hold_only_padding_or_ties(mode):
    def call(F, weight):
        indices, offsets = labels(weight, [1, 2, 1, 0, 0, 2]), labels(weight, [0, 3, 3, 4, 6])
        return F.embedding_bag(indices, weight, offsets, mode=mode, padding_idx=0)

    agree_with_gradients(call, [[9.0, 9.0], [-1.0, 2.0], [-1.0, 3.0]])


def test_a_sparse_gradient_is_refused():
    with pytest.raises(NotImplementedError, match="sparse=False"):
        F.embedding(facade.tensor([0]), facade.ones(2, 2, requires_grad=True), sparse=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.embedding(lib.tensor([3]), lib.ones(3, 2)),
        lambda F, lib: F.embedding(lib.tensor([-1]), lib.ones(3, 2)),
        lambda F, lib: F.embedding(lib.tensor([2**32 + 1]), lib.ones(3, 2)),
        lambda F, lib: F.embedding(lib.ones(1), lib.ones(3, 2)),
        lambda F, lib: F.embedding_bag(lib.tensor([[3]]), lib.ones(3, 2)),
        lambda F, lib: F.embedding_bag(lib.tensor([0, 1]), lib.ones(3, 2), lib.tensor([1])),
        lambda F, lib: F.one_hot(lib.tensor([3]), 3),
        lambda F, lib: F.one_hot(lib.tensor([-1, 2])),
    ],
)
def test_bad_indices_raise(call):
    both_refuse(call)


@pytest.mark.parametrize("dtype", [facade.bfloat16, facade.float16])
@pytest.mark.parametrize(
    "code", ["F.embedding(i, x)", "x.index_select(0, i)", "x[i]", "x.T[:, i]", "x[i, i]", "x.take(i)"]
)
@pytest.mark.sampled(every=15)
def test_half_precision_gradients_of_a_repeated_index_do_not_stall(code, dtype, tier):
    x = facade.ones(4, 8, dtype=dtype, requires_grad=True)
    result = eval(code, {"F": facade.nn.functional, "x": x, "i": facade.zeros(4096, dtype=facade.int64)})
    result.sum().backward()
    assert (result.dtype, x.grad.dtype, x.grad[0, 0].item(), x.grad[1:].any().item()) == (dtype, dtype, 4096, False)
