"""Loads untrusted YAML, within size limits, as lists, dictionaries and strings that know their line numbers."""

from __future__ import annotations

from typing import Any

import yaml

from schemachk.errors import InputError
from schemachk.location import Location

MAX_DEPTH = 64
MAX_NODES = 1_000_000  # an alias counts as much as the value that it refers to
_SCALAR_LENGTH = 16  # a longer scalar counts as several values, and so does a comma-separated one


class YamlScalar(str):
    """A YAML scalar and its line. It is kept as written: `true` and `1` stay text."""

    line: int


def load_yaml(text: str, file: str) -> Any:
    """The first document of `text`, or None if it has none. Raises `InputError`."""
    try:
        return _build(text, file)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"is not valid YAML: {error.problem}", Location(file, line)) from None
    except yaml.YAMLError as error:
        raise InputError(f"is not valid YAML: {str(error).splitlines()[0]}", Location(file)) from None


def _build(text: str, file: str) -> Any:
    # Built from the parser's events, because the C composer recurses without a limit.
    items: list[Any] = []
    enclosing: list[tuple[list[Any], str | None, int]] = []
    anchors: dict[str | None, tuple[Any, int]] = {}
    nodes = 0
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.ScalarEvent):
            scalar = YamlScalar(event.value)
            scalar.line = _line(event)
            items.append(scalar)
            size = 1 + len(scalar) // _SCALAR_LENGTH + scalar.count(",")
            anchors[event.anchor] = scalar, size
            nodes += size
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((items, event.anchor, nodes))
            items = []
            nodes += 1
            if len(enclosing) > MAX_DEPTH:
                raise InputError(f"is nested deeper than the limit of {MAX_DEPTH}", Location(file, _line(event)))
        elif isinstance(event, yaml.CollectionEndEvent):
            value = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
            items, anchor, before = enclosing.pop()
            items.append(value)
            anchors[anchor] = value, nodes - before
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InputError(
                    f"is not valid YAML: no anchor is called `{event.anchor}`", Location(file, _line(event))
                )
            items.append(anchors[event.anchor][0])
            nodes += anchors[event.anchor][1]
        elif isinstance(event, yaml.DocumentEndEvent):
            break
        if nodes > MAX_NODES:
            raise InputError(f"is over the limit of {MAX_NODES:,} YAML values", Location(file, _line(event)))
    return items[0] if items else None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _mapping(items: list[Any]) -> dict[str, Any]:
    mapping = {key: value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}
    merged = mapping.pop("<<", [])
    for base in merged if isinstance(merged, list) else [merged]:
        if isinstance(base, dict):
            mapping.update({key: value for key, value in base.items() if key not in mapping})
    return mapping
