"""Views, joining and indexing."""

RULES = {}
