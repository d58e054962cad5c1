"""Elementwise operators, reductions and sorting."""

RULES = {}
