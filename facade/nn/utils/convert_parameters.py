"""PyTorch's import path for these names."""

from facade.modules.vectors import parameters_to_vector, vector_to_parameters
