"""PyTorch's import path for these names."""

from facade.modules.conv import *
from facade.modules.conv import _ConvNd, _ConvTransposeNd
