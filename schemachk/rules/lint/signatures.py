"""Rules about one schema that torch accepts, and that does not mean what it seems to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from schemachk.rule import RuleSet
from schemachk.rules.lint.problem import Problem
from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.types import INTEGER_NAMES, ListType, NamedType, OptionalType, required, walk

signatures: RuleSet[Schema, Problem] = RuleSet("lint")

_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(INTEGER_NAMES, (int,)),
    "float": (float, int),
    "bool": (bool,),
    "str": (str,),
    "Scalar": (int, float, bool, complex),
}


@signatures.rule("default-misread", "error")
def default_misread(schema: Schema) -> Iterator[Problem]:
    """torch reads a number as another than the one written.

    It reads an integer in base 10, and stops without a word at the first character that is not a digit.

    Example:
        demo::crop(Tensor x, int size=0x10) -> Tensor    size is 0
    """
    for argument in schema.arguments:
        if argument.default is None:
            continue
        value, spelling = argument.default.value, argument.default.spelling
        items = value if isinstance(value, tuple) else (value,)
        if any(type(item) is int for item in items) and re.search(r"\b0[xX]|\d\.?E", spelling):
            message = f"torch reads the default `{spelling}` of `{argument.name}` as {argument.default}"
            yield Problem("warning", message, "write it in decimal digits")


@signatures.rule("default-wrong-type", "error")
def default_wrong_type(schema: Schema) -> Iterator[Problem]:
    """A default is not of its argument's type.

    torch defines the operator, and a call that relies on the default fails.

    Example:
        demo::crop(Tensor x, int size=None) -> Tensor
    """
    for argument in schema.arguments:
        present = required(argument.type)
        if argument.default is None or not isinstance(present, NamedType):
            continue
        value = argument.default.value
        if value is None and not isinstance(argument.type, OptionalType):
            message = f"`{argument.name}` has the default `None`, and is not optional"
            yield Problem("warning", message, f"write `{argument.type}? {argument.name}=None`")
        elif value is not None and type(value) not in _KINDS.get(present.name, (type(value),)):
            message = (
                f"the default `{argument.default.spelling}` of `{argument.name}` is not of the type `{present.name}`"
            )
            yield Problem("warning", message, "change the default or the type")


@signatures.rule("argument-duplicated", "error")
def argument_duplicated(schema: Schema) -> Iterator[Problem]:
    """Two arguments have one name.

    torch defines the operator, but they cannot be told apart by keyword, and an exported model names every argument.

    Example:
        demo::blend(Tensor x, Tensor x) -> Tensor
    """
    for name, number in Counter(argument.name for argument in schema.arguments).items():
        if number > 1:
            yield Problem("warning", f"{number} arguments are called `{name}`", "give each a name of its own")


def _sets(typed: Argument | Return) -> set[str]:
    aliases = (part.alias for part in walk(typed.type) if not isinstance(part, OptionalType))
    return {name for alias in aliases if alias for name in alias.before | alias.after}


@signatures.rule("alias-unbound", "error")
def alias_unbound(schema: Schema) -> Iterator[Problem]:
    """A result is in an alias set that no argument is in.

    Nothing then records which argument it shares memory with, so autograd and the compiler treat them as unrelated.

    Example:
        demo::flat(Tensor x) -> Tensor(a)
    """
    given = {name for argument in schema.arguments for name in _sets(argument)}
    for name in sorted({name for result in schema.returns for name in _sets(result)} - given - {"*"}):
        fix = f"mark the argument that it aliases `({name})` too, or drop the annotation"
        yield Problem("warning", f"a result is in the alias set `{name}`, which no argument has", fix)


@signatures.rule("alias-write-mismatch", "error")
def alias_write_mismatch(schema: Schema) -> Iterator[Problem]:
    """A result is marked as written, and the argument that it aliases is not.

    torch looks only at the arguments to learn what an operator writes.

    Example:
        demo::fill(Tensor(a) x) -> Tensor(a!)
    """
    for result in schema.returns:
        sources = [argument for argument in schema.arguments if _sets(argument) & _sets(result) - {"*"}]
        if result.is_write and sources and not any(argument.is_write for argument in sources):
            yield Problem(
                "warning",
                f"a result is written, but its argument `{sources[0].name}` is not",
                "put `!` on both or neither",
            )


@signatures.rule("write-undeclared", "error")
def write_undeclared(schema: Schema) -> Iterator[Problem]:
    """An operator is named as in-place or as an out variant, and declares no write.

    The compiler takes the schema at its word, and may drop or reorder the call.

    Example:
        demo::crop.out(Tensor x, *, Tensor out) -> Tensor
    """
    tensors = [argument for argument in schema.arguments if _holds_tensors(argument)]
    if not tensors or any(argument.is_write for argument in schema.arguments):
        return
    if is_named_out(schema):
        name = next((argument for argument in tensors if argument.name.startswith("out")), tensors[-1]).name
        yield Problem("warning", "is named as an out variant, but writes no argument", f"write `*, Tensor(a!) {name}`")
    elif re.search("[^_]_$", schema.base_name):
        yield Problem(
            "warning", "is named as in-place, but writes no argument", f"write `Tensor(a!) {tensors[0].name}`"
        )


def is_named_out(schema: Schema) -> bool:
    return schema.overload == "out" or schema.overload.endswith("_out")


def _holds_tensors(typed: Argument | Return) -> bool:
    inner = required(typed.type)
    inner = required(inner.element) if isinstance(inner, ListType) else inner
    return isinstance(inner, NamedType) and inner.name == "Tensor"


def returns_tensors(schema: Schema) -> bool:
    return any(map(_holds_tensors, schema.returns))
