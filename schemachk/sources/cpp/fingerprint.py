"""Tells, without reading any other file, that an edit to a C++ file cannot change an operator."""

from __future__ import annotations

import re

from schemachk.sources.cpp.lexer import chunks

# A registration is in a file that names a library, or comes from a macro: a word in capitals, or a call at the margin.
_NAMES_A_LIBRARY = re.compile(rb"LIBRARY|Library|RegisterOperators|[.>]\s*(?:def|impl)\b")
_MACRO_USE = re.compile(r"""\b[A-Z][A-Z0-9_]+\b(?:\s*\([^;{]*)?|^\w+\s*\([^;{]*|"[^\n]*""", re.MULTILINE)


def is_inert_edit(old: bytes, new: bytes) -> bool:
    """For a file that is compiled, and not included: it has the same directives, strings and uses of macros."""
    if _NAMES_A_LIBRARY.search(old) or _NAMES_A_LIBRARY.search(new) or not (old.isascii() and new.isascii()):
        return False
    return _fingerprint(old) == _fingerprint(new)


def _fingerprint(data: bytes) -> list[object]:
    parts = ((kind, text) if kind else _MACRO_USE.findall(text) for kind, text, _ in chunks(data.decode()))
    return [part for part in parts if part]
