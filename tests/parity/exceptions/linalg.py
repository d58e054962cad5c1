"""Products, linalg and fft."""

RULES = {}
