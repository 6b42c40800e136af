"""Reads which releases of torch a project's own requirements admit. `setup.py` is searched, and never run."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.sources.git.checkout import find_top

# `torch`, with any extras, and then its version specifiers.
_REQUIREMENT = re.compile(r"\s*torch(?:\[[^\]]*\])?[\s(]*((?:(?:===?|[<>!~]=?)\s*[\w.*+]+[\s,]*)*)[\s)]*(?:[;#\\].*)?")
_SPECIFIER = re.compile(r"([<>=!~]=?=?)\s*(\d+)(?:\.(\d+))?(?:\.(\d+))?")
_MAX_BYTES = 1 << 20


class Admitted(NamedTuple):
    """The minor releases that the requirements in `file` admit. `has_floor` means that they rule out early ones."""

    file: str
    releases: list[str]
    has_floor: bool


def admitted_releases(folder: str, releases: Sequence[str]) -> Admitted | None:
    """From the nearest project at or above `folder`, within its git checkout. None if it does not name torch."""
    for project in _folders_up(folder):
        paths = {name: os.path.normpath(os.path.join(project, name)) for name in _READERS}
        present = {name: path for name, path in paths.items() if os.path.isfile(path)}
        for name, path in present.items():
            if specifiers := _specifiers_in(path, _READERS[name]):
                admitted = [release for release in releases if any(_admits(each, release) for each in specifiers)]
                return Admitted(path, admitted, not any(_admits(each, "0.0") for each in specifiers))
        if present.keys() - {"requirements.txt"}:
            return None
    return None


def _folders_up(folder: str) -> Iterator[str]:
    """Outside git, a parent is part of the project only as far as the current folder."""
    top = find_top(folder) or os.path.realpath(os.curdir)
    yield folder
    while os.path.realpath(folder).startswith(os.path.join(top, "")):
        folder = os.path.join(folder, os.pardir)
        yield folder


def _specifiers_in(path: str, read: Callable[[str], list[str]]) -> list[str]:
    """Several if torch is named more than once, as with environment markers. A damaged file names nothing."""
    try:
        text = read_text(path) if os.path.getsize(path) <= _MAX_BYTES else ""
        lines = read(text) if re.search(r"\btorch\b", text) else []
    except (InputError, ValueError, RecursionError):
        return []
    return [match[1] for line in lines if len(line) < 500 and (match := _REQUIREMENT.fullmatch(line))]


def _admits(specifiers: str, release: str) -> bool:
    """Whether some patch of the minor release meets all the specifiers."""
    version = tuple(map(int, release.split(".")))
    for operator, major, minor, patch in _SPECIFIER.findall(specifiers):
        bound = int(major), int(minor or 0)
        is_same = version == bound if minor else version[0] == bound[0]
        results = {
            "==": is_same,
            "===": is_same,
            "~=": is_same if patch else version >= bound and version[0] == bound[0],
            ">=": version >= bound,
            ">": version >= bound,  # `>2.4` admits 2.4.1
            "<=": version <= bound,
            "<": version < bound or (version == bound and int(patch or 0) > 0),
        }
        if not results.get(operator, True):
            return False
    return True


def _in_pyproject(text: str) -> list[str]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    def table(*keys: str) -> object:
        value: object = document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    document = tomllib.loads(text)
    listed = table("project", "dependencies")
    poetry = table("tool", "poetry", "dependencies", "torch", "version") or table(
        "tool", "poetry", "dependencies", "torch"
    )
    if isinstance(poetry, str):
        return ["torch" + re.sub(r"^(?=\d)", "==", poetry.replace("^", ">="))]
    return [item for item in listed if isinstance(item, str)] if isinstance(listed, list) else []


def _in_setup_cfg(text: str) -> list[str]:
    section = re.search(r"^install_requires *=(.*(?:\n[ \t#].*|\n(?=\r?\n))*)", text, re.MULTILINE)
    return section[1].splitlines() if section else []


def _in_setup_py(text: str) -> list[str]:
    """The strings of the list that is given as `install_requires`, directly or through one variable."""
    value = re.search(r"\binstall_requires *= *(\w*)", text)
    start = value and (re.search(rf"^\s*{value[1]} *= *", text, re.MULTILINE) if value[1] else value)
    items = start and re.compile(r"""[\[(](?:"[^"\n]*"|'[^'\n]*'|#.*|[^\])"'#])*""").match(text, start.end())
    strings = re.finditer(r"""#.*|"([^"\n]*)"|'([^'\n]*)'""", items[0] if items else "")
    return [each[1] or each[2] or "" for each in strings]


_READERS: dict[str, Callable[[str], list[str]]] = {
    "pyproject.toml": _in_pyproject,
    "setup.cfg": _in_setup_cfg,
    "setup.py": _in_setup_py,
    "requirements.txt": str.splitlines,
}
