"""Apple's GPUs, which JAX does not run on."""

__all__ = ["is_available", "is_built"]


def is_available() -> bool:
    """Always false."""
    return False


def is_built() -> bool:
    """Always false."""
    return False
