"""PyTorch's import path for these names."""

from facade.modules.conv import *
from facade.modules.conv import _ConvNd, _ConvTransposeNd
from facade.modules.lazy import (
    LazyConv1d,
    LazyConv2d,
    LazyConv3d,
    LazyConvTranspose1d,
    LazyConvTranspose2d,
    LazyConvTranspose3d,
)
