"""PyTorch's import path for these names."""

from facade.modules.dropout import *
from facade.modules.dropout import _DropoutNd
