"""Many devices in one process. Place a model on a `Mesh`, and train it with the same loop as before."""

from facade.runtime.devices import Mesh
from facade.sharding._modules import data_parallel, fully_shard, tensor_parallel
from facade.sharding._tensors import bytes_per_device, shard, spec_of

__all__ = ["Mesh", "bytes_per_device", "data_parallel", "fully_shard", "shard", "spec_of", "tensor_parallel"]
