"""Rewrites a whole program into the form that XLA runs fastest on the CPU.

It runs after differentiation and batching, just before compilation, so kernels stay simple and the same everywhere.
"""
