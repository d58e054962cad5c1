"""nn.functional."""

RULES = {}
