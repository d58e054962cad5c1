"""Tools for training and for reshaping what a Module learns."""

from facade.modules.clipping import clip_grad_norm_, clip_grad_value_, clip_grads_with_norm_, get_total_norm
from facade.nn.utils import clip_grad, parametrizations, parametrize, rnn
from facade.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters
from facade.nn.utils.spectral_norm import remove_spectral_norm, spectral_norm
from facade.nn.utils.weight_norm import remove_weight_norm, weight_norm

clip_grad_norm = clip_grad_norm_

__all__ = sorted(name for name in dir() if not name.startswith("_"))
