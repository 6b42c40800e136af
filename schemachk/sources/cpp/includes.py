"""Finds the header that an `#include` means."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property

from schemachk.sources.cache.notes import NotedFiles
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.trees import beside


class CppProject:
    """The C++ files of one tree. `parsed` is a cache that several trees share."""

    def __init__(self, files: NotedFiles, defines: Mapping[str, str], parsed: dict[tuple[str, str], CppFile]) -> None:
        self.files = files
        self._defines = defines
        self._parsed = parsed
        self._by_path: dict[str, CppFile] = {}
        self._headers: dict[CppFile, list[CppFile]] = {}
        self._paths: dict[CppFile, str] = {}
        self._included: dict[tuple[str, str], CppFile | None] = {}

    def file(self, path: str) -> CppFile:
        if path not in self._by_path:
            file = CppFile(path, self.files, self._defines)
            self._by_path[path] = self._parsed.setdefault((path, file.digest), file)
        return self._by_path[path]

    def with_headers(self, *files: CppFile) -> list[CppFile]:
        """These files, then the headers of the project that they include, at any depth, nearest first."""
        reached = list(files)
        seen = set(files)
        for file in reached:
            if file not in self._headers:
                self._headers[file] = [header for name in file.includes if (header := self.included(file, name))]
            for header in self._headers[file]:
                if header not in seen:
                    seen.add(header)
                    reached.append(header)
        return reached

    def include_map(self, file: CppFile) -> tuple[str, ...]:
        """For this file and each of its headers, the paths that its `#include` lines lead to."""
        return tuple(map(self._included_paths, self.with_headers(file)))

    def _included_paths(self, file: CppFile) -> str:
        if file not in self._paths:
            headers = (self.included(file, name) for name in file.includes)
            self._paths[file] = "\0".join(header.path if header else "" for header in headers)
        return self._paths[file]

    def included(self, file: CppFile, written: str) -> CppFile | None:
        key = file.path.rpartition("/")[0], written
        if key not in self._included:
            found = filter(self.files.exists, self._candidates(file.path, written))
            self._included[key] = next(map(self.file, found), None)
        return self._included[key]

    def _candidates(self, path: str, written: str) -> Iterator[str]:
        """The paths to try, best first. The build's include path is not known, so nearer files are preferred."""
        name = written[1:-1]
        if written.startswith('"'):
            yield beside(path, name)
        same_name = self._by_name.get(posixpath.basename(name), ())
        matching = [other for other in same_name if f"/{other}".endswith(f"/{name}")]
        yield from sorted(matching, key=lambda other: -len(posixpath.commonprefix([path, other])))
        if written.startswith('"'):
            yield from (beside(path, f"{'../' * up}{sub}{name}") for up in range(4) for sub in ("", "include/"))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in sorted(self.files.tree.paths):
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths
