"""Hands the files of a tree to the reader of each language."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from schemachk.errors import InputError
from schemachk.files import decode, unpack_text
from schemachk.location import Location
from schemachk.sources.cpp.reader import CppReader
from schemachk.sources.operator_yaml import read_operator_yaml
from schemachk.sources.python.reader import PythonReader
from schemachk.sources.scan_result import ScanResult, file_fingerprint
from schemachk.sources.schema_list import listed_schemas
from schemachk.sources.trees import CODE, CPP, MAX_SOURCE_BYTES, NOT_CPP, PYTHON, YAML, Tree

Reader = Callable[[Tree, Mapping[str, bytes]], ScanResult]


class Scanner:
    """Remembers its work, so that a second revision costs only what differs."""

    def __init__(self, defines: Mapping[str, str], wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._readers: dict[tuple[str, ...], Reader] = {
            CPP: CppReader(defines).read,
            PYTHON: PythonReader(wrappers).read,
            YAML: lambda _, files: read_operator_yaml(files),
        }
        self._done: dict[object, ScanResult] = {}

    def scan(self, tree: Tree, paths: Sequence[str]) -> ScanResult:
        """A path that is not code is a list of schemas."""
        found = ScanResult()
        for suffixes, read in self._readers.items():
            chosen = tuple(path for path in paths if path.endswith(suffixes))
            key = chosen, tree.version(partial(_can_be_read_with, suffixes))
            if key not in self._done:
                self._done[key] = _read_files(read, tree, chosen)
            found.add(self._done[key])
        for path, data in tree.read_all(path for path in paths if not path.endswith(CODE)).items():
            if len(data) > MAX_SOURCE_BYTES:
                raise InputError(_TOO_BIG, Location(path))
            for written, location in listed_schemas(unpack_text(data, path), path):
                found.define(None, written, location, "list")
        return found


def _can_be_read_with(suffixes: tuple[str, ...], path: str) -> bool:
    return not path.endswith(NOT_CPP) if suffixes is CPP else path.endswith(suffixes)


_TOO_BIG = f"is over the limit of {MAX_SOURCE_BYTES >> 20} MB for a source file"


def _read_files(read: Reader, tree: Tree, paths: Sequence[str]) -> ScanResult:
    found = ScanResult()
    files = tree.read_all(paths)
    for path, data in list(files.items()):
        if len(data) > MAX_SOURCE_BYTES:
            found.unreadable(Location(path), _TOO_BIG, files.pop(path).decode(errors="replace"), file_fingerprint(data))
        elif not data.isascii():
            try:
                if decode(data, path) != data.decode("utf-8-sig", errors="replace"):
                    raise InputError("is not UTF-8 text")
            except InputError as error:
                # It is still read: such bytes are mostly in comments.
                text = data.decode(errors="replace").replace("\0", "")
                found.unreadable(
                    error.location or Location(path),
                    error.message,
                    text,
                    file_fingerprint(data) if b"\0" in data else None,
                )
    found.add(read(tree, files))
    return found
