"""Turns each rule of the grammar into a value, and refuses what is valid syntax but that torch does not accept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from schemachk.schema.defaults import WrittenDefault, leading_integer, read_default
from schemachk.schema.mistakes import Word, mistake, type_advice
from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.types import (
    BUILT_IN_NAMES,
    CLASS_PREFIX,
    INTEGER_NAMES,
    Alias,
    GenericType,
    ListType,
    NamedType,
    OptionalType,
    Type,
    parts,
    without_aliases,
)

MAX_TYPE_DEPTH = 32

# torch reads schemas with TorchScript's lexer, so its keywords cannot be names.
RESERVED = frozenset(
    {"False", "None", "True", "NoneType", "Ellipsis", "and", "as", "assert", "break", "class", "continue", "def"}
    | {"del", "elif", "else", "for", "global", "if", "import", "in", "is", "not", "or", "pass", "raise", "return"}
    | {"while", "with"}
)
_SYNONYMS = {"None": "NoneType", "Dimname": "str", "DeviceIndex": "int", "ConstQuantizerPtr": "int"}
_DICT_KEYS = INTEGER_NAMES | {"float", "complex", "bool", "str", "Tensor", "Device", "Any"}
_SHORTHAND = Alias(frozenset(), frozenset(), is_write=True)


class Parameter(NamedTuple):
    """A parsed argument, as positional and as keyword-only, so that it can be cached and used on either side of `*`."""

    positional: Argument
    keyword: Argument
    word: Word


class Returns(NamedTuple):
    """Everything after the arrow."""

    results: tuple[Return, ...]
    is_varret: bool


class _Annotation(NamedTuple):
    """An alias annotation. `is_printed` is for `(!)` and `()`, which torch only prints, inside a list of lists."""

    alias: Alias | None
    word: Word
    is_printed: bool = False


class _Suffix(NamedTuple):
    """`[]`, `[2]` or `?` after a type."""

    word: Word
    size: int | None
    annotation: _Annotation | None


class _Typed(NamedTuple):
    """A type, with its first word and the bracket of its list size, at which errors point."""

    type: Type
    word: Word
    size_word: Word | None = None


def assemble(name: str, parameters: Sequence[Parameter | Word], returns: Returns) -> Schema:
    """Put the parts of a schema together, and check the order of defaults, `*` and `...`."""
    arguments = []
    kwarg_only = has_default = is_vararg = False
    for parameter in parameters:
        if is_vararg:
            raise mistake(parameter.word if isinstance(parameter, Parameter) else parameter, "nothing can follow `...`")
        if isinstance(parameter, Parameter):
            argument = parameter.keyword if kwarg_only else parameter.positional
            if argument.default is not None:
                has_default = True
            elif has_default and not kwarg_only and not isinstance(argument.type, ListType):
                message = f"`{argument.name}` has no default, but follows an argument that has one"
                raise mistake(parameter.word, message, "give it a default, move it forward, or put `*` before it")
            arguments.append(argument)
        elif parameter == "*":
            kwarg_only = True
        elif has_default:
            raise mistake(parameter, "a schema with `...` cannot have defaults")
        else:
            is_vararg = True
    return Schema(name, tuple(arguments), returns.results, is_vararg, returns.is_varret)


def is_legal_overload(overload: str) -> bool:
    """Python reaches an overload as an attribute, where these names mean something else."""
    return overload != "default" and not overload.startswith("__")


class Builder:
    """One method for each rule of `grammars/schema.lark`, called with the rule's children."""

    def schema(self, children: list[Any]) -> Schema:
        name, *parameters, returns = children
        return assemble(name, parameters, returns)

    def name(self, children: list[Word]) -> str:
        namespace, name, overload = (word and _identifier(word) for word in children)
        if overload and not is_legal_overload(overload):
            raise mistake(children[2], f"`{overload}` cannot be an overload name", "leave it out, or choose another")
        return (f"{namespace}::" if namespace else "") + name + (f".{overload}" if overload else "")

    def argument(self, children: list[Any]) -> Parameter:
        typed, word, literal = children
        name = _identifier(word)
        default = None if literal is None else read_default(literal, typed.type)
        return Parameter(Argument(name, typed.type, default), Argument(name, typed.type, default, True), word)

    def returns(self, children: list[Return | Word]) -> Returns:
        for child in children[:-1]:
            if not isinstance(child, Return):
                raise mistake(child, "nothing can follow `...`")
        results = tuple(child for child in children if isinstance(child, Return))
        return Returns(results, len(results) < len(children))

    def result(self, children: list[Any]) -> Return:
        typed, word = children
        return Return("" if word is None else _identifier(word), typed.type)

    def type(self, children: list[Any]) -> _Typed:
        typed, *suffixes = children
        if not suffixes and isinstance(typed.type, NamedType):
            return _Typed(typed.type, typed.word)
        if len(suffixes) > MAX_TYPE_DEPTH:
            raise _too_deep(typed.word)
        type_, size_word = typed.type, None
        for index, suffix in enumerate(suffixes):
            rest = "".join(later.word for later in suffixes[index + 1 :])
            if suffix.size is not None:
                if rest not in ("", "?"):
                    raise _inner_size(suffix.word)
                size_word = suffix.word
            type_ = _with_suffix(type_, suffix, is_element=rest.startswith("["))
        if _depth(type_) > MAX_TYPE_DEPTH:
            raise _too_deep(typed.word)
        return _Typed(type_, typed.word, size_word)

    def named(self, children: list[Any]) -> _Typed:
        first, *others, annotation = children
        spelling = ".".join((first, *others))
        name = _SYNONYMS.get(spelling, spelling)
        if first == "__torch__":
            if not name.startswith(CLASS_PREFIX) or len(others) != 4:
                raise mistake(first, f"`{name}` is not a custom class", f"write `{CLASS_PREFIX}namespace.Name`")
            _refuse(annotation, "a custom class")
        elif name not in BUILT_IN_NAMES:
            # A word in lower case is a type variable, and a dotted one a registered Python class.
            if first == "Tensor" or not (others or name[0].islower()):
                raise mistake(first, f"`{name}` is not a schema type", type_advice(name))
            _identifier(first)
        return _Typed(NamedType(name, _alias(annotation), spelling if spelling != name else None), first)

    def generic(self, children: list[Any]) -> _Typed:
        word, *members, annotation = children
        types = _members(members)
        if word == "Union":
            return _Typed(_union(types, _alias(annotation)), word)
        wanted = 2 if word == "Dict" else 1
        if len(types) != wanted:
            raise mistake(word, f"`{word}` takes {'a key type and a value type' if wanted == 2 else 'one type'}")
        if word != "Dict":
            _refuse(annotation, f"`{word}`")
        elif str(types[0]) not in _DICT_KEYS:
            help = "use `str`, `int`, `float`, `complex`, `bool`, `Device` or `Tensor`"
            raise mistake(members[0].word, f"`{types[0]}` cannot be a dictionary's key", help)
        return _Typed(GenericType(str(word), types, _alias(annotation)), word)

    def tuple(self, children: list[Any]) -> _Typed:
        word, *members = children
        return _Typed(GenericType("", _members(members)), word)

    def list_suffix(self, children: list[Any]) -> _Suffix:
        word, size, annotation = children
        return _Suffix(word, None if size is None else leading_integer(size), annotation)

    def optional_suffix(self, children: list[Any]) -> _Suffix:
        return _Suffix(children[0], None, children[1])

    def alias(self, children: list[Any]) -> _Annotation:
        word, before, bang, arrow, after = children
        if before is None and not arrow:
            return _Annotation(_SHORTHAND if bang else None, word, is_printed=True)
        if any(name.startswith("$") for name in (*(before or ()), *(after or ()))):
            if len(before or ()) == 1 and bang and arrow and not after:
                return _Annotation(_SHORTHAND, word)
            raise mistake(word, "the name of an alias set cannot start with `$`")
        if before is None or (arrow and after is None):
            raise _no_set(word)
        return _Annotation(Alias(before, after or before, bool(bang)), word)

    def anonymous_write(self, children: list[Word]) -> _Annotation:
        return _Annotation(_SHORTHAND, children[0])

    def sets(self, children: list[Word]) -> frozenset[str]:
        return frozenset(map(_identifier, children))

    def list_literal(self, children: list[Any]) -> WrittenDefault:
        word, *items = children
        return WrittenDefault("list", f"[{', '.join(item.text for item in items)}]", word, (*items,))

    def number_literal(self, children: list[Word]) -> WrittenDefault:
        minus, number = children
        return WrittenDefault("number", f"{minus or ''}{number}", number)

    def complex_literal(self, children: list[Word]) -> WrittenDefault:
        return WrittenDefault("number", children[0].removeprefix("0.").removeprefix("+"), children[0])

    def string_literal(self, children: list[Word]) -> WrittenDefault:
        return WrittenDefault("string", str(children[0]), children[0])

    def name_literal(self, children: list[Word]) -> WrittenDefault:
        word, index = children
        return WrittenDefault("name", f"{word}:{index}" if index else str(word), word)


