"""Entries that are not compared plainly, by area. `tests.parity.rules` explains the format."""
