"""Collects the code that decides what an unresolved C++ call declares. A gap's fingerprint is the hash of that code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from schemachk.location import Location
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.includes import CppProject
from schemachk.sources.cpp.jinja import EXPRESSION, loaded_files
from schemachk.sources.cpp.lexer import LITERAL, string_value, tokens
from schemachk.sources.cpp.outline import TopLevelStatement
from schemachk.sources.scan_result import file_fingerprint, without_spacing
from schemachk.sources.words import WordSearch, words_in

_MAX_NAMES = 200  # when a call depends on more names than this, its whole file counts as unread
_NAME_OR_LITERAL = re.compile(rf"{LITERAL}|\b(?:std|c10|at|torch) ?:: ?\w+|\. ?\w+|(?P<name>[A-Za-z_]\w*)")
# Every file has these, so looking them up would only cost time.
_COMMON_WORDS = {"auto", "bool", "char", "const", "else", "for", "if", "int", "return", "static", "void"}


class CppUnreadCode:
    """Looks up, in one tree, the definitions of the names that a call uses.

    That is slow in a large project. Unless `is_compared`, no fingerprint is ever used, and the code is left as it is.
    """

    def __init__(self, project: CppProject, paths: Sequence[str], search: WordSearch, is_compared: bool) -> None:
        self._is_compared = is_compared
        self._elsewhere: dict[str, list[TopLevelStatement]] = {}
        self._project = project
        self._paths = paths
        self._search = search
        self._definitions: dict[tuple[CppFile, str], list[TopLevelStatement]] = {}

    def with_definitions(self, code: str, file: CppFile) -> str:
        """`code`, followed by the functions, variables and macros that it uses, directly or not."""
        if not self._is_compared:
            return code
        texts = [code]
        seen: set[str] = set()
        for text in texts:
            for name in _names(text):
                if name in seen:
                    continue
                seen.add(name)
                if len(seen) > _MAX_NAMES:
                    return file_fingerprint(file.data)
                texts += sorted({each.head + each.body for each in self._whole_definitions(name, file)})
        return _normalized(" ".join(texts))

    def with_signatures(self, code: str, file: CppFile) -> str:
        """`code`, followed by the signatures of the functions that it names. torch infers a schema from these."""
        if not self._is_compared:
            return code
        heads = {_normalized(each.head) for name in _names(code) for each in self._declared(name, file)}
        return " ".join([_normalized(code), *sorted(heads)])

    def template_inputs(self, code: str, file: CppFile, line: int) -> str:
        """The Jinja tags and the other templates that `code` depends on. Empty if `file` is not a template."""
        if not file.mentions("{%"):
            return ""
        inputs = file.template.inputs(code, line)
        others = (self._project.included(file, f'"{name}"') for name in loaded_files(" ".join([code, *inputs])))
        return " ".join([*map(without_spacing, inputs), *(file_fingerprint(other.data) for other in others if other)])

    def is_declared(self, name: str, file: CppFile) -> bool:
        return bool(self._declared(name, file))

    def _declared(self, name: str, file: CppFile) -> list[TopLevelStatement]:
        """What `file` and its headers say about `name`."""
        if (file, name) not in self._definitions:
            found: list[TopLevelStatement] = []
            for other in self._project.with_headers(file):
                if self._search.has(other.data, name):
                    found += other.outline.by_name.get(name, ())
                    found += (TopLevelStatement((piece,)) for piece in other.macros.get(name, ()))
            self._definitions[file, name] = found
        return self._definitions[file, name]

    def _whole_definitions(self, name: str, file: CppFile) -> Iterator[TopLevelStatement]:
        """Also looks in the other source files, if the name is declared here but defined elsewhere."""
        declared = self._declared(name, file)
        yield from declared
        if declared and not any(each.body or "=" in each.head.partition("(")[0] for each in declared):
            if name not in self._elsewhere:
                others = (self._project.file(path) for path, data in self._contents.items() if words_in(data, [name]))
                self._elsewhere[name] = [each for other in others for each in other.outline.by_name.get(name, ())]
            yield from self._elsewhere[name]

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        return self._project.files.tree.read_all(self._paths)


def _names(code: str) -> Iterator[str]:
    for match in _NAME_OR_LITERAL.finditer(_without_jinja(code)):
        if match["name"] and match["name"] not in _COMMON_WORDS:
            yield match["name"]


def _without_jinja(code: str) -> str:
    """A C++ list of lists also starts with two braces, but it holds strings."""
    return EXPRESSION.sub(lambda found: found[0] if re.match(r'\{ ?\{\s*"', found[0]) else " ", code)


@lru_cache(maxsize=1024)
def _normalized(code: str) -> str:
    """Ignores white space, and how a string is divided into adjacent literals."""
    parts = []
    for token in tokens(code, Location(""), frozenset()):
        value = string_value(token.text)
        parts.append(f" {token.text} " if value is None else value)
    return without_spacing("".join(parts))