def _identifier(word: Word) -> str:
    if word in RESERVED:
        raise mistake(word, f"`{word}` is a reserved word", f"choose another name, such as `{word.lower()}_`")
    return str(word)


def _alias(annotation: _Annotation | None, may_be_printed: bool = False) -> Alias | None:
    if annotation is None:
        return None
    if annotation.is_printed and not may_be_printed:
        raise _no_set(annotation.word)
    return annotation.alias


def _refuse(annotation: _Annotation | None, subject: str, help: str | None = None) -> None:
    if annotation is not None:
        raise mistake(annotation.word, f"{subject} cannot have an alias annotation", help)


def _with_suffix(type_: Type, suffix: _Suffix, is_element: bool) -> Type:
    if suffix.word == "[":
        return ListType(type_, suffix.size, _alias(suffix.annotation, may_be_printed=is_element))
    if suffix.annotation is not None and is_element and isinstance(type_, NamedType | ListType):
        type_ = replace(type_, alias=_alias(suffix.annotation, may_be_printed=True))
    else:
        _refuse(suffix.annotation, "`?`", "put the annotation first: `Tensor(a!)?`")
    if without_aliases(type_) == NamedType("NoneType"):
        raise mistake(suffix.word, "`None` cannot be optional")
    return type_ if isinstance(type_, OptionalType) else OptionalType(type_)


def _members(members: list[_Typed]) -> tuple[Type, ...]:
    """torch reads an annotation inside a tuple or a generic type, and drops it."""
    for member in members:
        if member.size_word is not None:
            raise _inner_size(member.size_word)
    return tuple(without_aliases(member.type) for member in members)


def _union(types: tuple[Type, ...], alias: Alias | None) -> Type:
    members = sorted(set(types), key=str)
    present = [member for member in members if member != NamedType("NoneType")]
    if len(members) == 2 and len(present) == 1 and alias is None:
        return present[0] if isinstance(present[0], OptionalType) else OptionalType(present[0])
    return GenericType("Union", tuple(members), alias)


def _depth(type_: Type) -> int:
    return 1 + max(map(_depth, parts(type_)), default=0)


def _too_deep(word: Word) -> Exception:
    return mistake(word, f"this type is nested deeper than the limit of {MAX_TYPE_DEPTH}")


def _inner_size(word: Word) -> Exception:
    return mistake(word, "only an argument's outermost list can have a size", "write `[]` here")


def _no_set(word: Word) -> Exception:
    return mistake(word, "an alias annotation needs the name of a set", "write `Tensor(a)` or `Tensor(a!)`")
