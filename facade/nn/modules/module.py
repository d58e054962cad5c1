"""PyTorch's import path for these names."""

from facade.modules.hooks import (
    register_module_backward_hook,
    register_module_buffer_registration_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
)
from facade.modules.module import Module
from facade.modules.state import IncompatibleKeys as _IncompatibleKeys
