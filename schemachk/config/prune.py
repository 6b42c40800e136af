"""Removes `allow` entries, and keeps every other line of the file."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from schemachk.config.settings import is_project_file
from schemachk.errors import InputError
from schemachk.files import read_text, write_atomically
from schemachk.location import Location

_ALLOW_HEADER = re.compile(r"\s*\[\[\s*(tool\.schemachk\.)?allow\s*\]\]")


def remove_entries(path: str, indices: Collection[int]) -> None:
    """`indices` count the entries in the order of the file."""
    text = read_text(path)
    keys = ["tool", "schemachk"] if is_project_file(path) else []
    try:
        entries, rest = _content(text, keys)
        expected = [entry for index, entry in enumerate(entries) if index not in indices], rest
        edited = _without_blocks(text, indices)
        if not _has_content(edited, keys, expected):
            edited = _without_items(text, keys, indices)
    except TOMLKitError as error:
        raise InputError(f"cannot be edited: {error}", Location(path)) from None
    if not _has_content(edited, keys, expected):
        raise InputError("cannot be edited safely; remove the stale entries by hand", Location(path))
    with open(path, "rb") as file:
        mark = codecs.BOM_UTF8 if file.read(3) == codecs.BOM_UTF8 else b""
    write_atomically(path, mark + edited.encode())


def _without_blocks(text: str, indices: Collection[int]) -> str:
    """For `[[allow]]` tables. The comments after an entry's last key stay, since they are about what follows."""
    rows = re.findall(r"[^\n]*\n|[^\n]+", text)
    starts = [number for number, row in enumerate(rows) if _ALLOW_HEADER.match(row)]
    removed: set[int] = set()
    for start in (start for index, start in enumerate(starts) if index in indices):
        end = next((number for number in range(start + 1, len(rows)) if rows[number].lstrip()[:1] == "["), len(rows))
        while rows[end - 1].strip()[:1] in ("", "#"):
            end -= 1
        removed.update(range(start, end))
        if start > 0 and not rows[start - 1].strip() and start - 1 not in removed:
            removed.add(start - 1)
        elif end < len(rows) and not rows[end].strip():
            removed.add(end)
    return "".join(row for number, row in enumerate(rows) if number not in removed)


def _without_items(text: str, keys: list[str], indices: Collection[int]) -> str:
    """For any other layout, such as an inline array."""
    document = tomlkit.parse(text)
    table: Any = document
    for key in keys:
        table = table[key]
    entries = table["allow"]
    for index in sorted(indices, reverse=True):
        del entries[index]
    return tomlkit.dumps(document)


def _content(text: str, keys: list[str]) -> tuple[list[Any], dict[str, Any]]:
    """The entries, and all else that the file says."""
    document = tomlkit.parse(text).unwrap()
    table: Any = document
    for key in keys:
        table = table.setdefault(key, {})
    return table.pop("allow", []), document


def _has_content(text: str, keys: list[str], expected: tuple[list[Any], dict[str, Any]]) -> bool:
    try:
        return _content(text, keys) == expected
    except TOMLKitError:
        return False
