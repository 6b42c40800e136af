"""A report for programs."""

from __future__ import annotations

import json
from collections.abc import Mapping

FORMAT_VERSION = 1


def json_report(document: Mapping[str, object]) -> str:
    # Not indented: only then does the standard library use its fast encoder.
    return json.dumps({"format_version": FORMAT_VERSION, **{key: plain(part) for key, part in document.items()}}) + "\n"


def plain(value: object) -> object:
    """`value` with each dataclass and named tuple as an object of its fields."""
    if value is None or isinstance(value, str | int | float):
        return value
    if fields := getattr(value, "__dataclass_fields__", None) or getattr(value, "_fields", None):
        return {name: plain(getattr(value, name)) for name in fields}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    raise TypeError(f"{type(value).__name__} has no JSON form")
