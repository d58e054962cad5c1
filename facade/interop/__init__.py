"""JAX in both directions. `facade` exports these functions."""
