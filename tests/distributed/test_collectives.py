from datetime import timedelta

import numpy as np
import pytest

import facade
import facade.distributed as dist
from facade.distributed import ReduceOp


def test_each_process_knows_its_place(pair):
    def program(rank):
        share = list(facade.utils.data.DistributedSampler(range(5), shuffle=False))
        return dist.get_rank(), dist.get_world_size(dist.group.WORLD), dist.get_backend(), dist.is_initialized(), share

    assert pair(program) == [(0, 2, "gloo", True, [0, 2, 4]), (1, 2, "gloo", True, [1, 3, 0])]


@pytest.mark.parametrize(
    ("op", "first", "second", "expected"),
    [
        ("SUM", [2**40, -1], [1, 3], [2**40 + 1, 2]),
        ("SUM", [True, True, False], [True, False, False], [True, True, False]),
        ("SUM", [1 + 2j], [3j], [1 + 5j]),
        ("SUM", 1.5, 2.0, 3.5),
        ("SUM", [], [], []),
        ("AVG", [1.0, 4.0], [2.0, -4.0], [1.5, 0.0]),
        ("PRODUCT", [[2.0, -3.0]], [[4.0, 0.5]], [[8.0, -1.5]]),
        ("MIN", [1.0, -5.0], [2.0, -6.0], [1.0, -6.0]),
        ("MAX", [1, -5], [2, -6], [2, -5]),
        ("BAND", [6], [3], [2]),
        ("BOR", [6], [3], [7]),
        ("BXOR", [True, True], [True, False], [False, True]),
    ],
)
def test_all_reduce_combines_in_place(pair, op, first, second, expected):
    def program(rank, op, data):
        tensor = facade.tensor(data[rank])
        assert dist.all_reduce(tensor, op=ReduceOp[op]) is None
        return tensor.tolist(), tensor.dtype

    assert pair(program, op, [first, second]) == [(expected, facade.tensor(first).dtype)] * 2


def test_half_precision_is_averaged_without_overflow(pair):
    def program(rank):
        tensors = [facade.full((2,), 49152.0, dtype=dtype) for dtype in (facade.float16, facade.bfloat16)]
        for work in [dist.all_reduce(tensor, ReduceOp.AVG, async_op=True) for tensor in tensors]:
            assert work.wait() and work.is_completed()
        return [tensor.tolist() for tensor in tensors]

    assert pair(program) == [[[49152, 49152]] * 2] * 2


@pytest.mark.parametrize("dtype", ["float64", "float16", "complex64", "bool", "int8"])
def test_broadcast_copies_every_bit(pair, dtype):
    def program(rank, array):
        tensor = facade.tensor(array if rank == 1 else np.ones_like(array))
        dist.broadcast(tensor, src=1)
        return tensor.numpy().tobytes()

    array = np.array([-0.0, -3, 1] + ([] if dtype == "int8" else [np.inf, np.nan, 1e-310, 0.1])).astype(dtype)
    assert pair(program, array) == [array.tobytes()] * 2


def test_a_collective_writes_through_views_and_stays_off_the_tape(pair):
    def program(rank):
        matrix = facade.full((2, 2), rank + 1.0)
        before = matrix + 0
        dist.all_reduce(matrix[:, 1])
        weight = facade.tensor(rank + 1.0, requires_grad=True)
        loss = weight * 3
        dist.all_reduce(loss)
        dist.all_reduce(weight)
        loss.backward()
        return matrix[0].tolist(), before[0].tolist(), loss.item(), weight.item(), weight.grad.item()

    assert pair(program) == [([1, 3], [1, 1], 9, 3, 3), ([2, 3], [2, 2], 9, 3, 3)]


def test_gathering_and_scattering(pair):
    def program(rank):
        own = facade.tensor([1.0, 2.0]) + 10 * rank
        everyone, whole, gathered = [facade.zeros(2), facade.zeros(2)], facade.zeros(4), list(facade.zeros(2, 2))
        reduced, part, summed = own.clone(), facade.zeros(2), facade.zeros(2)
        dist.all_gather(everyone, own)
        dist.all_gather_into_tensor(whole, own)
        dist.gather(own, gathered if rank == 1 else None, dst=1)
        dist.reduce(reduced, 0)
        dist.scatter(part, [own, -own] if rank == 0 else None)
        dist.reduce_scatter(summed, [own, 2 * own])
        return [t.tolist() for t in (facade.cat(everyone), whole, facade.cat(gathered), reduced, part, summed)]

    both = [1, 2, 11, 12]
    assert pair(program) == [
        [both, both, [0, 0, 0, 0], [12, 14], [1, 2], [12, 14]],
        [both, both, both, [11, 12], [-1, -2], [24, 28]],
    ]


