"""Checks that decoded JSON or TOML has the shape that a reader relies on.

A shape is one of these:

    str, int, bool, list, dict   a value of exactly that type
    None                         null
    [shape]                      a list of such values
    {str: shape}                 an object with any keys
    {"key": shape, ...}          an object with these keys; an absent key reads as null, and other keys are ignored
    (shape, shape, ...)          any one of these
"""

from collections.abc import Iterator
from typing import Any


def find_mismatch(value: Any, shape: Any) -> str | None:
    """The path to the first part of `value` that has the wrong shape, such as `.build.version`. None if all is well."""
    if isinstance(shape, tuple):
        paths = [find_mismatch(value, alternative) for alternative in shape]
        if None in paths:
            return None
        return max(map(str, paths), key=len)  # the alternative that matched furthest is the likeliest to be meant
    if not isinstance(shape, list | dict):
        return None if type(value) is (shape or type(None)) else ""
    if type(shape) is not type(value):
        return ""
    for key, item, item_shape in _items_with_shapes(value, shape):
        if type(item) is not item_shape and (path := find_mismatch(item, item_shape)) is not None:
            return f".{key}{path}"
    return None


def _items_with_shapes(value: Any, shape: Any) -> Iterator[tuple[object, Any, Any]]:
    if isinstance(shape, list):
        return ((index, item, shape[0]) for index, item in enumerate(value))
    if str in shape:
        return ((key, item, shape[str]) for key, item in value.items())
    return ((key, value.get(key), item_shape) for key, item_shape in shape.items())
