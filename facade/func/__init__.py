"""Function transforms, as in `torch.func`. They compose with each other and with `backward()`."""

from facade.func._derivatives import grad, grad_and_value, jvp, vjp
from facade.func._jacobians import hessian, jacfwd, jacrev
from facade.func._modules import functional_call, stack_module_state
from facade.func._vmap import vmap

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "stack_module_state",
    "vjp",
    "vmap",
]
