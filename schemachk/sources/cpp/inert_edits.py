"""Recognises C++ edits that cannot change any operator, without reading any other file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.sources.cpp.lexer import BRACES, LITERAL, chunks
from schemachk.sources.encodings import as_utf8

# A library, a registration, a Jinja tag, or the zero bytes of UTF-16.
_NEEDS_A_SCAN = re.compile(rb"LIBRARY|Library|egisterOperator|\{%|\0|[.>]\s*(?:def|impl|op)\b")
_LOOKS_LIKE_CODE = re.compile(rb"""^[ \t]*(?:#[ \t]*(?:define|include)\b|[\w.>:-]+ ?\(|R?")""", re.MULTILINE)
_MACRO_OR_STRING = re.compile(r"""\b[A-Z][A-Z0-9_]*\b(?:\s*\([^;{]*)?|"[^\n]*""")
_STRUCTURE = re.compile(rf"{LITERAL}|[;{{}}]")
# A type and a name, then parameters. A macro that opens a block has no type.
_FUNCTION_HEAD = re.compile(r"[\w>*&][\s*&]{1,80}[\w:]{1,200}\s?\([^()]*\)\s*(?:const\s*)?\Z")
_LONGEST_HEAD = 4000


def may_be_included(data: bytes) -> bool:
    """Whether a file with no C++ suffix, such as a table of operators in `ops.txt`, looks like something to include."""
    return _LOOKS_LIKE_CODE.search(as_utf8(data).replace(b"\0", b"")) is not None


def is_inert_edit(old: bytes, new: bytes) -> bool:
    """True if the file mentions no library, and only comments or function bodies changed, but no macro or string."""
    if _NEEDS_A_SCAN.search(old) or _NEEDS_A_SCAN.search(new) or not (old.isascii() and new.isascii()):
        return False
    return list(_relevant_parts(old.decode())) == list(_relevant_parts(new.decode()))


def _relevant_parts(source: str) -> Iterator[object]:
    """Outside a function, every word counts, because even a lower-case word can be a macro that registers."""
    depth = 0  # within a function
    for kind, text, _ in chunks(source):
        if kind is not None:
            yield kind, text
            continue
        yield from _MACRO_OR_STRING.findall(text)
        start = 0
        for symbol in _STRUCTURE.finditer(text):
            if symbol[0] not in ";{}":
                continue
            statement, start = text[start : symbol.end()], symbol.end()
            if depth:
                depth += BRACES.get(symbol[0], 0)
            else:
                depth = int(symbol[0] == "{" and _FUNCTION_HEAD.search(statement[-_LONGEST_HEAD:-1]) is not None)
                yield from statement.split()
        if not depth:
            yield from text[start:].split()
