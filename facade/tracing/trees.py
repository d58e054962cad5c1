"""Nested arguments and results. JAX's pytrees would sort the keys of dicts, which PyTorch's keep in order."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any

Structure = tuple[type, tuple[Any, ...], tuple["Structure", ...]] | None
"""A container's type, its options and keys, and its children's structures. None stands for a leaf."""


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves)


def _collect(tree: Any, leaves: list[Any]) -> Structure:
    kind = type(tree)
    keys: tuple[Any, ...] = ()
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        children = tree
    elif kind is dict or kind is OrderedDict:
        keys, children = tuple(tree), tree.values()
    elif kind is defaultdict:
        keys, children = (tree.default_factory, *tree), tree.values()
    elif kind is deque:
        keys, children = (tree.maxlen,), tree
    elif hasattr(kind, "__dataclass_fields__") and not callable(tree):
        keys = tuple(field.name for field in dataclasses.fields(tree) if field.init)
        children = [getattr(tree, key) for key in keys]
    else:
        leaves.append(tree)
        return None
    return kind, keys, tuple(map(_collect, children, repeat(leaves)))


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    children = [_build(part, leaves) for part in parts]
    if issubclass(kind, (tuple, list)):
        return getattr(kind, "_make", kind)(children)
    if kind is deque:
        return deque(children, *keys)
    if kind is defaultdict:
        return defaultdict(keys[0], zip(keys[1:], children, strict=True))
    named = dict(zip(keys, children, strict=True))
    return kind(named) if issubclass(kind, dict) else kind(**named)


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))


def spread(prefix: Any, tree: Any, name: str) -> list[Any]:
    """For each leaf of `tree`, the leaf of `prefix` that lies above it."""
    if not isinstance(prefix, (tuple, list, dict)):
        return [prefix] * len(flatten(tree)[0])
    if isinstance(prefix, dict) and isinstance(tree, dict) and prefix.keys() == tree.keys():
        return [item for key in tree for item in spread(prefix[key], tree[key], name)]
    if isinstance(tree, (tuple, list)) and not isinstance(prefix, dict) and len(prefix) == len(tree):
        return [item for part, child in zip(prefix, tree, strict=True) for item in spread(part, child, name)]
    raise ValueError(f"{name} is {prefix}, which does not match the structure that it describes")
