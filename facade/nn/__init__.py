"""Modules, layers and losses, under PyTorch's names. They are defined in `facade.modules`."""

from facade.modules.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter
from facade.nn import functional, init, modules, parallel, parameter, utils
from facade.nn.modules import *
from facade.nn.parallel import DataParallel

__all__ = sorted(name for name in dir() if not name.startswith("_"))
