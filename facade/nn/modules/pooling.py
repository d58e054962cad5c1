"""PyTorch's import path for these names."""

from facade.modules.pooling import *
from facade.modules.pooling import _AdaptiveAvgPoolNd, _AdaptiveMaxPoolNd, _AvgPoolNd, _MaxPoolNd
