"""Finds schemas and the names of operators among the string literals of a library."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from schemachk.containers import require_within
from schemachk.containers.shared_library import SharedLibrary
from schemachk.formats.extension.requirements import LibraryStrings

MAX_SCHEMA_STRINGS = 200_000
MAX_WORDS = 2_000_000

_LONGEST_STRING = 10_000
_CALL_BY_NAME_SHIMS = {"torch_call_dispatcher", "aoti_torch_call_dispatcher"}

# Searching for fixed text is fast even in megabytes of numbers. So each search first finds `->` or `::`, and then
# tests the whole string around it.
_ARROW = re.compile(rb"\)\s{0,200}->")
_SCHEMA = re.compile(rb"\s*\w+(::\w+)?(\.\w+)?\s*\([\s -~]*")
_SCOPED_NAME = re.compile(rb"::\w{1,200}\0")
# The linker may store a string as the end of a longer one, so `aten::` need not start its string.
_OPERATOR = re.compile(rb"(?:^\w+|aten)::\w+\Z")
_WORD = re.compile(rb"(?<!\w)\w{1,200}\0")
_REGISTRATION = re.compile(
    rb"L(?P<length>[0-9]{1,3})(?P<prefix>(?:STABLE_)?TORCH_LIBRARY_(?P<fragment>FRAGMENT_)?(?:static_)?init_)"
)


def uses_torch(library: SharedLibrary) -> bool:
    return any(map(library.platform.system.symbols.is_in_torch_namespace, library.imports))


def calls_by_name(library: SharedLibrary) -> bool:
    return not _CALL_BY_NAME_SHIMS.isdisjoint(library.imports)


def read_strings(library: SharedLibrary) -> LibraryStrings | None:
    """None if its strings cannot be read."""
    constants = library.constants()
    if constants is None:
        return None
    schemas = {text.decode().strip() for text in _strings_with(_ARROW, constants) if _SCHEMA.fullmatch(text)}
    strings = LibraryStrings(tuple(sorted(schemas)), _only_namespace(library.local_names()) if schemas else None)
    if not calls_by_name(library):
        return strings
    names = {name[0].decode() for text in _strings_with(_SCOPED_NAME, constants) if (name := _OPERATOR.search(text))}
    words = [word[0] for word in islice(_WORD.finditer(constants), MAX_WORDS + 1)]
    if len(words) > MAX_WORDS:
        return None
    return strings._replace(called=tuple(sorted(names)), words=b"".join(sorted(set(words))).decode())


def _strings_with(pattern: re.Pattern[bytes], data: bytes) -> Iterator[bytes]:
    """Each zero-terminated string in which the pattern is found."""
    position = number = 0
    while found := pattern.search(data, position):
        number += 1
        require_within(number, MAX_SCHEMA_STRINGS, "strings that look like schemas or operators")
        start = data.rfind(0, position, found.start()) + 1
        end = data.find(0, found.start())
        if end < 0:
            return
        if end - start <= _LONGEST_STRING:
            yield data[start:end]
        position = end


def _only_namespace(local_names: bytes) -> str | None:
    """The library's namespace, if it has exactly one.

    Nothing ties a schema to its namespace, but `TORCH_LIBRARY(ns, m)` defines a static function whose name ends in it.
    """
    namespaces = set()
    for found in _REGISTRATION.finditer(local_names):
        namespace = local_names[found.end() : found.start("prefix") + int(found["length"])]
        if found["fragment"]:  # a counter follows the namespace
            namespace = namespace.rpartition(b"_")[0]
        namespaces.add(namespace.decode("ascii", "replace"))
    return namespaces.pop() if len(namespaces) == 1 else None
