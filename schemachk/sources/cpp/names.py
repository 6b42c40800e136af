"""Looks up a C++ name in a file and its headers, as the compiler does in one build."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.location import Location
from schemachk.sources.cpp.conditionals import Branch
from schemachk.sources.cpp.declarators import (
    Function,
    OtherName,
    Path,
    TypeAlias,
    Unresolved,
    parse_declaration,
    whole_path,
    without_decorations,
)
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.lexer import breaks, token_texts, tokens
from schemachk.sources.cpp.macros import Expander, Macro, UnreadableFile, parse_macro
from schemachk.sources.cpp.outline import USING_NAMESPACE, Scope, TopLevelStatement
from schemachk.sources.cpp.torch_types import known_type
from schemachk.sources.cpp.units import TranslationUnit

MAX_STEPS = 20_000  # for all builds of one kernel; this also ends a loop of aliases
_MAX_ALIAS_DEPTH = 32


class Position(NamedTuple):
    """Where a name is written. `used` are the namespaces that the function around it names in `using namespace`."""

    file: CppFile
    line: int
    scope: Scope
    used: tuple[Scope, ...] = ()


class Declared(NamedTuple):
    """A function or a type alias of the project."""

    what: Function | TypeAlias
    position: Position
    has_body: bool


class Namespace(NamedTuple):
    """A namespace or a class."""

    scope: Scope


# A string is the name of a type of torch or of the standard library.
Meaning = Declared | Namespace | str


class Build:
    """Answers questions about one build. It takes each `#if` branch that it meets, unless `conditions` forbid that.

    `other_builds` collects the conditions of the builds that decide one of those tests the other way.
    `choices` grows whenever an answer depends on the build, or on a declaration that only later lines can see.
    """

    def __init__(self, unit: TranslationUnit, conditions: frozenset[Condition], steps: int) -> None:
        self.conditions = conditions
        self.other_builds: list[frozenset[Condition]] = []
        self.steps_left = steps
        self.choices = 0
        self._unit = unit
        self._used: dict[Scope, list[Scope]] = {}

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            self.choices += 1
            raise Unresolved

    def find(self, path: Path, position: Position, depth: int = 0) -> list[Meaning]:
        """Everything that the name can mean. There are several for an overloaded or a redeclared function."""
        if depth > _MAX_ALIAS_DEPTH:
            raise Unresolved
        found: list[Meaning] = self._unqualified(path[0], position, depth) if path[0] else [Namespace(())]
        for name in path[1:]:
            outer = next((meaning.scope for meaning in found if isinstance(meaning, Namespace)), None)
            if outer is None:
                raise Unresolved
            found = self._members([outer], name, position, depth)
            found = found or self._members(self._used_by(outer), name, position, depth)
        return found

    def namespaces(self, path: Path, position: Position) -> list[Scope]:
        """Empty for a namespace of another project."""
        try:
            return [meaning.scope for meaning in self.find(path, position) if isinstance(meaning, Namespace)]
        except Unresolved:
            return []

    def _unqualified(self, name: str, position: Position, depth: int) -> list[Meaning]:
        """The members of a used namespace count as members of the nearest scope that encloses it and its user."""
        used = [(position.scope, namespace) for namespace in position.used]
        for length in range(len(position.scope), -1, -1):
            scope = position.scope[:length]
            if found := self._members([scope], name, position, depth):
                return found
            used += ((scope, namespace) for namespace in self._used_by(scope))
            here = [namespace for user, namespace in used if _shared_length(user, namespace) == length]
            if found := self._members(here, name, position, depth):
                return found
        return []

    def _used_by(self, scope: Scope) -> list[Scope]:
        """The namespaces that `using namespace` makes visible in `scope`, directly or not."""
        if scope in self._unit.used_namespaces:
            return self._unit.used_namespaces[scope]
        if scope in self._used:
            self.choices += 1
            return self._used[scope]
        choices = self.choices
        used = self._used[scope] = []
        for file, statement in self._unit.statements(scope, USING_NAMESPACE):
            words = self._words(statement)
            if "namespace" in words:
                path = whole_path(words[words.index("namespace") + 1 :])
                for namespace in self.namespaces(path, Position(file, statement.line, scope)):
                    used += [each for each in (namespace, *self._used_by(namespace)) if each not in used]
        if self.choices == choices:
            self._unit.used_namespaces[scope] = used
        return used

    def _members(self, scopes: Sequence[Scope], name: str, position: Position, depth: int) -> list[Meaning]:
        found: list[Meaning] = []
        self.spend(len(scopes))
        for scope in scopes:
            if known := known_type(scope, name):
                found.append(known)
            elif (*scope, name) in self._unit.scopes:
                found.append(Namespace((*scope, name)))
            else:
                found += self._declared(scope, name, position, depth)
        return found

    def _declared(self, scope: Scope, name: str, use: Position, depth: int) -> Iterator[Meaning]:
        for file, statement in self._unit.statements(scope, name):
            comes_later = statement.line > use.line if file is use.file else file is self._unit.file
            if comes_later:
                self.choices += 1
                continue
            what = parse_declaration(self._words(statement), name)
            if isinstance(what, OtherName):
                before = Position(file, statement.line, scope)
                # Nothing is known about a name from another project, but it still hides those of outer scopes.
                yield from self.find(what.path, before, depth + 1) or [Namespace((*scope, name))]
            elif what is not None:
                yield Declared(what, Position(file, _line_of(name, statement), scope), bool(statement.body))

    def _words(self, statement: TopLevelStatement) -> list[str]:
        """The statement's head in this build, with its macros expanded."""
        text = " ".join(part.text for part in statement.parts if self._takes(part.branch))
        words = token_texts(text)
        self.spend(1 + len(words) // 32)
        if not self._unit.macros.keys().isdisjoint(words):
            try:
                expanded = Expander(self.steps_left).expand(tokens(text, Location(""), frozenset()), self._macro)
                words = [token.text for token in expanded]
            except UnreadableFile:
                self.spend(MAX_STEPS + 1)
            self.spend(len(words) // 8)
            if ";" in words:  # a macro before the statement made statements of its own
                words = words[len(words) - words[::-1].index(";") :]
        return without_decorations(words)

    def _macro(self, name: str) -> Macro | None:
        definitions = self._unit.macros.get(name, ())
        self.spend(len(definitions))
        macros = [parse_macro(piece.text) for piece in definitions]
        # An export macro differs by platform, but none of its definitions matters.
        if macros and not any(without_decorations([token.text for token in macro.body]) for macro in macros):
            return macros[0]
        taken = {piece.text for piece in definitions if self._takes(piece.branch)}
        if len(taken) > 1:
            raise Unresolved
        return parse_macro(taken.pop()) if taken else None

    def _takes(self, branch: Branch) -> bool:
        self.choices += len(branch)
        if any((test, not holds) in self.conditions for test, holds in branch):
            return False
        for test, holds in branch:
            if (test, holds) not in self.conditions:
                self.other_builds.append(self.conditions | {(test, not holds)})
                self.conditions |= {(test, holds)}
        return True


def _shared_length(one: Scope, other: Scope) -> int:
    return max(length for length in range(len(one) + 1) if one[:length] == other[:length])


def _line_of(name: str, statement: TopLevelStatement) -> int:
    for part in statement.parts:
        if (offset := part.text.find(name)) >= 0:
            return part.line + breaks(part.text[:offset])
    return statement.line
