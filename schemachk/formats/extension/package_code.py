"""What the Python code of a package suggests about how it loads its libraries. The code is searched, never run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

MAX_CODE_BYTES = 32 << 20

_LOADING_CALL = rb"load_library|CDLL|LoadLibrary|add_dll_directory"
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
        is_mentioned = self._has(re.escape(_stem(file_name).rstrip(b"0123456789")))
        if re.search(_PYTHON_MODULE, file_name) and is_mentioned:
            return True
        is_named = is_mentioned or self._has(b"[\"']%s[\"']" % re.escape(_stem(file_name).removeprefix(b"lib")))
        return (is_named and self._has(_LOADING_CALL)) or self.loads_by_pattern or self._has(b"add_dll_directory")

    @property
    def loads_by_pattern(self) -> bool:
        """Whether it seems to load every library that matches a pattern such as `_C*.so`."""
        return self._has(_LOADING_CALL) and self._has(_ANY_LIBRARY)

    def shares_symbols_of(self, file_name: str) -> bool:
        """Whether it seems to load this library so that others find its symbols without being linked to it."""
        return self._has(b"RTLD_GLOBAL") and self.preloads(file_name)

    def spells_out(self, name: str) -> bool:
        """Whether it has the whole name, and so does not build it from a version that it chooses when it runs."""
        return self._has(re.escape(os.fsencode(name)) + rb"\b")

    def _has(self, pattern: bytes) -> bool:
        if pattern not in self._answers:
            self._answers[pattern] = re.search(pattern, self._text) is not None
        return self._answers[pattern]

    @cached_property
    def _text(self) -> bytearray:
        text = bytearray()
        for source in self._sources():
            text += source + b"\n"
            if len(text) > MAX_CODE_BYTES:
                break
        return text


def _stem(file_name: str) -> bytes:
    return os.fsencode(file_name.partition(".")[0] or file_name)


def _python_files(top: str) -> Iterator[bytes]:
    paths = (
        [top] if os.path.isfile(top) else (os.path.join(at, name) for at, _, names in os.walk(top) for name in names)
    )
    for path in paths:
        if path.endswith(".py") and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                yield file.read(MAX_CODE_BYTES)
