"""Lists what an environment's Python can import. The `.pth` files and editable installs are read, never run."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from schemachk.environments.locate import Environment
from schemachk.errors import InputError
from schemachk.files import read_text

_STRING = r"""('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_ADDED_SITE = re.compile(rf"addsitedir\(\s*{_STRING}")
_ADDED_PATH = re.compile(rf"sys\.path\.(?:append\(|insert\(\s*\d+\s*,)\s*{_STRING}")
_IMPORTED_MODULE = re.compile(r"import\s+(_\w+)")
# How the import hooks of setuptools, scikit-build-core and `editables` spell a module and where its source is.
_MAPPED_MODULE = re.compile(rf"""["']([\w.]+)["']\s*[:,]\s*{_STRING}""")


class Importable(NamedTuple):
    """A top-level package or module. `origin` is the `.pth` file that makes it importable, if one does."""

    name: str
    path: str
    origin: str | None = None


class ImportPaths:
    """`folders` is `sys.path` without the standard library. Each has the `.pth` file that added it, or None."""

    def __init__(self, environment: Environment) -> None:
        self.folders: dict[str, str | None] = dict.fromkeys(filter(os.path.isdir, environment.user_paths))
        self._mapped: list[Importable] = []
        self._sites: set[str] = set()
        for site in environment.sites:
            self._add_site(site, None)

    def importables(self) -> Iterator[Importable]:
        """A package hides those of the same name in later folders. Folders with no `__init__.py` are merged."""
        taken = set()
        for importable in (*self._in_folders(), *self._mapped):
            if importable.name not in taken:
                yield importable
                if os.path.isfile(os.path.join(importable.path, "__init__.py")):
                    taken.add(importable.name)

    def _in_folders(self) -> Iterator[Importable]:
        for folder, origin in self.folders.items():
            for name in names_in(folder):
                if not name.startswith(".") and not name.endswith((".dist-info", ".egg-info", "__pycache__")):
                    yield Importable(name, os.path.join(folder, name), origin)

    def _add_site(self, site: str, origin: str | None) -> None:
        if not os.path.isdir(site) or os.path.realpath(site) in self._sites:
            return
        self._sites.add(os.path.realpath(site))
        self.folders.setdefault(site, origin)
        for name in names_in(site):
            if name.endswith(".pth") and not name.startswith("."):
                path = os.path.join(site, name)
                for line in text_of(path).splitlines():
                    self._add_line(line.rstrip(), site, path)

    def _add_line(self, line: str, site: str, origin: str) -> None:
        if not line.startswith(("import ", "import\t")):
            if line and not line.startswith("#"):
                self._add_folder(os.path.join(site, line), origin)
            return
        for literal in _ADDED_SITE.findall(line):
            self._add_site(_value(literal), origin)
        for literal in _ADDED_PATH.findall(line):
            self._add_folder(_value(literal), origin)
        for module in _IMPORTED_MODULE.findall(line):
            if "editable" in module:
                self._mapped += _mapped_packages(text_of(os.path.join(site, f"{module}.py")), origin)

    def _add_folder(self, folder: str, origin: str) -> None:
        if os.path.isdir(folder):
            self.folders.setdefault(os.path.abspath(folder), origin)


def _mapped_packages(hook: str, origin: str) -> Iterator[Importable]:
    for name, literal in _MAPPED_MODULE.findall(hook):
        path = _value(literal)
        if os.path.basename(path) == "__init__.py":
            path = os.path.dirname(path)
        if not os.path.isabs(path):
            continue
        if os.path.isdir(path):
            yield Importable(name, path, origin)
        else:  # setuptools leaves out the suffix of a module
            folder, stem = os.path.split(path)
            modules = (file for file in names_in(folder) if file == stem or file.startswith(f"{stem}."))
            yield from (Importable(file, os.path.join(folder, file), origin) for file in modules)


def _value(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    with suppress(SyntaxError, ValueError):
        return str(ast.literal_eval(literal))
    return ""


def names_in(folder: str) -> list[str]:
    """Like Python, this ignores a folder that it cannot list."""
    with suppress(OSError, ValueError):
        return sorted(os.listdir(folder))
    return []


def text_of(path: str) -> str:
    """Empty for a file that is absent or cannot be read. One such file must not stop the diagnosis of the rest."""
    if os.path.isfile(path):
        with suppress(InputError):
            return read_text(path)
    return ""
