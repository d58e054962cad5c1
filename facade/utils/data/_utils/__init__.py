"""How batches are fetched. PyTorch code imports `collate` from this path."""
