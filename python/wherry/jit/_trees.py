"""Nested lists, tuples and dicts, flattened into their leaves and a hashable tree definition."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

# None for a leaf; (type, value) for a constant; (type, keys, children) for a container.
TreeDef: TypeAlias = tuple[Any, ...] | None

DEEPEST = 100
_CONTAINERS = (dict, list, tuple)


def flatten(
    tree: Any, leaves: list[Any], is_leaf: Callable[[Any], bool], depth: int = 0
) -> TreeDef:
    """Append the leaves of `tree` to `leaves`, and return its structure."""
    if is_leaf(tree):
        leaves.append(tree)
        return None
    if not isinstance(tree, _CONTAINERS):
        return type(tree), tree
    if depth >= DEEPEST:
        raise ValueError(
            f"to_static: lists, tuples and dicts may be nested {DEEPEST} deep, and none may hold "
            "itself"
        )
    keys, items = (tuple(tree), tree.values()) if isinstance(tree, dict) else (None, tree)
    return type(tree), keys, tuple([flatten(item, leaves, is_leaf, depth + 1) for item in items])


def rebuild(treedef: TreeDef, leaves: Iterator[Any]) -> Any:
    """Return the tree of `treedef`, with other leaves."""
    if treedef is None:
        return next(leaves)
    if len(treedef) == 2:
        return treedef[1]
    kind, keys, children = treedef
    return container(kind, keys, [rebuild(child, leaves) for child in children])


def container(kind: Any, keys: Any, items: list[Any]) -> Any:
    if keys is not None:
        return dict(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def constants(treedef: TreeDef) -> Iterator[Any]:
    if treedef is not None and len(treedef) == 2:
        yield treedef[1]
    elif treedef is not None:
        for child in treedef[2]:
            yield from constants(child)


def to_json(treedef: TreeDef) -> Any:
    """Return a tree definition as data that JSON holds, if its constants and keys are such."""
    if treedef is None:
        return None
    if len(treedef) == 2:
        return {"constant": treedef[1]}
    kind, keys, children = treedef
    name = "list" if issubclass(kind, list) else "tuple"
    return {name if keys is None else "dict": [to_json(child) for child in children], "keys": keys}


def from_json(data: Any) -> TreeDef:
    if data is None:
        return None
    if "constant" in data:
        return object, data["constant"]
    kind = next(kind for kind in (list, tuple, dict) if kind.__name__ in data)
    return kind, data["keys"], tuple(from_json(child) for child in data[kind.__name__])
