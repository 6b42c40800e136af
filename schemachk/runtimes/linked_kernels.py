"""Finds the kernels and backends of a compiled ExecuTorch runtime: a shared library, or an AAR or APK that has some.

Each kernel is registered under its full name, which stays in the library as a C string even after stripping. The linker
drops the string together with the kernel. Nothing is loaded or run.
"""

from __future__ import annotations

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, NamedTuple

from schemachk.errors import InputError
from schemachk.files import errors_naming
from schemachk.location import Location
from schemachk.runtimes.selections import MAX_NAMES, Selection

MAX_BYTES = 2 << 30

_CHUNK, _OVERLAP = 1 << 22, 256
_AFTER_NAMESPACE = re.compile(rb"::(\w{1,100}(?:\.\w{1,60})?)\0")
_NAMESPACE = re.compile(rb"[a-z_]\w*\Z")
_BACKEND = re.compile(rb"Backend\0")
_BACKEND_PREFIX = re.compile(rb"(?<![A-Za-z])[A-Z][A-Za-z]+\Z")
# A string can follow other data that happens to end in letters.
_WELL_KNOWN_NAMESPACES = ("aten", "executorch_prim", "dim_order_ops", "quantized_decomposed")
_LIBRARY_IN_PACKAGE = re.compile(r"(?:.*/)?(?:jni|lib)/([^/]+)/[^/]+\.so")


class _Found(NamedTuple):
    operators: set[str]
    backends: set[str]

    @property
    def has_runtime(self) -> bool:
        """Every runtime registers the primitives."""
        return any(name.startswith("executorch_prim::") for name in self.operators)


def kernels_in_library(path: str) -> Selection | None:
    """None for a library that does not contain ExecuTorch's runtime."""
    with errors_naming(path), open(path, "rb") as file:
        found = _search(file, path)
    return _selection(found, path) if found.has_runtime else None


def kernels_in_android_package(path: str) -> Selection:
    """What the package has for every one of its processor types."""
    by_abi: dict[str, _Found] = defaultdict(lambda: _Found(set(), set()))
    try:
        with errors_naming(path), zipfile.ZipFile(path) as archive:
            libraries = [member for member in archive.infolist() if _LIBRARY_IN_PACKAGE.fullmatch(member.filename)]
            if sum(member.file_size for member in libraries) > MAX_BYTES:
                raise InputError(f"is over the limit of {MAX_BYTES >> 30} GB of libraries", Location(path))
            for member in libraries:
                with archive.open(member) as file:
                    found = _search(file, path)
                together = by_abi[member.filename.split("/")[-2]]
                together.operators.update(found.operators)
                together.backends.update(found.backends)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise InputError(f"is not an intact zip file ({error})", Location(path)) from error
    runtimes = [found for found in by_abi.values() if found.has_runtime]
    if not runtimes:
        advice = "for PyTorch Mobile, name the operator list that it was built from"
        raise InputError(f"has no library with ExecuTorch's runtime; {advice}", Location(path))
    operators, backends = (set.intersection(*sets) for sets in zip(*runtimes, strict=True))
    return _selection(_Found(operators, backends), path)


def _selection(found: _Found, path: str) -> Selection:
    backends = dict.fromkeys(sorted(found.backends), True)
    return Selection(path, sorted(found.operators), is_for_executorch=True, backends=backends)


def _search(file: IO[bytes], path: str) -> _Found:
    """Finds nothing in a library that was not built against ExecuTorch. One of torch has the same names in it."""
    found, uses_executorch = _Found(set(), set()), False
    for chunk, start in _chunks(file):
        uses_executorch = uses_executorch or b"executorch" in chunk
        found.operators.update(_operators(chunk, start))
        for end in _BACKEND.finditer(chunk):
            if end.end() > start and (prefix := _BACKEND_PREFIX.search(chunk[max(0, end.start() - 40) : end.start()])):
                found.backends.add(f"{prefix[0].decode()}Backend")
        if len(found.operators) + len(found.backends) > MAX_NAMES:
            raise InputError(f"is over the limit of {MAX_NAMES:,} operators", Location(path))
    return found if uses_executorch else _Found(set(), set())


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each starts with the end of the one before, and comes with the position at which its new bytes start."""
    before = b""
    while data := file.read(_CHUNK):
        yield before + data, len(before)
        before = (before + data[-_OVERLAP:])[-_OVERLAP:]


def _operators(chunk: bytes, start: int) -> Iterator[str]:
    for match in _AFTER_NAMESPACE.finditer(chunk):
        before = chunk[max(0, match.start() - 60) : match.start()]
        if match.end() <= start or not (word := _NAMESPACE.search(before)):
            continue
        namespace, name = word[0].decode(), match[1].decode()
        known = next((each for each in _WELL_KNOWN_NAMESPACES if namespace.endswith(each)), None)
        # After a space it is the end of a message. Without an overload it is C++, such as `vector::reserve`.
        if not before[: word.start()].endswith((b" ", b"::")) and (known or "." in name):
            yield f"{known or namespace}::{name}"
