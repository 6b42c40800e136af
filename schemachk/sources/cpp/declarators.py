"""Parses C++ declarations and types, as far as the signature of a kernel needs. The input is a list of tokens."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from schemachk.sources.cpp.lexer import BRACKETS

Words = Sequence[str]
# A qualified name. It starts with an empty string if it is written with a leading `::`.
Path = tuple[str, ...]

MACRO_LIKE = re.compile(r"[A-Z][A-Z0-9_]{2,}")
_SPECIFIERS = {
    *("static", "inline", "extern", '"C"', '"C++"', "constexpr", "typename", "C10_UNUSED"),
    *("__host__", "__device__", "__forceinline__", "__inline__"),
}
_ATTRIBUTES = ("__attribute__", "__declspec")
_ACCESS = ("public", "private", "protected")
_DECORATION_STARTS = {"[", *_SPECIFIERS, *_ATTRIBUTES, *_ACCESS}
_MAX_TYPE_DEPTH = 16


class Unresolved(Exception):
    """This code does not have a form that is understood, or uses a name whose meaning is not known."""


class WrittenType(NamedTuple):
    """A type as it is written. A number among the template `arguments` is a type with that number as its path."""

    path: Path
    arguments: tuple[WrittenType, ...] = ()
    is_const: bool = False
    reference: str = ""

    def __str__(self) -> str:
        arguments = f"<{', '.join(map(str, self.arguments))}>" if self.arguments else ""
        return f"{'const ' if self.is_const else ''}{'::'.join(self.path)}{arguments}{self.reference}"


class Function(NamedTuple):
    """A function's declaration. `template` has the names of its template parameters."""

    result: Words
    parameters: Words
    template: tuple[str, ...] = ()


class TypeAlias(NamedTuple):
    """A `using NAME = ...` or a `typedef`."""

    type: Words
    template: tuple[str, ...] = ()


class OtherName(NamedTuple):
    """A `using a::b`, a `using namespace a` or a `namespace a = b`."""

    path: Path


def parse_declaration(words: Words, name: str) -> Function | TypeAlias | OtherName | None:
    """None if the statement only mentions `name`. Raises `Unresolved` if it declares something else of that name."""
    template: tuple[str, ...] = ()
    if "template" in words:
        opening = words.index("template") + 1
        if words[opening : opening + 1] != ["<"]:
            return None  # an explicit instantiation
        end = closing(words, opening)
        template = tuple(_before_default(each)[-1] for each in split(words[opening + 1 : end]))
        words = words[end + 1 :]
    if "friend" in words or name not in words:
        return None
    if "using" in words or "namespace" in words:
        if "=" not in words:
            return OtherName(whole_path(words[words.index("using") + 1 :])) if "using" in words else None
        target = words[words.index("=") + 1 :]
        return TypeAlias(target, template) if "using" in words else OtherName(whole_path(target))
    if "typedef" in words and words[-1] == name:
        return TypeAlias(words[words.index("typedef") + 1 : -1])
    position = words.index(name)
    if position == 0 or words[position - 1] in ("::", "->"):
        return None  # a macro, or the definition of what another scope declares
    if words[position + 1 : position + 2] != ["("] or "typedef" in words:
        raise Unresolved
    end = closing(words, position + 1)
    result = words[words.index("->", end) + 1 :] if "->" in words[end:] else _without_leading_macros(words[:position])
    return Function(result, words[position + 2 : end], template)


def parse_parameters(words: Words) -> list[WrittenType]:
    if list(words) == ["void"]:
        return []
    return [_parameter_type(tuple(parameter)) for parameter in split(words)]


@lru_cache(maxsize=4096)
def _parameter_type(words: tuple[str, ...]) -> WrittenType:
    parameter = _before_default(words)
    written, end = _type_at(parameter, 0, 0)
    rest = parameter[end:]
    may_be_macro = len(parameter) == 1 and MACRO_LIKE.fullmatch(parameter[0])
    if may_be_macro or len(rest) > 1 or not all(word.isidentifier() for word in rest):
        raise Unresolved
    return written


