# Generated from the operator declarations by `make generate`. Do not edit.
from facade.distributed._collectives import Work as Work
from facade.distributed._collectives import all_gather as all_gather
from facade.distributed._collectives import all_gather_into_tensor as _all_gather_into_tensor
from facade.distributed._collectives import all_gather_into_tensor as all_gather_into_tensor
from facade.distributed._collectives import all_reduce as all_reduce
from facade.distributed._collectives import barrier as barrier
from facade.distributed._collectives import broadcast as broadcast
from facade.distributed._collectives import gather as gather
from facade.distributed._collectives import reduce as reduce
from facade.distributed._collectives import reduce_scatter as reduce_scatter
from facade.distributed._collectives import reduce_scatter_tensor as _reduce_scatter_tensor
from facade.distributed._collectives import reduce_scatter_tensor as reduce_scatter_tensor
from facade.distributed._collectives import scatter as scatter
from facade.distributed._groups import ProcessGroup as ProcessGroup
from facade.distributed._kernels import ReduceOp as ReduceOp
from facade.distributed._objects import all_gather_object as all_gather_object
from facade.distributed._objects import broadcast_object_list as broadcast_object_list
from facade.distributed._objects import gather_object as gather_object
from facade.distributed._objects import scatter_object_list as scatter_object_list
from facade.distributed._waiting import DistBackendError as DistBackendError
from facade.distributed._waiting import DistError as DistError
from facade.distributed._waiting import DistNetworkError as DistNetworkError
from facade.distributed._world import Backend as Backend
from facade.distributed._world import GroupMember as GroupMember
from facade.distributed._world import GroupMember as _GroupMember
from facade.distributed._world import destroy_process_group as destroy_process_group
from facade.distributed._world import get_backend as get_backend
from facade.distributed._world import get_default_backend_for_device as get_default_backend_for_device
from facade.distributed._world import get_global_rank as get_global_rank
from facade.distributed._world import get_group_rank as get_group_rank
from facade.distributed._world import get_node_local_rank as get_node_local_rank
from facade.distributed._world import get_process_group_ranks as get_process_group_ranks
from facade.distributed._world import get_rank as get_rank
from facade.distributed._world import get_world_size as get_world_size
from facade.distributed._world import init_process_group as init_process_group
from facade.distributed._world import is_available as is_available
from facade.distributed._world import is_gloo_available as is_gloo_available
from facade.distributed._world import is_initialized as is_initialized
from facade.distributed._world import is_mpi_available as is_mpi_available
from facade.distributed._world import is_nccl_available as is_nccl_available
from facade.distributed._world import is_torchelastic_launched as is_torchelastic_launched
from facade.distributed._world import new_group as new_group
all_gather_single = _all_gather_into_tensor
group = _GroupMember
reduce_scatter_single = _reduce_scatter_tensor
