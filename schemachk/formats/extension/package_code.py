"""What the Python code of a package suggests about how it loads its libraries. The code is searched, never run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

MAX_CODE_BYTES = 32 << 20

_LOADING_CALLS = (b"load_library", b"CDLL", b"LoadLibrary")
_ANY_LIBRARY = rb"\*[\w.]{0,40}\.(so|dylib|dll)\b"
_PYTHON_MODULE = r"\.(cpython-|cp3|abi3\.)|\.pyd\Z"


class PackageCode:
    """`sources` gives the content of each Python file. Few packages need it, so it is called only on first use."""

    def __init__(self, sources: Callable[[], Iterable[bytes]] = tuple) -> None:
        self._sources = sources
        self._answers: dict[bytes, bool] = {}

    @classmethod
    def in_folders(cls, folders: Iterable[str]) -> PackageCode:
        return cls(lambda: (source for folder in folders for source in _python_files(folder)))

    def preloads(self, file_name: str) -> bool:
        """Whether it seems to load this library itself. The linker then finds it by name, wherever it is."""
        stem = os.fsencode(file_name.partition(".")[0] or file_name)
        is_mentioned = self._has(stem.rstrip(b"0123456789") or stem)
        if is_mentioned and re.search(_PYTHON_MODULE, file_name):
            return True
        if self.loads_by_pattern or self._has(b"add_dll_directory"):
            return True
        short_name = stem.removeprefix(b"lib")
        return self._loads_libraries and (is_mentioned or self._has(b'"%s"' % short_name, b"'%s'" % short_name))

    @cached_property
    def loads_by_pattern(self) -> bool:
        """Whether one of its files seems to load every library that matches a pattern such as `_C*.so`."""
        loading = (source for source in self._files if any(call in source for call in _LOADING_CALLS))
        return any(re.search(_ANY_LIBRARY, source) for source in loading)

    def shares_symbols_of(self, file_name: str) -> bool:
        """Whether it seems to load this library so that others find its symbols without being linked to it."""
        return self._sharing_code.preloads(file_name)

    def spells_out(self, name: str) -> bool:
        """Whether it has the whole name, and so does not build it from a version that it chooses when it runs."""
        pattern = re.compile(re.escape(os.fsencode(name)) + rb"\b")
        return any(map(pattern.search, self._files))

    @property
    def _loads_libraries(self) -> bool:
        return self._has(*_LOADING_CALLS)

    @cached_property
    def _sharing_code(self) -> PackageCode:
        return PackageCode(lambda: (source for source in self._files if b"RTLD_GLOBAL" in source))

    def _has(self, *texts: bytes) -> bool:
        for text in texts:
            if text not in self._answers:
                self._answers[text] = any(text in source for source in self._files)
        return any(self._answers[text] for text in texts)

    @cached_property
    def _files(self) -> list[bytes]:
        files, size = [], 0
        for source in self._sources():
            files.append(source)
            size += len(source)
            if size > MAX_CODE_BYTES:
                break
        return files


def _python_files(top: str) -> Iterator[bytes]:
    paths = (
        [top] if os.path.isfile(top) else (os.path.join(at, name) for at, _, names in os.walk(top) for name in names)
    )
    for path in paths:
        if path.endswith(".py") and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                yield file.read(MAX_CODE_BYTES)
