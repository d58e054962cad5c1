"""Tools for training and for reshaping what a Module learns."""
