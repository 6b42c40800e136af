"""Preprocesses the parts of a file that can register operators, once for each build that makes them differ."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property

from schemachk.location import Location
from schemachk.sources.cpp.files import Branch, CppFile, Piece, Project
from schemachk.sources.cpp.lexer import Token, breaks, tokens_with_ends
from schemachk.sources.cpp.macros import TOKEN_LENGTH, Expander, Macro, Unreadable, parse_macro

MAX_BUILDS = 64
MAX_SPLICES = 200
_SEARCHED_PER_TOKEN = 10_000  # bytes that are searched in the time that one token takes

LIBRARY_MACROS = frozenset(
    f"{stable}TORCH_LIBRARY{kind}" for stable in ("", "STABLE_") for kind in ("", "_FRAGMENT", "_IMPL")
)

# What torch's headers define, and the wrappers that projects copy from each other.
BUILT_IN = {
    definition.partition("(")[0]: definition
    for definition in (
        "TORCH_SELECTIVE_SCHEMA(text) text",
        "TORCH_SELECTIVE_NAME(text) text",
        "C10_STRINGIZE_IMPL(x) #x",
        "C10_STRINGIZE(x) C10_STRINGIZE_IMPL(x)",
        "C10_CONCATENATE_IMPL(a, b) a##b",
        "C10_CONCATENATE(a, b) C10_CONCATENATE_IMPL(a, b)",
        *(f"{macro}_EXPAND(...) {macro}(__VA_ARGS__)" for macro in LIBRARY_MACROS),
    )
}
# A project may hold a copy of torch's headers, whose own definitions of these would hide what they mean.
_TORCH_OWN = LIBRARY_MACROS | {"TORCH_SELECTIVE_SCHEMA", "TORCH_SELECTIVE_NAME", "TORCH_FN"}

# Stands for an `#include` inside a region whose file is not in the project.
UNKNOWN_INCLUDE = "#include"


class Regions:
    """A region starts at one of the `openers`, and ends with the statement or the block that starts there."""

    def __init__(self, file: CppFile, project: Project, defines: Mapping[str, str], openers: tuple[str, ...]) -> None:
        self.file = file
        self.project = project
        self.headers = project.reach(file)[1:]
        self.given = BUILT_IN | {name: f"{name} {value}" for name, value in defines.items()}
        self.expander = Expander()
        self.starts = file.starts(openers)
        self._constants: dict[str, str | None] = {}
        self.branches = dict.fromkeys(piece.branch for piece in self.starts)

    def __iter__(self) -> Iterator[list[Token]]:
        """Each pass takes as many of the untried branches as one build can, and may come upon more."""
        tried: set[Branch] = set()
        for _ in range(MAX_BUILDS):
            untried = [branch for branch in self.branches if branch not in tried]
            if not untried:
                return
            self.expander.spend(len(self.file.pieces) // 8 + sum(map(len, untried)) // 8)
            build = _Build(self)
            tried.update([untried[0], *filter(build.takes, untried)])  # the first even if it contradicts itself
            yield from build.regions()
            tried.update(filter(build.took, self.branches))
        raise Unreadable(f"needs more than the limit of {MAX_BUILDS} builds to reach every `#if` branch")

    @cached_property
    def header_macros(self) -> dict[str, list[Piece]]:
        macros: dict[str, list[Piece]] = {}
        for header in reversed(self.headers):
            macros |= header.macros
        return macros

    def constant(self, name: str) -> str | None:
        if name not in self._constants:
            files = self.file, *self.headers
            self.expander.spend(sum(1 + len(file.data) // _SEARCHED_PER_TOKEN for file in files))
            self._constants[name] = next((file.constants[name] for file in files if file.has_constant(name)), None)
        self.expander.spend(len(self._constants[name] or ""))
        return self._constants[name]


class _Build:
    """One pass over a file, in which each condition has one outcome."""

    def __init__(self, regions: Regions) -> None:
        self._owner = regions
        self._outcomes: dict[str, bool] = {}
        self._macros: dict[str, list[Piece]] = {}
        self._is_in_region = False
        self._spliced = 0

    def takes(self, branch: Branch) -> bool:
        """Whether this build can take the branch. From then on it does."""
        if any(self._outcomes.get(test, holds) != holds for test, holds in branch):
            return False
        self._outcomes.update(branch)
        return self.took(branch)

    def took(self, branch: Branch) -> bool:
        return all(self._outcomes.get(test) == holds for test, holds in branch)

    def regions(self) -> Iterator[list[Token]]:
        region: list[Token] = []
        depth = 0
        for token in self._owner.expander.expand(self._source(), self._find):
            region.append(token)
            depth += (token.text == "{") - (token.text == "}")
            self._is_in_region = depth > 0 or token.text not in (";", "}")
            if not self._is_in_region:
                yield region
                region, depth = [], 0
        if depth > 0:
            raise Unreadable("ends inside a block that registers operators")
        yield region

    def _source(self) -> Iterator[Token]:
        pieces = deque((self._owner.file, piece) for piece in self._owner.file.pieces)
        while pieces:
            file, piece = pieces.popleft()
            if piece.kind in ("define", "undef"):
                self._macros.setdefault(piece.name, []).append(piece)
                continue
            if self._is_in_region:
                self._owner.expander.spend(1 + len(piece.branch) // 4)
                self._will_try_both_ways(piece.branch)
            if not (self._is_in_region or piece in self._owner.starts) or not self.takes(piece.branch):
                continue
            if piece.kind is None:
                yield from self._code(file, piece)
            elif (header := self._owner.project.included(file, piece.text)) is None:
                yield Token(UNKNOWN_INCLUDE, Location(file.path, piece.line))
            else:
                self._spliced += 1
                if self._spliced > MAX_SPLICES:
                    raise Unreadable(f"includes more than the limit of {MAX_SPLICES} files inside its library blocks")
                self._owner.expander.spend(len(header.pieces))
                pieces.extendleft((header, inner.within(piece.branch)) for inner in reversed(header.pieces))

    def _will_try_both_ways(self, branch: Branch) -> None:
        if branch:
            test, holds = branch[-1]
            self._owner.branches.update(dict.fromkeys([branch, (*branch[:-1], (test, not holds))]))

    def _code(self, file: CppFile, piece: Piece) -> Iterator[Token]:
        """The tokens of a piece, less those between regions."""
        starts = iter(self._owner.starts.get(piece, ()))
        position = counted = 0
        line = piece.line
        spend = self._owner.expander.spend
        while True:
            if not self._is_in_region:
                start = next((start for start in starts if start >= position), None)
                if start is None:
                    return
                position, self._is_in_region = start, True
            line, counted = line + breaks(piece.text[counted:position]), position
            words = tokens_with_ends(piece.text, Location(file.path, line), frozenset(piece.branch), position)
            for token, end in words:
                spend(1 + (end - position) // TOKEN_LENGTH)
                yield token
                position = end
                if not self._is_in_region:
                    break
            else:
                return

    def _find(self, name: str) -> Macro | None:
        owner = self._owner
        choices = None if name in _TORCH_OWN else self._macros.get(name) or owner.header_macros.get(name)
        if not choices:
            return parse_macro(owner.given[name]) if name in owner.given else None
        chosen = choices[-1]
        if len(choices) > 1:
            for choice in choices:
                owner.expander.spend(1 + len(choice.branch) // 4)
                self._will_try_both_ways(choice.branch)
            chosen = next((choice for choice in reversed(choices) if self.takes(choice.branch)), chosen)
        return parse_macro(chosen.text, frozenset(chosen.branch)) if chosen.kind == "define" else None
