"""PyTorch's import path for these names."""

from facade.modules.init import *
from facade.modules.init import _calculate_correct_fan, _calculate_fan_in_and_fan_out
