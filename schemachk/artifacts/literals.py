"""Finds schemas, and the names of operators, among a library's strings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from schemachk.containers import require_within
from schemachk.containers.elf import SharedLibrary
from schemachk.domain.binary import Literals

MAX_SCHEMA_STRINGS = 200_000
MAX_WORDS = 2_000_000

_LONGEST = 10_000
_BY_NAME = {"torch_call_dispatcher", "aoti_torch_call_dispatcher"}

# Each search starts from a literal, which is fast in megabytes of numbers, and then widens to the whole string.
_ARROW = re.compile(rb"\)\s{0,200}->")
_SCHEMA = re.compile(rb"\s*\w+(::\w+)?(\.\w+)?\s*\([\s -~]*")
_SCOPE = re.compile(rb"::\w{1,200}\0")
_OPERATOR = re.compile(rb"(?:^\w+|aten)::\w+\Z")
_WORD = re.compile(rb"(?<!\w)\w{1,200}\0")
_REGISTRATION = re.compile(rb"L([0-9]{1,3})((?:STABLE_)?TORCH_LIBRARY_(FRAGMENT_)?(?:static_)?init_)")


def calls_by_name(library: SharedLibrary) -> bool:
    return not _BY_NAME.isdisjoint(library.imports)


def read_literals(library: SharedLibrary) -> Literals | None:
    """None if its strings cannot be read."""
    constants = library.constants()
    if constants is None:
        return None
    schemas = tuple(sorted({text.decode().strip() for text in _strings(_ARROW, constants) if _SCHEMA.fullmatch(text)}))
    literals = Literals(schemas, _only_namespace(library.local_names()) if schemas else None)
    if not calls_by_name(library):
        return literals
    # The linker stores a string inside another that ends with it.
    names = {name[0].decode() for text in _strings(_SCOPE, constants) if (name := _OPERATOR.search(text))}
    words = [word[0] for word in islice(_WORD.finditer(constants), MAX_WORDS + 1)]
    if len(words) > MAX_WORDS:
        return None
    return literals._replace(called=tuple(sorted(names)), words=b"".join(set(words)).decode())


def _strings(pattern: re.Pattern[bytes], data: bytes) -> Iterator[bytes]:
    position = number = 0
    while found := pattern.search(data, position):
        number += 1
        require_within(number, MAX_SCHEMA_STRINGS, "strings that look like schemas or operators")
        start = data.rfind(0, position, found.start()) + 1
        end = data.find(0, found.start())
        if end < 0:
            return
        if end - start <= _LONGEST:
            yield data[start:end]
        position = end


def _only_namespace(local_names: bytes) -> str | None:
    """Nothing ties a schema to its namespace, but the macros that register them put it in a static's name."""
    namespaces = set()
    for found in _REGISTRATION.finditer(local_names):
        name = local_names[found.end() : found.start(2) + int(found[1])]
        namespaces.add((name.rpartition(b"_")[0] if found[3] else name).decode("ascii", "replace"))
    return namespaces.pop() if len(namespaces) == 1 else None
