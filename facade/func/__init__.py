"""Function transforms, as in `torch.func`. They compose with each other and with `backward()`."""

from facade.func._derivatives import grad, grad_and_value, jvp, linearize, vjp
from facade.func._jacobians import hessian, jacfwd, jacrev
from facade.func._modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
from facade.func._vmap import vmap

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "replace_all_batch_norm_modules_",
    "stack_module_state",
    "vjp",
    "vmap",
]
