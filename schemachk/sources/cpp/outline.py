"""Finds the functions, variables and type aliases that a C++ file declares outside any function."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from schemachk.sources.cpp.lexer import LITERAL

_BRACKET_OR_END = re.compile(rf"{LITERAL}|[;{{}}()]")
_OPENS_A_SCOPE = re.compile(r'\b(?:namespace|struct|class|extern\s*"C")[^()=]*\Z')
_DECLARED_NAME = re.compile(r"\b(\w+)\s*(?:[(\[]|\Z)")
_LONGEST_SCOPE_HEAD = 400


class TopLevelStatement(NamedTuple):
    """One top-level statement. `body` is the part in braces, if it has one."""

    head: str
    body: str


def outline(code: str) -> dict[str, list[TopLevelStatement]]:
    """The top-level statements of `code`, by the names that they declare. Members of classes count as top-level."""
    found: dict[str, list[TopLevelStatement]] = {}
    for definition in _statements(code):
        without_parameters = re.sub(r"\((?:[^()]|\([^()]*\))*\)", "()", definition.head)
        for name in _DECLARED_NAME.findall(without_parameters.partition("=")[0]):
            found.setdefault(name, []).append(definition)
    return found


def _statements(code: str) -> Iterator[TopLevelStatement]:
    start = body_start = braces = parentheses = 0
    for match in _BRACKET_OR_END.finditer(code):
        symbol = match[0]
        if braces:
            if symbol == "{":
                braces += 1
            elif symbol == "}":
                # `#if` branches can leave braces unbalanced. One in the first column ends the function anyway.
                braces = 0 if code[match.start() - 1] == "\n" else braces - 1
            if not braces:
                yield TopLevelStatement(code[start:body_start], code[body_start : match.end()])
                start = match.end()
        elif symbol == "(":
            parentheses += 1
        elif symbol == ")":
            parentheses = max(parentheses - 1, 0)
        elif symbol == ";":
            yield TopLevelStatement(code[start : match.start()], "")
            start, parentheses = match.end(), 0
        elif symbol in ("{", "}") and not parentheses:
            head_end = code[max(start, match.start() - _LONGEST_SCOPE_HEAD) : match.start()]
            if symbol == "}" or _OPENS_A_SCOPE.search(head_end):
                start = match.end()
            else:
                body_start, braces = match.start(), 1
