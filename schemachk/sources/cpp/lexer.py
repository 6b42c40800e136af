"""Splits C++ into directives and code, and code into tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.location import Location

_RAW_BODY = r'"(?P<delimiter>[^\s()\\"]{0,16})\([\s\S]*?(?:\)(?P=delimiter)"|\Z)'
_STRING = r'"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"?'  # an unclosed string ends with its line
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][0-9a-fA-F]{0,8})'"
LITERAL = f"R{_RAW_BODY}|{_STRING}|{_CHARACTER}"

# Every alternative starts with a fixed character, which lets the search skip plain code quickly.
_COMMENT_OR_LITERAL = re.compile(rf"""/(?:/[^\n\\]*(?:\\[\s\S][^\n\\]*)*|\*[^*]*(?:\*(?!/)[^*]*)*(?:\*/)?)|{LITERAL}""")
_LITERAL = re.compile(LITERAL)
_LITERAL_START = re.compile(r"""R(?=")|["']""")
_BACKSLASH_AT_END = re.compile(r"\\[ \t]*\n")
_DIRECTIVE = re.compile(r"\n[ \t\r]*#[ \t\r]*(\w*)([^\n]*)")
_TOKEN = re.compile(rf"""[\n\r\v]|(?:u8)?(?:R{_RAW_BODY}|{_STRING})|\d[\w.']*|{_CHARACTER}|\w+|::|->|\#\#|\.\.\.|\S""")
_PLAIN_TOKEN = re.compile(rf"{_STRING}|\d[\w.']*|{_CHARACTER}|\w+|::|->|\.\.\.|\S")
_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|[\s\S])")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}

# These replace line breaks that must still be counted: a break inside a comment or a raw string, which does not end a
# directive, and a break after a backslash.
_SOFT_BREAK, _SPLICE = "\r", "\v"

# Many of the words that are searched for have one of these in them.
_SHARED_PARTS = ("LIBRARY", "Library", "egisterOperator", "_MODULE", "def(")

# How each bracket changes the nesting depth.
PARENTHESES = {"(": 1, ")": -1}
BRACES = {"{": 1, "}": -1}
BRACKETS = {**PARENTHESES, **BRACES, "[": 1, "]": -1}


class Token(NamedTuple):
    """One C++ token. `hidden` has the macros whose expansion produced it; they must not expand it again."""

    text: str
    location: Location
    conditions: frozenset[Condition] = frozenset()
    follows_space: bool = True
    hidden: frozenset[str] = frozenset()


class Chunk(NamedTuple):
    """A directive, where `text` is the rest of its line, or (if `kind` is None) the code between two directives."""

    kind: str | None
    text: str
    line: int


def chunks(source: str) -> Iterator[Chunk]:
    """Removes comments. A comment that never ends leaves its `/*` behind."""
    lines = source.replace("\r\n", "\n").replace("\r", "\n") if "\r" in source else source
    lines = lines.replace(_SPLICE, " ")
    text = "\n" + _BACKSLASH_AT_END.sub(_SPLICE, _COMMENT_OR_LITERAL.sub(_without_comment, lines))
    position = line = 0
    for directive in _DIRECTIVE.finditer(text):
        start, end = directive.span()
        if start > position:
            code = text[position:start]
            if not code.isspace():
                yield Chunk(None, code, line)
            line += breaks(code)
        yield Chunk(directive[1], directive[2].replace(_SPLICE, "").strip(), line + 1)
        line += breaks(directive[0])
        position = end
    yield Chunk(None, text[position:], line)


def _without_comment(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "/":
        is_open = text[1] == "*" and not text.endswith("*/", 2)
        return "/*" if is_open else " " + _SOFT_BREAK * text.count("\n")
    return text.replace("\n", _SOFT_BREAK) if text[0] == "R" else text


def breaks(text: str) -> int:
    """The number of line breaks in the source that `text` was made from."""
    count = text.count("\n")
    for rare in (_SOFT_BREAK, _SPLICE):
        if rare in text:  # much faster than counting
            count += text.count(rare)
    return count


def tokens(text: str, location: Location, conditions: frozenset[Condition], start: int = 0) -> Iterator[Token]:
    """The tokens of `text` from the offset `start`, which is at `location`."""
    return (token for token, _ in tokens_with_ends(text, location, conditions, start))


def token_texts(text: str) -> list[str]:
    """Much faster than `tokens`, for a declaration: it has no raw string, and its lines need not be counted."""
    return _PLAIN_TOKEN.findall(text)


def tokens_with_ends(
    text: str, location: Location, conditions: frozenset[Condition], start: int
) -> Iterator[tuple[Token, int]]:
    end, new_lines = start, 0
    for match in _TOKEN.finditer(text, start):
        word = match[0]
        if word in "\n\r\v":
            new_lines += 1
            continue
        if new_lines:
            location, new_lines = Location(location.file, (location.line or 0) + new_lines), 0
        follows_space, end = match.start() > end, match.end()
        yield Token(word, location, conditions, follows_space), end
        if word[-1] == '"' and not word.isprintable():
            new_lines = breaks(word)


def find_words(text: str, words: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """The start and end of each occurrence of `words` that is outside string and character literals."""
    spans = sorted(span for part, group in _by_shared_part(words) for span in _occurrences(text, part, group))
    searched = 0  # no literal is open at this offset
    for start, end in spans:
        if start < searched:
            continue
        # A literal never contains a real line break, so only this line has to be searched.
        position = text.rfind("\n", searched, start) + 1 or searched
        while (opening := _LITERAL_START.search(text, position, start)) is not None:
            literal = _LITERAL.match(text, opening.start())
            position = literal.end() if literal else opening.end()
        if position <= start:
            yield start, end
        searched = max(position, end)


@lru_cache(maxsize=16)
def _by_shared_part(words: tuple[str, ...]) -> list[tuple[str, list[str]]]:
    groups: dict[str, list[str]] = {}
    for word in words:
        groups.setdefault(next((part for part in _SHARED_PARTS if part in word), word), []).append(word)
    return list(groups.items())


def _occurrences(text: str, part: str, words: list[str]) -> Iterator[tuple[int, int]]:
    """Each of the `words` contains `part`, so one search finds them all."""
    found = text.find(part)
    while found >= 0:
        for word in words:
            start = found - word.index(part)
            if start >= 0 and text.startswith(word, start):
                yield start, start + len(word)
        found = text.find(part, found + len(part))


def string_value(word: str) -> str | None:
    """The value of a string literal, or None for any other token."""
    word = word.removeprefix("u8")
    if len(word) < 2 or word[-1] != '"':
        return None
    if word.startswith('R"'):
        return word[word.find("(") + 1 : word.rfind(")")].replace(_SOFT_BREAK, "\n")
    return _ESCAPE.sub(_unescape, word[1:-1].replace(_SPLICE, "")) if word[0] == '"' else None


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)


def split_arguments(words: list[Token], opening: int) -> tuple[list[list[Token]], int]:
    """The arguments of the call whose `(` is at `opening`, and the index after its `)`."""
    arguments: list[list[Token]] = [[]]
    depth = 0
    for index in range(opening + 1, len(words)):
        text = words[index].text
        if text == ")" and depth <= 0:
            return arguments, index + 1
        depth += BRACKETS.get(text, 0)
        if text == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append(words[index])
    return arguments, len(words)
