"""Records array operations and runs them later. It knows nothing of Tensors or gradients.

Read it in this order: `values`, `calls`, `recording`, `graphs`, `tiers`, then `fused` and `stepwise`.
"""
