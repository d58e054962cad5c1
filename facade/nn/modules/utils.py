"""PyTorch's import path for these names."""

from facade.modules.utils import _ntuple, _pair, _quadruple, _single, _triple, consume_prefix_in_state_dict_if_present
