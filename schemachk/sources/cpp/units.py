"""The declarations that the code of one C++ file can see."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from schemachk.sources.cpp.conditionals import Piece
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.outline import Scope, TopLevelStatement
from schemachk.sources.cpp.torch_types import KNOWN_NAMESPACES, CppType
from schemachk.sources.scan_result import fingerprint_of

MAX_STEPS_PER_FILE = 500_000


class UnitInputs(NamedTuple):
    """What a translation unit is made from. `digest` is a hash of the files at `paths`, of which the first is its own.

    `defines` are the macros that the build sets.
    """

    digest: str
    paths: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]


class TranslationUnit:
    """A file with the project's headers that it includes. They are loaded on first use.

    `parameter_types` and `used_namespaces` keep the results of lookups that are the same in every build.
    """

    def __init__(self, inputs: UnitInputs, load_file: Callable[[str], CppFile]) -> None:
        self.inputs = inputs
        self.parameter_types: dict[object, tuple[int, tuple[str, CppType | None] | None]] = {}
        self.used_namespaces: dict[Scope, list[Scope]] = {}
        self.steps_left = MAX_STEPS_PER_FILE
        self._load_file = load_file
        self._edited: dict[TranslationUnit, set[str] | None] = {}
        self._statements: dict[str, dict[Scope, list[tuple[CppFile, TopLevelStatement]]]] = {}

    @classmethod
    def of(cls, files: Sequence[CppFile], defines: Mapping[str, str]) -> TranslationUnit:
        by_path = {file.path: file for file in files}
        digest = fingerprint_of(*(file.digest for file in files))
        return cls(UnitInputs(digest, tuple(by_path), tuple(defines.items())), by_path.__getitem__)

    def unused_copy(self) -> TranslationUnit:
        return TranslationUnit(self.inputs, self._load_file)

    @cached_property
    def file(self) -> CppFile:
        return self._load_file(self.inputs.paths[0])

    @cached_property
    def _files(self) -> list[CppFile]:
        return list(map(self._load_file, self.inputs.paths))

    def statements(self, scope: Scope, name: str) -> Sequence[tuple[CppFile, TopLevelStatement]]:
        if name not in self._statements:
            by_scope = self._statements[name] = {}
            for file in self._files:
                for statement in file.outline.by_name.get(name, ()):
                    by_scope.setdefault(statement.scope, []).append((file, statement))
        return self._statements[name].get(scope, ())

    @cached_property
    def scopes(self) -> set[Scope]:
        return set(KNOWN_NAMESPACES).union(*(file.outline.scopes for file in self._files))

    @cached_property
    def macros(self) -> dict[str, list[Piece]]:
        macros = {name: [Piece("define", f"{name} {value}", 0, ())] for name, value in self.inputs.defines}
        for file in reversed(self._files):
            macros |= file.macros
        return macros

    def scopes_at(self, line: int) -> set[Scope]:
        """The scope of the main file's statement that has this line. There are several if one line opens a scope."""
        statements = self.file.outline.statements
        first, end = (search(statements, line, key=lambda each: each.line) for search in (bisect_left, bisect_right))
        return {statement.scope for statement in statements[first:end] or statements[first - 1 : first]}

    def edited_functions(self, other: TranslationUnit) -> set[str] | None:
        """The names whose declarations differ in another version of this unit. None if a type could differ too."""
        if other not in self._edited:
            edits = [_edited_functions(*pair) for pair in zip(self._files, other._files, strict=False)]
            is_comparable = len(self._files) == len(other._files) and self.inputs.defines == other.inputs.defines
            names = {name for edit in edits for name in edit or ()}
            self._edited[other] = names if is_comparable and None not in edits else None
        return self._edited[other]


@lru_cache(maxsize=64)
def _edited_functions(one: CppFile, other: CppFile) -> frozenset[str] | None:
    if one is other:
        return frozenset()
    if _macros(one) != _macros(other) or one.outline.scopes != other.outline.scopes:
        return None
    edited = set()
    for name in one.outline.by_name.keys() | other.outline.by_name.keys():
        ours, theirs = (file.outline.by_name.get(name, []) for file in (one, other))
        if list(map(_declaration, ours)) != list(map(_declaration, theirs)):
            if any(word in each.head for each in (*ours, *theirs) for word in ("using", "typedef", "namespace")):
                return None
            edited.add(name)
    return frozenset(edited)


def _macros(file: CppFile) -> list[object]:
    return [(piece.text, piece.branch) for piece in file.pieces if piece.kind == "define"]


def _declaration(statement: TopLevelStatement) -> object:
    return statement.scope, [(part.text, part.branch) for part in statement.parts]
