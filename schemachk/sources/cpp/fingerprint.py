"""Tells, without reading any other file, that an edit cannot change an operator that C++ declares."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.sources.cpp.lexer import LITERAL, chunks

_NAMES_A_LIBRARY = re.compile(rb"LIBRARY|Library|RegisterOperators|[.>]\s*(?:def|impl)\b")
_LOOKS_LIKE_CODE = re.compile(rb"""^[ \t]*(?:#[ \t]*(?:define|include)\b|[\w.>:-]+ ?\(|R?")""", re.MULTILINE)
_MACRO_OR_STRING = re.compile(r"""\b[A-Z][A-Z0-9_]*\b(?:\s*\([^;{]*)?|"[^\n]*""")
_STRUCTURE = re.compile(rf"{LITERAL}|[;{{}}]")
# A type and a name, then parameters. A macro that opens a block has no type.
_FUNCTION_HEAD = re.compile(r"[\w>*&][\s*&]{1,80}[\w:]{1,200}\s?\([^()]*\)\s*(?:const\s*)?\Z")
_LONGEST_HEAD = 4000


def may_be_included(data: bytes) -> bool:
    """For a file whose name does not say that it is C++, such as a table of operators in `ops.txt`."""
    return _LOOKS_LIKE_CODE.search(data) is not None


def is_inert_edit(old: bytes, new: bytes) -> bool:
    """It names no library, and the edit is to comments, or to code in functions that is no macro call or string."""
    if _NAMES_A_LIBRARY.search(old) or _NAMES_A_LIBRARY.search(new) or not (old.isascii() and new.isascii()):
        return False
    return list(_fingerprint(old.decode())) == list(_fingerprint(new.decode()))


def _fingerprint(source: str) -> Iterator[object]:
    """Outside a function any word can be a macro that registers, whatever its case, so all of them count there."""
    depth = 0  # within a function
    for kind, text, _ in chunks(source):
        if kind is not None:
            yield kind, text
            continue
        yield from _MACRO_OR_STRING.findall(text)
        start = 0
        for mark in _STRUCTURE.finditer(text):
            if mark[0] not in ";{}":
                continue
            statement, start = text[start : mark.end()], mark.end()
            if depth:
                depth += (mark[0] == "{") - (mark[0] == "}")
            else:
                depth = int(mark[0] == "{" and _FUNCTION_HEAD.search(statement[-_LONGEST_HEAD:-1]) is not None)
                yield from statement.split()
        if not depth:
            yield from text[start:].split()
