"""The ways in which loading fails."""

import pickle


# PyTorch raises one of these three types, depending on where the damage is, and scripts catch any of them.
class CorruptCheckpointError(RuntimeError, pickle.UnpicklingError, EOFError):
    """A file is truncated or damaged, or is not a checkpoint at all."""


class UnsupportedCheckpointError(RuntimeError, pickle.UnpicklingError):
    """A sound file needs something that is not here, such as a GPU or sparse tensors."""


class ForbiddenContentError(pickle.UnpicklingError):
    """A file asks for something that `weights_only` does not allow."""
