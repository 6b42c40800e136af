"""Checks that decoded data has the shape that a reader relies on.

A shape is a type; None; `[shape]` for a list; `{str: shape}` for a mapping; `{"key": shape}` for a record, whose
other keys are ignored and whose absent keys read as None; or a tuple of alternatives.
"""

from collections.abc import Iterator
from typing import Any


def misfit(value: Any, shape: Any) -> str | None:
    """The path to the first part of `value` that does not fit, such as `.build.version`, or None if all fits."""
    if isinstance(shape, tuple):
        paths = [misfit(value, alternative) for alternative in shape]
        return None if None in paths else max(map(str, paths), key=len)
    if not isinstance(shape, list | dict):
        return None if type(value) is (shape or type(None)) else ""
    if type(shape) is not type(value):
        return ""
    for key, item, inner in _parts(value, shape):
        if type(item) is not inner and (path := misfit(item, inner)) is not None:
            return f".{key}{path}"
    return None


def _parts(value: Any, shape: Any) -> Iterator[tuple[object, Any, Any]]:
    if isinstance(shape, list):
        return ((index, item, shape[0]) for index, item in enumerate(value))
    if str in shape:
        return ((key, item, shape[str]) for key, item in value.items())
    return ((key, value.get(key), inner) for key, inner in shape.items())
