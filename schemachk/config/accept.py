"""Writes `allow` entries, and keeps the comments and layout of the file."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, InlineTable

from schemachk.config.settings import OWN_FILE, PROJECT_FILE, Settings, is_project_file
from schemachk.errors import InputError
from schemachk.files import read_text, write_atomically
from schemachk.location import Location
from schemachk.results.finding import Finding


def accept(findings: Iterable[Finding], reason: str, settings: Settings) -> str:
    """Add an entry for each finding, narrow enough not to cover the operator's next break. Returns the file's path."""
    path = settings.file or (PROJECT_FILE if os.path.isfile(PROJECT_FILE) else OWN_FILE)
    text = read_text(path) if os.path.exists(path) else ""
    distinct = dict.fromkeys(tuple(_entry(finding, reason).items()) for finding in findings)
    keys = ["tool", "schemachk"] if is_project_file(path) else []
    try:
        edited = _with_entries(text.replace("\r\n", "\n"), keys, [dict(entry) for entry in distinct])
    except TOMLKitError as error:
        raise InputError(f"cannot take new entries: {error}", Location(path)) from None
    write_atomically(path, (edited.replace("\n", "\r\n") if "\r\n" in text else edited).encode(errors="replace"))
    return path


def _entry(finding: Finding, reason: str) -> dict[str, str]:
    entry = {"operator": finding.operator or "*", "rule": finding.rule}
    if finding.present_schema:
        entry["schema"] = finding.present_schema
    if finding.detail is not None:
        entry["detail"] = finding.detail
    return {**entry, "reason": reason}


def _with_entries(text: str, keys: list[str], entries: list[dict[str, str]]) -> str:
    """The TOML text with more `allow` entries in the table that `keys` lead to."""
    document = tomlkit.parse(text)
    table: Any = document
    for key in keys:
        table = table.get(key, {})
    present = table.get("allow")
    if isinstance(table, InlineTable) or not (present is None or isinstance(present, AoT)):
        for entry in entries:
            row = tomlkit.inline_table()
            row.update(entry)
            table.setdefault("allow", tomlkit.array()).append(row)
        return tomlkit.dumps(document)
    # An array of tables can continue anywhere in the file. Adding at the end moves no existing line.
    header = f"[[{'.'.join([*keys, 'allow'])}]]\n"
    blocks = [header + tomlkit.dumps(entry) for entry in entries]
    if text.strip():
        blocks.insert(0, text.rstrip("\n") + "\n")
    return "\n".join(blocks)
