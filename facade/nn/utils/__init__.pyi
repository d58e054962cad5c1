# Generated from the operator declarations by `make generate`. Do not edit.
from facade.modules.clipping import clip_grad_norm_ as _clip_grad_norm_
from facade.modules.clipping import clip_grad_norm_ as clip_grad_norm_
from facade.modules.clipping import clip_grad_value_ as clip_grad_value_
from facade.modules.clipping import clip_grads_with_norm_ as clip_grads_with_norm_
from facade.modules.clipping import get_total_norm as get_total_norm
from facade.modules.vectors import parameters_to_vector as parameters_to_vector
from facade.modules.vectors import vector_to_parameters as vector_to_parameters
from facade.modules.weight_norms import hook_spectral_norm as _hook_spectral_norm
from facade.modules.weight_norms import hook_weight_norm as _hook_weight_norm
from facade.modules.weight_norms import remove_spectral_norm as remove_spectral_norm
from facade.modules.weight_norms import remove_weight_norm as remove_weight_norm
from facade.nn.utils import clip_grad as clip_grad
from facade.nn.utils import convert_parameters as convert_parameters
from facade.nn.utils import parametrizations as parametrizations
from facade.nn.utils import parametrize as parametrize
from facade.nn.utils import rnn as rnn
clip_grad_norm = _clip_grad_norm_
spectral_norm = _hook_spectral_norm
weight_norm = _hook_weight_norm
