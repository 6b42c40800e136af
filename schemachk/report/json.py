"""The JSON report."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache

FORMAT_VERSION = 1

_SCALARS = (str, int, float, type(None))


def json_report(document: Mapping[str, object]) -> str:
    # No indentation, because the standard library would then use its slow encoder.
    return json.dumps({"format_version": FORMAT_VERSION, **{key: plain(part) for key, part in document.items()}}) + "\n"


def plain(value: object) -> object:
    """`value` as JSON data. Each dataclass and named tuple becomes a dictionary of its fields."""
    if isinstance(value, _SCALARS):
        return value
    if type(value) is tuple and not value:  # the commonest value that is not a scalar
        return []
    record: type = type(value)
    if fields := _json_fields(record):
        document = {}
        for name in fields:
            part = getattr(value, name)
            document[name] = part if isinstance(part, _SCALARS) else plain(part)
        return document
    if isinstance(value, (list, tuple)):
        return [item if isinstance(item, _SCALARS) else plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    raise TypeError(f"{type(value).__name__} has no JSON form")


@cache
def _json_fields(record: type) -> tuple[str, ...]:
    if fields := getattr(record, "__dataclass_fields__", None):
        return tuple(name for name, field in fields.items() if field.metadata.get("in_json", True))
    return getattr(record, "_fields", ())
