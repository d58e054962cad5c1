"""Turns the operations of a Python function into one operator. `jit`, `func`, `as_jax` and `export` build on it."""
