"""Training in several processes: PyTorch's process groups, on `jax.distributed` and XLA's collectives."""

from facade.distributed._collectives import (
    Work,
    all_gather,
    all_gather_into_tensor,
    all_reduce,
    barrier,
    broadcast,
    gather,
    reduce,
    reduce_scatter,
    reduce_scatter_tensor,
    scatter,
)
from facade.distributed._groups import ProcessGroup
from facade.distributed._kernels import ReduceOp
from facade.distributed._objects import all_gather_object, broadcast_object_list, gather_object, scatter_object_list
from facade.distributed._waiting import DistBackendError, DistError, DistNetworkError
from facade.distributed._world import (
    Backend,
    GroupMember,
    destroy_process_group,
    get_backend,
    get_default_backend_for_device,
    get_global_rank,
    get_group_rank,
    get_node_local_rank,
    get_process_group_ranks,
    get_rank,
    get_world_size,
    init_process_group,
    is_available,
    is_gloo_available,
    is_initialized,
    is_mpi_available,
    is_nccl_available,
    is_torchelastic_launched,
    new_group,
)

group = GroupMember
all_gather_single, reduce_scatter_single = all_gather_into_tensor, reduce_scatter_tensor

__all__ = sorted(name for name in dir() if not name.startswith("_"))
