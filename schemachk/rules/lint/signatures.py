"""Rules about one schema that torch accepts, but that does not mean what its author intended."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from schemachk.rules.lint.rule_sets import LintProblem, schema_rules
from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.out_variants import is_named_out
from schemachk.schema.types import INTEGER_NAMES, NamedType, OptionalType, holds_tensors, required, walk

# For each type, the Python types that its default can have.
_DEFAULT_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(INTEGER_NAMES, (int,)),
    "float": (float, int),
    "bool": (bool,),
    "str": (str,),
    "Scalar": (int, float, bool, complex),
}


@schema_rules.rule("default-misread", "warning")
def default_misread(schema: Schema) -> Iterator[LintProblem]:
    """torch reads a different number than the one that was written.

    It reads an integer in base 10, and silently stops at the first character that is not a digit.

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
            yield LintProblem(message, "write it in decimal digits", argument.name)


@schema_rules.rule("default-wrong-type", "warning")
def default_wrong_type(schema: Schema) -> Iterator[LintProblem]:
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
            yield LintProblem(message, f"write `{argument.type}? {argument.name}=None`", argument.name)
        elif value is not None and type(value) not in _DEFAULT_TYPES.get(present.name, (type(value),)):
            message = (
                f"the default `{argument.default.spelling}` of `{argument.name}` is not of the type `{present.name}`"
            )
            yield LintProblem(message, "change the default or the type", argument.name)


@schema_rules.rule("argument-duplicated", "warning")
def argument_duplicated(schema: Schema) -> Iterator[LintProblem]:
    """Two arguments have the same name.

    torch defines the operator, but they cannot be told apart by keyword, and an exported model names every argument.

    Example:
        demo::blend(Tensor x, Tensor x) -> Tensor
    """
    for name, number in Counter(argument.name for argument in schema.arguments).items():
        if number > 1:
            yield LintProblem(f"{number} arguments are called `{name}`", "give each a name of its own", name)


def _alias_sets(typed: Argument | Return) -> set[str]:
    aliases = (part.alias for part in walk(typed.type) if not isinstance(part, OptionalType))
    return {name for alias in aliases if alias for name in alias.before | alias.after}


@schema_rules.rule("alias-unbound", "warning")
def alias_unbound(schema: Schema) -> Iterator[LintProblem]:
    """A result is in an alias set that no argument is in.

    Nothing then records which argument it shares memory with, so autograd and the compiler treat them as unrelated.

    Example:
        demo::flat(Tensor x) -> Tensor(a)
    """
    given = {name for argument in schema.arguments for name in _alias_sets(argument)}
    for name in sorted({name for result in schema.returns for name in _alias_sets(result)} - given - {"*"}):
        fix = f"mark the argument that it aliases `({name})` too, or drop the annotation"
        yield LintProblem(f"a result is in the alias set `{name}`, which no argument has", fix, name)


@schema_rules.rule("alias-write-mismatch", "warning")
def alias_write_mismatch(schema: Schema) -> Iterator[LintProblem]:
    """A result is marked as written, and the argument that it aliases is not.

    torch looks only at the arguments to learn what an operator writes.

    Example:
        demo::fill(Tensor(a) x) -> Tensor(a!)
    """
    for result in schema.returns:
        sources = [argument for argument in schema.arguments if _alias_sets(argument) & _alias_sets(result) - {"*"}]
        if result.is_write and sources and not any(argument.is_write for argument in sources):
            yield LintProblem(
                f"a result is written, but its argument `{sources[0].name}` is not",
                "put `!` on both or neither",
                sources[0].name,
            )


@schema_rules.rule("write-undeclared", "warning")
def write_undeclared(schema: Schema) -> Iterator[LintProblem]:
    """An operator is named as in-place or as an out variant, and declares no write.

    The compiler trusts the schema, and may drop or reorder the call.

    Example:
        demo::crop.out(Tensor x, *, Tensor out) -> Tensor
    """
    tensors = [argument for argument in schema.arguments if holds_tensors(argument.type)]
    if not tensors or any(argument.is_write for argument in schema.arguments):
        return
    if is_named_out(schema):
        name = next((argument for argument in tensors if argument.name.startswith("out")), tensors[-1]).name
        yield LintProblem("this out variant writes no argument", f"write `*, Tensor(a!) {name}`")
    elif is_named_as_writing(schema):
        yield LintProblem("this in-place operator writes no argument", f"write `Tensor(a!) {tensors[0].name}`")


def is_named_as_writing(schema: Schema) -> bool:
    """Whether its name is that of an out variant or of an in-place operator."""
    return is_named_out(schema) or re.search("[^_]_$", schema.base_name) is not None
