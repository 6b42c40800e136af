"""Reads the files of one language in one tree, or restores what an earlier run read from the same files."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from schemachk.domain.usage import CallFinder
from schemachk.errors import InputError
from schemachk.files import decode
from schemachk.location import Location
from schemachk.sources.cache.call_sites import StoredCallFinder
from schemachk.sources.cache.notes import NotedFiles, Notes
from schemachk.sources.cache.recorded_tree import RecordedTree
from schemachk.sources.cache.scans import dump_scan, load_scan
from schemachk.sources.cache.store import Store
from schemachk.sources.cpp.extensions import ConfiguredExtension
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.includes import CppProject
from schemachk.sources.encodings import UNMARKED_UTF16, Utf8Tree, is_unmarked_utf16
from schemachk.sources.operator_yaml import read_operator_yaml
from schemachk.sources.scan_result import ScanResult, file_fingerprint
from schemachk.sources.trees import CPP, MAX_SOURCE_BYTES, PYTHON, YAML

if TYPE_CHECKING:
    from schemachk.sources.cpp.reader import CppReader
    from schemachk.sources.python.call_reader import CallReader
    from schemachk.sources.python.reader import PythonReader

TOO_BIG = f"is over the limit of {MAX_SOURCE_BYTES >> 20} MB for a source file"
_MAY_DECLARE_OPERATORS = re.compile(r"(?i:torch)|Library|[.>]def\b|\.define\b|custom_op|\)\s*->|\b(?:func|op) *:")


class ScanOptions(NamedTuple):
    """`is_for_lint` means that every call and kernel will be checked, and that no two trees will be compared."""

    defines: Mapping[str, str]
    wrappers: Sequence[Mapping[str, Any]]
    is_for_lint: bool = False


class Job:
    """The `paths` of one tree that are in one language, which is given by its suffixes. `version` is the tree's."""

    def __init__(
        self,
        language: tuple[str, ...],
        tree: RecordedTree,
        paths: Sequence[str],
        extensions: Sequence[ConfiguredExtension],
        version: object,
    ) -> None:
        self.language = language
        self.tree = tree
        self.paths = paths
        self.extensions = extensions
        self.version = version

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The content of each path, as UTF-8."""
        return Utf8Tree(self.tree).read_all(self.paths)

    @cached_property
    def readable_files(self) -> dict[str, bytes]:
        return {path: data for path, data in self.files.items() if len(data) <= MAX_SOURCE_BYTES}

    def dump(self, found: ScanResult) -> bytes | None:
        return dump_scan(found, self.tree.lookups(apart_from=self.paths))


class Readers:
    """The readers of one run, which share their work among trees. Each is imported only if the cache cannot answer."""

    def __init__(self, options: ScanOptions, store: Store | None) -> None:
        self._options = options
        self._store = store
        self._parsed_cpp: dict[tuple[str, str], CppFile] = {}
        self._notes = Notes(store, (options, os.getcwd()))
        self._keys: dict[Job, str] = {}
        self._finders: dict[Job, CallFinder] = {}

    def cache_key(self, job: Job) -> str | None:
        """All that the result depends on, apart from the other files that the reader looks up. The entry lists those.

        YAML is not stored, since its result also depends on the version of PyYAML, and few projects have much of it.
        """
        if self._store is None or job.language is YAML or not job.paths:
            return None
        if job not in self._keys:
            contents = list(map(job.tree.content_id, job.paths)) if job.version is None else job.version
            files = job.paths, contents, sorted(job.tree.paths)
            self._keys[job] = self._store.key(job.language, files, self._options, job.extensions, os.getcwd())
        return self._keys[job]

    def read(self, job: Job) -> ScanResult:
        return self._completed(self.read_declarations(job), job)

    def load(self, job: Job, content: bytes | None) -> ScanResult | None:
        """The result in `content`, which is from `Job.dump`. None if it is not valid for this tree."""
        # Few files are loaded from here, which is quicker than loading the notes.
        project = CppProject(NotedFiles(job.tree, Notes()), self._options.defines, self._parsed_cpp)
        found = load_scan(content, job.tree, project.file)
        return found and self._completed(found, job)

    def read_declarations(self, job: Job) -> ScanResult:
        if not job.paths:
            return ScanResult()
        if job.language is CPP:
            return self._read_cpp(job)
        found = _unreadable_files(job.files)
        if job.language is PYTHON:
            found.add(self._python.read(Utf8Tree(job.tree), job.readable_files))
        else:
            found.add(read_operator_yaml(job.readable_files))
        return found

    def _read_cpp(self, job: Job) -> ScanResult:
        files = NotedFiles(job.tree, self._notes)
        unreadable = files.tree.read_all(files.which(job.paths, "is unreadable", _is_unreadable))
        found = _unreadable_files(unreadable)
        paths = [path for path in job.paths if len(unreadable.get(path, b"")) <= MAX_SOURCE_BYTES]
        found.add(self._cpp.read(files, paths, job.extensions))
        return found

    def save_notes(self) -> None:
        self._notes.save()

    def call_finder(self, job: Job) -> CallFinder:
        if job not in self._finders:
            self._finders[job] = StoredCallFinder(partial(self._real_finder, job), self._store, self.cache_key(job))
        return self._finders[job]

    def _real_finder(self, job: Job) -> CallFinder:
        from schemachk.sources.python.call_finder import PythonCallFinder

        return PythonCallFinder(job.readable_files, self._calls)

    def _completed(self, found: ScanResult, job: Job) -> ScanResult:
        """Adds what has cache entries of its own."""
        if job.language is PYTHON:
            found.python.call_finders.append(self.call_finder(job))
        elif job.language is CPP and self._options.is_for_lint:
            from schemachk.sources.cpp.all_signatures import SignatureReader

            SignatureReader(self._store).fill_in(found.kernels)
        return found

    @cached_property
    def _calls(self) -> CallReader:
        from schemachk.sources.python.call_reader import CallReader

        return CallReader(self._store)

    @cached_property
    def _cpp(self) -> CppReader:
        from schemachk.sources.cpp.reader import CppReader

        return CppReader(
            self._options.defines, self._parsed_cpp, self._store, is_compared=not self._options.is_for_lint
        )

    @cached_property
    def _python(self) -> PythonReader:
        from schemachk.sources.python.reader import PythonReader

        return PythonReader(self._options.wrappers, is_compared=not self._options.is_for_lint)


def _is_unreadable(data: bytes) -> bool:
    is_plain = len(data) <= MAX_SOURCE_BYTES and data.isascii() and b"\0" not in data
    return not is_plain and bool(_unreadable_files({"": data}).gaps)


def _unreadable_files(files: Mapping[str, bytes]) -> ScanResult:
    found = ScanResult()
    for path, data in files.items():
        if len(data) > MAX_SOURCE_BYTES:
            found.unreadable(Location(path), TOO_BIG, data.decode(errors="replace"), file_fingerprint(data))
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
    return found
