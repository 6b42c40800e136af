"""Finds, reads and checks the configuration. docs/configuration.md describes each key."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.json_validation import find_mismatch
from schemachk.location import Location
from schemachk.results.finding import SEVERITIES, Severity
from schemachk.text import quoted, suggestion

if TYPE_CHECKING:
    from datetime import date

OWN_FILE, PROJECT_FILE = "schemachk.toml", "pyproject.toml"

Level = Severity | Literal["off"]
Keys = Mapping[str, tuple[Any, str]]  # the shape of each key's value, and that shape in words

_TEXT, _TEXTS, _TABLES = (str, "a string"), ([str], "a list of strings"), ([dict], "a list of tables")
_KEYS: Keys = {
    **dict.fromkeys(("sources", "for", "exclude"), _TEXTS),
    **dict.fromkeys(("against", "direction"), _TEXT),
    "target": ((str, [str]), "a string, or a list of strings"),
    **dict.fromkeys(("allow", "wrappers", "extensions"), _TABLES),
    "defines": ({str: (str, int)}, "a table of strings and integers"),
    "rules": ({str: str}, "a table of strings"),
}
_WRAPPER_KEYS: Keys = {"function": _TEXT, "namespace": _TEXT, "parameters": _TEXTS}
_EXTENSION_KEYS: Keys = {"name": _TEXT, "sources": _TEXTS}


def _allow_keys() -> Keys:
    from datetime import date  # importing it takes 1% of a run, and most runs have no allow list

    texts = dict.fromkeys(("operator", "reason", "rule", "schema", "detail", "message"), _TEXT)
    return {**texts, "until": (date, "a date without quotes, such as 2027-03-01")}


class AllowEntry(NamedTuple):
    """An `allow` entry. `operator` is a glob, and each field that is not None narrows what the entry covers."""

    operator: str
    reason: str
    rule: str | None = None
    schema: str | None = None
    message: str | None = None
    detail: str | None = None
    until: date | None = None
    location: Location | None = None

    @property
    def has_expired(self) -> bool:
        from datetime import date

        return self.until is not None and date.today() > self.until


class ExtensionEntry(NamedTuple):
    """An `extensions` entry: the name of a compiled module, and the files, folders or globs that it is built from."""

    name: str
    sources: tuple[str, ...]


class Settings(NamedTuple):
    """A project's configuration.

    `file` is None if nothing is configured. `sources` and `exclude` are relative to its folder. `was_found` means that
    the user did not name the file, so it is trusted no more than the rest of the repository.
    """

    file: str | None = None
    sources: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    defines: Mapping[str, str] = {}
    wrappers: tuple[Mapping[str, Any], ...] = ()
    against: str | None = None
    consumers: tuple[str, ...] | None = None
    direction: str = "backward"
    targets: tuple[str, ...] = ()
    levels: Mapping[str, Level] = {}
    allow: tuple[AllowEntry, ...] = ()
    was_found: bool = False
    extensions: tuple[ExtensionEntry, ...] = ()

    @property
    def folder(self) -> str:
        return os.path.dirname(self.file or "") or os.curdir


NO_SETTINGS = Settings()


def find_settings() -> Settings:
    """The nearest configuration, from the current folder up to the top of its repository."""
    folder = os.curdir
    while True:
        for name in (OWN_FILE, PROJECT_FILE):
            path = os.path.normpath(os.path.join(folder, name))
            if os.path.isfile(path) and (table := _table(path)) is not None:
                return table.settings()._replace(was_found=True)
        parent = os.path.join(folder, os.pardir)
        if os.path.exists(os.path.join(folder, ".git")) or os.path.samefile(folder, parent):
            return NO_SETTINGS
        folder = parent


def read_settings(path: str) -> Settings:
    table = _table(path)
    return Settings(path) if table is None else table.settings()


def is_project_file(path: str) -> bool:
    """Whether the keys are under `[tool.schemachk]` in this file, and not at its top level."""
    return os.path.basename(path) == PROJECT_FILE


def _table(path: str) -> _Table | None:
    text = read_text(path)
    if is_project_file(path) and not _may_have_our_table(text):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        content: Any = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid TOML: {error}", Location(path)) from None
    if is_project_file(path):
        tools = content.get("tool")
        content = tools.get("schemachk") if isinstance(tools, dict) else None
    return None if content is None else _Table(path, text, content)


def _may_have_our_table(project_file: str) -> bool:
    """Importing the TOML parser is slow, and many projects name schemachk only as a dependency."""
    # The key is spelled `tool.schemachk`, or it is inside `[tool]` or `tool = {...}`.
    return "schemachk" in project_file and re.search(r"tool(\W*schemachk|[\"'\s]*[]=])", project_file) is not None


class _Table(NamedTuple):
    """Our part of a TOML file, before it is checked."""

    path: str
    text: str
    content: Any

    def settings(self) -> Settings:
        content = self.content
        if not isinstance(content, dict):
            raise self._error_at("schemachk", "`tool.schemachk` must be a table")
        self._check(content, _KEYS)
        from schemachk.results.diff import CONSUMERS, DIRECTIONS  # most runs have no configuration

        self._require_known("consumer", content.get("for", ()), CONSUMERS)
        self._require_known("direction", [content.get("direction", "both")], (*DIRECTIONS, "both"))
        self._require_known("level", content.get("rules", {}).values(), (*SEVERITIES, "off"))
        if content.get("for") == []:
            raise self._error_at("for", "`for` is empty, so no break would count")
        for wrapper in content.get("wrappers", ()):
            self._check(wrapper, _WRAPPER_KEYS, "wrappers", ("function",))
        target = content.get("target", ())
        return Settings(
            self.path,
            sources=tuple(content.get("sources", ())),
            exclude=tuple(content.get("exclude", ())),
            defines={name: str(value) for name, value in content.get("defines", {}).items()},
            wrappers=tuple(content.get("wrappers", ())),
            against=content.get("against"),
            consumers=tuple(content["for"]) if "for" in content else None,
            direction=content.get("direction", "backward"),
            targets=(target,) if isinstance(target, str) else tuple(target),
            levels=content.get("rules", {}),
            allow=self._allow_entries(content.get("allow", [])),
            extensions=tuple(map(self._extension_entry, content.get("extensions", ()))),
        )

    def _extension_entry(self, entry: Mapping[str, Any]) -> ExtensionEntry:
        self._check(entry, _EXTENSION_KEYS, "extensions", ("name",))
        if not all(part.isidentifier() for part in entry["name"].split(".")):
            raise self._error_at(entry["name"], f"`{entry['name']}` is not the name of a module, such as `mylib._C`")
        if not entry.get("sources"):
            raise self._error_at("extensions", "every entry of `extensions` needs `sources`")
        return ExtensionEntry(entry["name"], tuple(entry["sources"]))

    def _allow_entries(self, entries: list[Any]) -> tuple[AllowEntry, ...]:
        header = re.compile(r"\s*\[\[\s*(tool\.schemachk\.)?allow\s*\]\]")
        lines = [number for number, line in enumerate(self.text.split("\n"), start=1) if header.match(line)]
        for entry in entries:
            self._check(entry, _allow_keys(), "allow", ("operator", "reason"))
        return tuple(
            AllowEntry(**entry, location=Location(self.path, lines[index] if len(lines) == len(entries) else None))
            for index, entry in enumerate(entries)
        )

    def _check(self, table: Mapping[str, Any], keys: Keys, within: str = "", required: tuple[str, ...] = ()) -> None:
        for key, value in table.items():
            if key not in keys:
                advice = suggestion(key, keys) or f"; the keys are {quoted(sorted(keys))}"
                where = f" in `{within}`" if within else ""
                raise self._error_at(key, f"unknown key `{key}`{where}{advice}")
            shape, description = keys[key]
            if find_mismatch(value, shape) is not None:
                raise self._error_at(key, f"`{key}` must be {description}")
        for key in required:
            if not table.get(key, "").strip():
                raise self._error_at(within, f"every entry of `{within}` needs `{key}`")

    def _require_known(self, kind: str, words: Any, known: tuple[str, ...]) -> None:
        for word in words:
            if word not in known:
                raise self._error_at(word or '""', f"`{word}` is not a {kind}; choose {quoted(known, 'or')}")

    def _error_at(self, word: str, message: str) -> InputError:
        """An error at the first line of our part of the file that has `word`. tomllib keeps no positions."""
        start = max(0, self.text.find("tool.schemachk"))
        found = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(word)}(?![\w-])", re.MULTILINE).search(
            self.text, self.text.rfind("\n", 0, start) + 1
        )
        return InputError(message, Location(self.path, found and self.text.count("\n", 0, found.start()) + 1))
