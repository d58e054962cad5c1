"""Module, Parameter and the layers, one family to a file. `facade.nn` is their public home."""
