"""Preprocesses the parts of a file that can register operators, once for each build that makes them differ."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property

from schemachk.location import Location
from schemachk.sources.cpp.conditionals import Branch, Piece
from schemachk.sources.cpp.files import CppFile
from schemachk.sources.cpp.includes import CppProject
from schemachk.sources.cpp.lexer import BRACES, PARENTHESES, Token, breaks, tokens_with_ends
from schemachk.sources.cpp.macros import TOKEN_LENGTH, Expander, Macro, UnreadableFile, parse_macro

MAX_BUILDS = 64
MAX_INCLUDES_IN_BLOCKS = 200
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

# An `#include` inside a region, of a file that is not in the project, becomes one token that starts like this.
UNKNOWN_INCLUDE = "#include"


class Regions:
    """The regions of one file. A region is a statement or a block that contains one of the `openers`."""

    def __init__(
        self, file: CppFile, project: CppProject, defines: Mapping[str, str], openers: tuple[str, ...]
    ) -> None:
        self.file = file
        self.project = project
        self.headers = project.with_headers(file)[1:]
        self.predefined = BUILT_IN | {name: f"{name} {value}" for name, value in defines.items()}
        self.expander = Expander()
        self.starts = file.starts(openers)
        self._constants: dict[str, str | None] = {}
        self.branches = dict.fromkeys(piece.branch for piece in self.starts)

    def __iter__(self) -> Iterator[list[Token]]:
        """Each build takes as many untried `#if` branches as it can, and may discover more of them."""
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
        raise UnreadableFile(f"needs more than the limit of {MAX_BUILDS} builds to reach every `#if` branch")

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
    """One pass over a file, in which each `#if` condition is either true or false throughout."""

    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._outcomes: dict[str, bool] = {}
        self._macros: dict[str, list[Piece]] = {}
        self._is_in_region = False
        self._included_count = 0

    def takes(self, branch: Branch) -> bool:
        """Makes the branch's conditions true in this build, unless that contradicts an earlier choice."""
        if any(self._outcomes.get(test, holds) != holds for test, holds in branch):
            return False
        self._outcomes.update(branch)
        return self.took(branch)

    def took(self, branch: Branch) -> bool:
        return all(self._outcomes.get(test) == holds for test, holds in branch)

    def regions(self) -> Iterator[list[Token]]:
        region: list[Token] = []
        braces = parentheses = 0
        for token in self._regions.expander.expand(self._source(), self._find):
            region.append(token)
            if braces > 0 and token.text not in BRACES:
                continue
            braces += BRACES.get(token.text, 0)
            if braces == 0:
                parentheses += PARENTHESES.get(token.text, 0)
            # A brace inside an argument list, such as that of a lambda, does not end the statement.
            is_end = token.text == ";" or (token.text == "}" and (parentheses <= 0 or braces < 0))
            self._is_in_region = braces > 0 or not is_end
            if not self._is_in_region:
                yield region
                region, braces, parentheses = [], 0, 0
        if braces > 0:
            raise UnreadableFile("ends inside a block that registers operators")
        yield region

    def _source(self) -> Iterator[Token]:
        pieces = deque((self._regions.file, piece) for piece in self._regions.file.pieces)
        while pieces:
            file, piece = pieces.popleft()
            if piece.kind in ("define", "undef"):
                self._macros.setdefault(piece.name, []).append(piece)
                continue
            if self._is_in_region:
                self._regions.expander.spend(1 + len(piece.branch) // 4)
                self._will_try_both_ways(piece.branch)
            if not (self._is_in_region or piece in self._regions.starts) or not self.takes(piece.branch):
                continue
            if piece.kind is None:
                yield from self._code(file, piece)
            elif (header := self._regions.project.included(file, piece.text)) is None:
                yield Token(f"{UNKNOWN_INCLUDE} {piece.text}", Location(file.path, piece.line))
            else:
                self._included_count += 1
                if self._included_count > MAX_INCLUDES_IN_BLOCKS:
                    raise UnreadableFile(
                        f"includes more than the limit of {MAX_INCLUDES_IN_BLOCKS} files inside its library blocks"
                    )
                self._regions.expander.spend(len(header.pieces))
                pieces.extendleft((header, inner.within(piece.branch)) for inner in reversed(header.pieces))

    def _will_try_both_ways(self, branch: Branch) -> None:
        if branch:
            test, holds = branch[-1]
            self._regions.branches.update(dict.fromkeys([branch, (*branch[:-1], (test, not holds))]))

    def _code(self, file: CppFile, piece: Piece) -> Iterator[Token]:
        """The tokens of a piece, without those between regions."""
        starts = iter(self._regions.starts.get(piece, ()))
        position = counted = 0
        line = piece.line
        spend = self._regions.expander.spend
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
        regions = self._regions
        choices = self._macros.get(name) or regions.header_macros.get(name)
        if not choices or name in _TORCH_OWN:
            return parse_macro(regions.predefined[name]) if name in regions.predefined else None
        chosen = choices[-1]
        if len(choices) > 1:
            for choice in choices:
                regions.expander.spend(1 + len(choice.branch) // 4)
                self._will_try_both_ways(choice.branch)
            chosen = next((choice for choice in reversed(choices) if self.takes(choice.branch)), chosen)
        return parse_macro(chosen.text, frozenset(chosen.branch)) if chosen.kind == "define" else None