def test_objects_of_different_sizes_travel(pair):
    def program(rank):
        everyone, gathered, part = [None, None], [None, None], [None]
        sent = [{"seed": rank}, facade.arange(3) * rank]
        dist.all_gather_object(everyone, "x" * 1000 * rank)
        dist.gather_object(rank, gathered if rank == 0 else None)
        dist.broadcast_object_list(sent, src=1)
        dist.scatter_object_list(part, ["a", "b"] if rank == 0 else None)
        return [len(text) for text in everyone], gathered, sent[0], sent[1].tolist(), part

    assert pair(program) == [
        ([0, 1000], [0, 1], {"seed": 1}, [0, 1, 2], ["a"]),
        ([0, 1000], [None, None], {"seed": 1}, [0, 1, 2], ["b"]),
    ]


def test_a_barrier_holds_a_rank_until_the_other_arrives(pair, tmp_path):
    def program(rank, path):
        if rank == 0:
            facade.save(facade.arange(1 << 20), path)
        dist.barrier()
        return facade.load(path)[-1].item()

    assert pair(program, tmp_path / "checkpoint") == [(1 << 20) - 1] * 2


def test_unlike_collectives_raise_on_both_ranks_and_leave_the_group_usable(pair):
    def program(rank):
        tensor = facade.ones(2 + rank)
        with pytest.raises(dist.DistBackendError, match=r"rank 0 is in all_reduce\(SUM\) of float32\[2\]; rank 1.*3"):
            dist.all_reduce(tensor)
        with pytest.raises(dist.DistBackendError, match="rank 0 is in broadcast.*rank 1 is in barrier"):
            dist.barrier() if rank else dist.broadcast(tensor, 0)
        dist.all_reduce(tensor[:2])
        return tensor.tolist()

    assert pair(program) == [[2, 2], [2, 2, 1]]


def test_nearby_sizes_share_one_program(pair):
    def program(rank):
        dist.all_reduce(facade.tensor(np.ones(9000)))
        before = facade.stats().compiles
        for size in range(9001, 9010):
            dist.all_reduce(facade.tensor(np.ones(size)))
        return facade.stats().compiles - before

    assert pair(program) == [0, 0]


ONE = facade.ones


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: dist.all_reduce(1.0), TypeError, "takes Tensors"),
        (lambda: dist.all_reduce(ONE(1), "sum"), TypeError, "ReduceOp"),
        (lambda: dist.all_reduce(ONE(1).long(), ReduceOp.AVG), RuntimeError, "AVG with torch.int64"),
        (lambda: dist.all_reduce(ONE(1), ReduceOp.BOR), RuntimeError, "BOR with torch.float32"),
        (lambda: dist.all_reduce(ONE(1) * 1j, ReduceOp.MAX), ValueError, "complex"),
        (lambda: dist.all_reduce(ONE(1), group="world"), TypeError, "ProcessGroup"),
        (lambda: dist.broadcast(ONE(1)), ValueError, "needs src"),
        (lambda: dist.broadcast(ONE(1), 1), ValueError, "rank 1 is not in the group"),
        (lambda: dist.all_gather([ONE(1), ONE(1)], ONE(1)), RuntimeError, "each of the 1 ranks"),
        (lambda: dist.all_gather([ONE(2)], ONE(1)), RuntimeError, r"must be float32\[1\]"),
        (lambda: dist.all_gather([ONE(1).long()], ONE(1)), ValueError, r"must be float32\[1\]"),
        (lambda: dist.all_gather_into_tensor(ONE(3), ONE(1)), RuntimeError, "one for each rank"),
        (lambda: dist.all_gather_object([], 1), ValueError, "length 1"),
        (lambda: dist.barrier(timeout=5), TypeError, "timedelta"),
        (lambda: dist.barrier(timeout=timedelta(0)), ValueError, "positive"),
        (lambda: dist.new_group([0, 0]), ValueError, "distinct ranks"),
        (lambda: dist.init_process_group("gloo"), ValueError, "twice"),
    ],
)
def test_bad_arguments_are_refused(alone, call, error, message):
    with pytest.raises(error, match=message):
        call()
