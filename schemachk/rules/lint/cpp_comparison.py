"""Compares the signature of a C++ kernel with a schema or with another kernel, as torch does at load."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.domain.cpp_functions import CppSignature, CppValue
from schemachk.schema.model import Schema
from schemachk.schema.types import GenericType, ListType, NamedType, OptionalType, Type
from schemachk.text import count

# A kernel that takes no SymInt gets plain integers for arguments of exactly these types.
_SYMBOLIC_TYPES = ("SymInt", "SymInt?", "SymInt[]", "SymInt[]?")
_SYMINT_ADVICE = (
    "take `c10::SymInt`, `c10::SymIntArrayRef` and their optional forms by value, for every `SymInt` of the schema or "
    "for none"
)


class Difference(NamedTuple):
    """What a function does that its schema does not say. `fix` is set if there is more to advise than "agree"."""

    text: str
    fix: str | None = None


def schema_difference(function: CppSignature, schema: Schema) -> Difference | None:
    """The first difference, in the order in which torch looks for them."""
    if schema.is_vararg or schema.is_varret:
        return None
    for value in (*function.parameters, *(function.results or ())):
        if value.replacement:
            return Difference(f"uses `{value.written}`, which torch does not support", f"write `{value.replacement}`")
    taken, wanted = len(function.parameters), len(schema.arguments)
    # A first parameter of an unknown type could be the DispatchKeySet, which the schema does not have.
    if taken == wanted + 1 and function.parameters[0].exact is None:
        return None
    if taken != wanted:
        return Difference(f"takes {count(taken, 'parameter')}, but the schema has {wanted}")
    if function.results is not None and len(function.results) != len(schema.returns):
        return Difference(f"returns {count(len(function.results), 'value')}, but the schema has {len(schema.returns)}")
    for number, (value, argument) in enumerate(zip(function.parameters, schema.arguments, strict=True), start=1):
        if not _accepts(value, _as_torch_compares(argument.type), function.takes_symint):
            text = (
                f"takes `{value.written}` as parameter {number}, but the schema has `{argument.type} {argument.name}`"
            )
            is_about_symint = _plain(value.schema_type or "") == _plain(_as_torch_compares(argument.type))
            return Difference(text, _SYMINT_ADVICE if is_about_symint and "SymInt" in str(argument.type) else None)
    for number, (value, result) in enumerate(zip(function.results or (), schema.returns, strict=False), start=1):
        if not _accepts(value, _as_torch_compares(result.type), takes_symint=True):
            which = f" as result {number}" if len(schema.returns) > 1 else ""
            return Difference(f"returns `{value.written}`{which}, but the schema has `{result.type}`")
    return None


def _accepts(value: CppValue, expected: str, takes_symint: bool | None) -> bool:
    if value.schema_type is None:
        return True
    without_symint = _plain(expected) if expected in _SYMBOLIC_TYPES else expected
    if takes_symint is None:
        return value.schema_type in (expected, without_symint)
    return value.schema_type == (expected if takes_symint else without_symint)


def _plain(type_: str) -> str:
    return type_.replace("SymInt", "int")


def _as_torch_compares(type_: Type) -> str:
    """Without alias annotations and list sizes."""
    match type_:
        case NamedType(name):
            return name
        case ListType(element):
            return f"{_as_torch_compares(element)}[]"
        case OptionalType(element):
            return f"{_as_torch_compares(element)}?"
        case GenericType(name, parameters):
            return f"{name}({', '.join(map(_as_torch_compares, parameters))})"


def cpp_difference(one: CppSignature, other: CppSignature) -> tuple[str, str] | None:
    """What `one` has in words, and the type that `other` has in its place."""
    if len(one.parameters) != len(other.parameters):
        return None
    for number, (ours, theirs) in enumerate(zip(one.parameters, other.parameters, strict=True), start=1):
        if ours.exact and theirs.exact and ours.exact != theirs.exact:
            return f"takes `{ours.written}` as parameter {number}", theirs.written
    if one.result.exact and other.result.exact and one.result.exact != other.result.exact:
        return f"returns `{one.result.written}`", other.result.written
    return None
