"""Gives each file of a tree to the reader of its language."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from schemachk.errors import InputError
from schemachk.files import decode, unpack_text
from schemachk.location import Location
from schemachk.sources.cpp.extensions import SETUP_FILE, ConfiguredExtension
from schemachk.sources.cpp.reader import CppReader
from schemachk.sources.encodings import UNMARKED_UTF16, Utf8Tree, is_unmarked_utf16
from schemachk.sources.operator_yaml import read_operator_yaml
from schemachk.sources.python.reader import PythonReader
from schemachk.sources.scan_result import ScanResult, file_fingerprint
from schemachk.sources.schema_list import listed_schemas
from schemachk.sources.trees import CODE, CPP, MAX_SOURCE_BYTES, NOT_CPP, PYTHON, TEMPLATES, YAML, Tree

Reader = Callable[[Tree, Mapping[str, bytes]], ScanResult]

_TOO_BIG = f"is over the limit of {MAX_SOURCE_BYTES >> 20} MB for a source file"
_MAY_DECLARE_OPERATORS = re.compile(r"(?i:torch)|Library|[.>]def\b|\.define\b|custom_op|\)\s*->|\b(?:func|op) *:")


class Scanner:
    """Scans trees. It remembers its work, so a second revision costs only as much as the files that differ."""

    def __init__(self, defines: Mapping[str, str], wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._cpp = CppReader(defines)
        self._python = PythonReader(wrappers)
        self._results: dict[object, ScanResult] = {}

    def scan(self, tree: Tree, paths: Sequence[str], extensions: tuple[ConfiguredExtension, ...] = ()) -> ScanResult:
        """A path that is not source code is read as a list of schemas."""
        readers: dict[tuple[str, ...], Reader] = {
            CPP: partial(self._cpp.read, configured=extensions),
            PYTHON: self._python.read,
            YAML: lambda _, files: read_operator_yaml(files),
        }
        found = ScanResult()
        templates = {path: _template_language(path, tree) for path in paths if path.endswith(TEMPLATES)}
        for suffixes, read in readers.items():
            chosen = tuple(path for path in paths if path.endswith(suffixes) or templates.get(path) is suffixes)
            key = chosen, extensions, tree.version(partial(_can_affect, suffixes))
            if key not in self._results:
                self._results[key] = _read_files(read, tree, chosen)
            found.add(self._results[key])
        for path, data in tree.read_all(path for path in paths if not path.endswith(CODE)).items():
            if len(data) > MAX_SOURCE_BYTES:
                raise InputError(_TOO_BIG, Location(path))
            for written, location in listed_schemas(unpack_text(data, path), path):
                found.define(None, written, location, "list")
        return found


def _template_language(path: str, tree: Tree) -> tuple[str, ...] | None:
    """The suffixes of the language that a template generates. None for another language, as in `page.html.j2`."""
    generated = posixpath.splitext(path)[0]
    for suffixes in (CPP, PYTHON, YAML):
        if generated.endswith(suffixes):
            return suffixes
    if generated.endswith(NOT_CPP):
        return None
    data = Utf8Tree(tree).read(path) or b""
    return PYTHON if re.search(rb"^(?:import \w|from [\w.]+ import )", data, re.MULTILINE) else CPP


def _can_affect(suffixes: tuple[str, ...], path: str) -> bool:
    """Whether the reader of `suffixes` may look at this file. C++ can include a file with almost any name."""
    if suffixes is CPP:
        return not path.endswith(NOT_CPP) or path.endswith(SETUP_FILE)
    return path.endswith(suffixes) or path.endswith(TEMPLATES)


def _read_files(read: Reader, tree: Tree, paths: Sequence[str]) -> ScanResult:
    found = ScanResult()
    utf8_tree = Utf8Tree(tree)
    files = utf8_tree.read_all(paths)
    for path, data in list(files.items()):
        if len(data) > MAX_SOURCE_BYTES:
            del files[path]
            found.unreadable(Location(path), _TOO_BIG, data.decode(errors="replace"), file_fingerprint(data))
        elif is_unmarked_utf16(data):
            text = data.decode(errors="replace").replace("\0", "")
            may_matter = _MAY_DECLARE_OPERATORS.search(text) is not None
            found.unreadable(Location(path), UNMARKED_UTF16, text, file_fingerprint(data) if may_matter else None)
        elif not data.isascii():
            try:
                decode(data, path)
            except InputError as error:
                # The file is still read, with these bytes replaced, so they hide no declaration.
                found.unreadable(error.location or Location(path), error.message, data.decode(errors="replace"), None)
    found.add(read(utf8_tree, files))
    return found