def parse_type(words: Words) -> WrittenType:
    written, end = _type_at(words, 0, 0)
    if end != len(words):
        raise Unresolved
    return written


def whole_path(words: Words) -> Path:
    path, end = path_at(words, 0)
    if end != len(words):
        raise Unresolved
    return path


def path_at(words: Words, start: int) -> tuple[Path, int]:
    """The qualified name at `start`, and the index after it."""
    path, index = ([""], start + 1) if _word(words, start) == "::" else ([], start)
    while True:
        word = _word(words, index)
        if not (word.isidentifier() or word.isdigit()):
            raise Unresolved
        path.append(word)
        if _word(words, index + 1) != "::":
            return tuple(path), index + 1
        index += 2


def _type_at(words: Words, index: int, depth: int) -> tuple[WrittenType, int]:
    if depth > _MAX_TYPE_DEPTH:
        raise Unresolved
    is_const = _word(words, index) == "const"
    path, index = path_at(words, index + 1 if is_const else index)
    if path == ("long",) and _word(words, index) == "int":
        index += 1
    elif path in (("long",), ("unsigned",)) and _word(words, index) in ("long", "int", "double", "char"):
        raise Unresolved
    arguments = []
    if _word(words, index) == "<":
        end = closing(words, index)
        for argument in split(words[index + 1 : end]):
            written, used = _type_at(argument, 0, depth + 1)
            arguments.append(written if used == len(argument) else WrittenType((" ".join(argument),)))
        index = end + 1
    if _word(words, index) == "const":
        is_const, index = True, index + 1
    reference = ""
    while _word(words, index) == "&":
        reference, index = f"{reference}&", index + 1
    return WrittenType(path, tuple(arguments), is_const, reference), index


def without_decorations(words: Words) -> list[str]:
    """Drops attributes and specifiers, which do not change a function's type."""
    if _DECORATION_STARTS.isdisjoint(words):
        return list(words)
    kept, index = [], 0
    while index < len(words):
        word = words[index]
        if word == "[" and _word(words, index + 1) == "[":
            index = closing(words, index)
        elif word in _ATTRIBUTES and _word(words, index + 1) == "(":
            index = closing(words, index + 1)
        elif word in _ACCESS and _word(words, index + 1) == ":":
            index += 1
        elif word not in _SPECIFIERS:
            kept.append(word)
        index += 1
    return kept


def _without_leading_macros(words: Words) -> Words:
    """A name in capitals that a type follows is a macro from another project, such as `TORCH_API`."""
    while len(words) > 1 and MACRO_LIKE.fullmatch(words[0]):
        following = closing(words, 1) + 1 if words[1] == "(" else 1
        if not _word(words, following).isidentifier() or words[following:] == ["const", "&"]:
            break
        words = words[following:]
    return words


def closing(words: Words, opening: int) -> int:
    """The index of the bracket that closes the one at `opening`. Within other brackets, `<` can mean "less than"."""
    brackets = angles = 0
    for index in range(opening, len(words)):
        word = words[index]
        brackets += BRACKETS.get(word, 0)
        if not brackets and word in ("<", ">"):
            angles += 1 if word == "<" else -1
        if not brackets and not angles:
            return index
    raise Unresolved


def split(words: Words) -> list[Words]:
    """The items of a list with commas."""
    items, start, index = [], 0, 0
    while index < len(words):
        if words[index] in ("(", "[", "{", "<"):
            index = closing(words, index)
        elif words[index] == ",":
            items.append(words[start:index])
            start = index + 1
        index += 1
    return [*items, words[start:]] if words else []


def _before_default(words: Words) -> Words:
    declared = words[: words.index("=")] if "=" in words else words
    if not declared or "..." in declared:
        raise Unresolved
    return declared


def _word(words: Words, index: int) -> str:
    return words[index] if index < len(words) else ""
