"""Runs unmodified PyTorch programs. Importing this package aliases nothing."""
