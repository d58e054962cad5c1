"""Tensors, the tape, and the machinery that turns a JAX kernel into a differentiable operator.

Read it in this order: `tensor`, `declare`, `dispatch`, `plans`, `engine`, then `views` and `writes`.
"""
