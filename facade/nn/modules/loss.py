"""PyTorch's import path for these names."""

from facade.modules.loss import *
from facade.modules.loss import _Loss, _WeightedLoss
