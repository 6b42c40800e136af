"""Finds what a line of a Jinja template depends on. The template is never rendered."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# Jinja's delimiters. Those outside a string literal have a space in them once they have been split into C++ tokens.
EXPRESSION = re.compile(r"\{ ?[{%][^{}]*(?:[}%] ?\}|\}|$)")

_CONTROL_TAG = re.compile(r"\{%[-+]?\s*(?:if|for|set|macro|include|import|from|block|extends)\b")
_COMMENT = re.compile(r"\{#(?:(?!\{#).)*?#\}", re.DOTALL)
_TAG = re.compile(r"\{%[-+]?\s*(\w+)((?:(?!\{%).)*?)[-+]?%\}", re.DOTALL)
_BLOCKS = ("if", "for", "macro", "call", "filter", "with", "block")
_LOADS_A_FILE = ("import", "from", "include", "extends")
_MAX_DEPTH = 64


def is_template(text: str) -> bool:
    return "{%" in text and _CONTROL_TAG.search(text) is not None


def without_jinja_comments(text: str) -> str:
    """Keeps the line numbers."""
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


class Tag(NamedTuple):
    """One `{% keyword rest %}`. `enclosing` has the text of the control tags that decide whether it takes effect."""

    keyword: str
    rest: str
    line: int
    enclosing: tuple[str, ...]


class Template:
    """The control flow and the variables of one template."""

    def __init__(self, text: str) -> None:
        self._open_tags: list[tuple[int, tuple[str, ...]]] = []  # from each line on, the control tags that are open
        self._definitions: dict[str, list[Tag]] = {}
        self._loads: list[Tag] = []
        self._read(without_jinja_comments(text))

    def _read(self, text: str) -> None:
        blocks: list[tuple[Tag, int]] = []  # the open blocks, each with the offset of its body
        line, counted = 1, 0
        enclosing: tuple[str, ...] = ()
        for match in _TAG.finditer(text):
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            tag = Tag(match[1], match[2], line, enclosing)
            is_block_set = tag.keyword == "set" and "=" not in tag.rest
            if tag.keyword in _BLOCKS or is_block_set:
                blocks.append((tag, match.end()))
                enclosing = (*enclosing[-_MAX_DEPTH:], f"{tag.keyword} {tag.rest}")
            elif tag.keyword in ("elif", "else"):
                enclosing = (*enclosing[-_MAX_DEPTH:], f"{tag.keyword} {tag.rest}")
            elif tag.keyword.startswith("end") and blocks and tag.keyword == f"end{blocks[-1][0].keyword}":
                opening, start = blocks.pop()
                enclosing = opening.enclosing
                if opening.keyword in ("set", "macro"):
                    body = text[start : match.start()]
                    self._define(opening.rest.partition("(")[0], opening._replace(rest=f"{opening.rest} {body}"))
            elif tag.keyword in ("set", "do"):
                self._define(re.split(r"[=(]", tag.rest)[0], tag)
            elif tag.keyword in _LOADS_A_FILE:
                self._loads.append(tag)
            self._open_tags.append((line, enclosing))

    def _define(self, targets: str, tag: Tag) -> None:
        for name in re.findall(r"\w+", targets):
            self._definitions.setdefault(name, []).append(tag)

    def inputs(self, code: str, line: int) -> list[str]:
        """The control tags around `line`, and the definitions of all variables that they or `code` use."""
        before = next((tags for start, tags in reversed(self._open_tags) if start < line), ())
        found = [*before, *(tag for start, tags in self._open_tags if start == line for tag in tags[len(before) :])]
        pending = [*found, *EXPRESSION.findall(code)]
        seen: set[str] = set()
        while pending:
            for name in re.findall(r"\w+", pending.pop()):
                if name not in seen:
                    seen.add(name)
                    texts = list(self._definitions_before(name, line))
                    found += texts
                    pending += texts
        loads = (tag for tag in self._loads if tag.line < line and not seen.isdisjoint(re.findall(r"\w+", tag.rest)))
        return [*found, *(f"{tag.keyword} {tag.rest}" for tag in loads)]

    def _definitions_before(self, name: str, line: int) -> Iterator[str]:
        for tag in self._definitions.get(name, ()):
            if tag.line <= line:
                yield " ".join([*tag.enclosing, tag.keyword, tag.rest])


def loaded_files(code: str) -> list[str]:
    """The names of the other templates that `code` imports or includes."""
    return re.findall(r"""\b(?:import|from|include|extends)\s+["']([^"']+)["']""", code)
