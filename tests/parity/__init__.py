"""Compares facade with PyTorch on the samples in its operator database. Run `python -m tests.parity --help`."""
