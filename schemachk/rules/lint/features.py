"""The parts of the schema language that some release refuses to define.

`scripts/measure_syntax.py` has a sample of each, and tries it on every release.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from schemachk.schema.mistakes import type_advice
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import GenericType, ListType, NamedType, OptionalType, Type, required, walk

TYPE_VARIABLE = "type variable"

_STRING_OR_COMMENT = re.compile(r'''"""(\\.|[^\\])*?"""|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|#.*''')

# Forms that torch prints but cannot read back. Each pattern is matched against the schema without its spaces.
_PRINTED = {
    "printed anonymous set": (r"\(\$", "an alias set that starts with `$`", "write `Tensor!`"),
    "printed empty annotation": (r"[\w\]?]\(!?\)[\[?]", "an alias annotation with no set", "write `Tensor(a!)`"),
    "printed optional element": (
        r"\?(\([\w*|]*!?(->[\w*|]*)?\)|!)\[",
        "an annotation after `?`",
        "write `Tensor(a!)?[]`",
    ),
    "printed complex": (r"[=\[,]0\.[+-]\d", "a complex default with a real part", "write only the imaginary part"),
}


class FeatureUse(NamedTuple):
    """A use of one feature in a schema.

    `feature` is its key in the measured table, and `description` is for the user. `name` is the argument or the type
    variable that uses it, for a feature that one schema can use several times.
    """

    feature: str
    description: str
    advice: str | None = None
    name: str | None = None


def features_of(schema: Schema, text: str) -> Iterator[FeatureUse]:
    for type_ in [argument.type for argument in schema.arguments] + [result.type for result in schema.returns]:
        for part in walk(type_):
            yield from _type_features(part)
    for argument in schema.arguments:
        yield from _default_features(argument)
    bare = "".join(_STRING_OR_COMMENT.sub('""', text).split())
    for feature, (pattern, description, advice) in _PRINTED.items():
        if re.search(pattern, bare):
            yield FeatureUse(feature, description, advice)
    # A `!` that is left after the annotations in parentheses are taken out is the shorthand.
    if re.search(r"[\w\]]![\w\[?,)]|[\w\]]!$", re.sub(r"\([\w*|]*![^(),]*\)", "", bare.partition("(")[2])):
        yield FeatureUse("anonymous write", "the shorthand `!`", "write `Tensor(a!)`")


def _type_features(type_: Type) -> Iterator[FeatureUse]:
    if isinstance(type_, GenericType) and type_.name:
        yield FeatureUse(f"type {type_.name}", f"the type `{type_.name}`")
    if not isinstance(type_, NamedType) or type_.is_class:
        return
    name = type_.spelling or type_.name
    if type_.is_variable:
        yield FeatureUse(
            TYPE_VARIABLE, f"`{name}`, which is not a schema type", type_advice(name.rpartition(".")[2]), name
        )
    else:
        yield FeatureUse(f"type {name}", f"the type `{name}`")


def _default_features(argument: Argument) -> Iterator[FeatureUse]:
    default, type_ = argument.default, argument.type
    if default is None:
        return
    present = required(type_)
    written = f"the default `{default.spelling}` of `{argument.name}`"
    if isinstance(type_, ListType) and type(default.value) is int:
        yield FeatureUse(
            "printed list default", written, f"write `[{default.value}]`, or give the list a size", argument.name
        )
    elif isinstance(present, NamedType) and present.name == "Device" and re.match("[a-z]", default.spelling):
        yield FeatureUse("printed device", written, f'write `"{default.spelling}"`', argument.name)
    elif isinstance(present, NamedType) and present.name == "ScalarType" and default.is_enumerator:
        kind = "optional dtype" if isinstance(type_, OptionalType) else "dtype"
        yield FeatureUse(f"{kind} {default.spelling}", written, f"write its number, {default.value}", argument.name)
