"""The C++ types that a kernel can take and return, and the schema type that torch infers from each.

fixtures/cpp_kernels/measure.py asks a real torch for these, and the tests compare the two.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.cpp_functions import CppSignature, CppValue
from schemachk.location import Location


class CppType(NamedTuple):
    """A type of torch or of the standard library, with no alias in it. An argument that is not known is None."""

    name: str
    arguments: tuple[CppType | None, ...] = ()
    is_const: bool = False
    reference: str = ""

    def qualified(self, is_const: bool, reference: str) -> CppType:
        """`const` has no effect on a type that is a reference already."""
        return self if self.reference else CppType(self.name, self.arguments, self.is_const or is_const, reference)

    @property
    def is_known(self) -> bool:
        return all(argument is not None and argument.is_known for argument in self.arguments)

    def __str__(self) -> str:
        arguments = f"<{', '.join(map(str, self.arguments))}>" if self.arguments else ""
        return f"{'const ' if self.is_const else ''}{self.name}{arguments}{self.reference}"


def _of(name: str, argument: CppType | str) -> CppType:
    return CppType(name, (CppType(argument) if isinstance(argument, str) else argument,))


_SAME_NAME_IN_SCHEMA = (
    *("Tensor", "Scalar", "SymInt", "SymBool", "ScalarType", "Layout", "MemoryFormat"),
    *("Device", "Storage", "Stream", "QScheme"),
)
_SCHEMA_TYPES = {
    **{name: name for name in _SAME_NAME_IN_SCHEMA},
    "int64_t": "int",
    "int8_t": "int",
    "double": "float",
    "bool": "bool",
    "string": "str",
    "string_view": "str",
    "complex": "complex",
    "Generator": "Generator?",
    "IValue": "Any",
}
_MAX_TYPE_PARTS = 256
_LISTS = ("vector", "ArrayRef", "List", "IListRef")
_ALIASES = {
    "long": CppType("int64_t"),
    "DeviceIndex": CppType("int8_t"),
    "Dtype": CppType("ScalarType"),
    "Variable": CppType("Tensor"),
    "variable_list": _of("vector", "Tensor"),
    "tensor_list": _of("vector", "Tensor"),
    "TensorList": _of("ArrayRef", "Tensor"),
    "ITensorListRef": _of("IListRef", "Tensor"),
    "IntArrayRef": _of("ArrayRef", "int64_t"),
    "SymIntArrayRef": _of("ArrayRef", "SymInt"),
    "OptionalIntArrayRef": _of("OptionalArrayRef", "int64_t"),
    "OptionalSymIntArrayRef": _of("OptionalArrayRef", "SymInt"),
}
# torch stops the compilation of a kernel that has one of these.
_REPLACEMENTS = {
    "float": "double",
    **dict.fromkeys(("int", "int16_t", "int32_t", "uint8_t", "uint16_t", "uint32_t", "uint64_t", "size_t"), "int64_t"),
}
# Only these make a kernel one for symbolic sizes, and only if it takes them by value.
_SYMBOLIC = ("SymInt", "optional<SymInt>", "ArrayRef<SymInt>", "OptionalArrayRef<SymInt>")

_NUMBERS = {"int64_t", "int8_t", *_REPLACEMENTS}
_TORCH_NAMES = {
    *_SAME_NAME_IN_SCHEMA,
    *_ALIASES.keys() - {"long", "Variable", "variable_list", "tensor_list"},
    *("Generator", "IValue", "DispatchKeySet", "complex", "string_view", "optional"),
    *("ArrayRef", "OptionalArrayRef", "List", "IListRef", "Dict"),
}
# `torch` makes the names of `at` visible, and `at` those of `c10`.
KNOWN_NAMESPACES = {
    (): {*_NUMBERS, "long", "double", "bool", "void"},
    ("std",): {*_NUMBERS, "string", "string_view", "optional", "vector", "array", "tuple"},
    ("c10",): _TORCH_NAMES - {"Tensor", "TensorList"},
    ("at",): _TORCH_NAMES,
    ("torch",): _TORCH_NAMES,
    ("torch", "autograd"): {"Variable", "variable_list", "tensor_list"},
}


def known_type(scope: tuple[str, ...], name: str) -> str | None:
    return name if name in KNOWN_NAMESPACES.get(scope, ()) else None


def make_type(name: str, arguments: Sequence[CppType | None]) -> CppType | None:
    """None for a type that is too large to be a real one. Aliases of aliases can double its size at each step."""
    parts = list(arguments)
    for part in parts:
        if len(parts) > _MAX_TYPE_PARTS:
            return None
        parts += part.arguments if part else ()
    return _ALIASES.get(name) or CppType(name, tuple(arguments))


def make_signature(
    name: str, location: Location, parameters: Sequence[tuple[str, CppType | None]], result: tuple[str, CppType | None]
) -> CppSignature:
    """Each type comes with its spelling in the source."""
    if parameters and (first := parameters[0][1]) and first.name == "DispatchKeySet":
        parameters = parameters[1:]  # the dispatcher passes it, and the schema does not have it
    values = tuple(_value(*parameter) for parameter in parameters)
    takes_symint: bool | None = any(value.exact in _SYMBOLIC for value in values)
    if not takes_symint and not all(value.exact for value in values):
        takes_symint = None
    return CppSignature(name, location, frozenset(), values, _value(*result), _results(*result), takes_symint)


def _results(written: str, result: CppType | None) -> tuple[CppValue, ...] | None:
    if result is None:
        return None
    if result.name == "tuple":
        return tuple(_value(str(item or "?"), item) for item in result.arguments)
    return () if result.name == "void" else (_value(written, result),)


@lru_cache(maxsize=1024)
def _value(written: str, type_: CppType | None) -> CppValue:
    if type_ is None or not type_.is_known:
        return CppValue(written)
    # `const` on a value is not part of a function's type.
    exact = str(type_ if type_.reference else type_._replace(is_const=False))
    return CppValue(written, exact, _schema_type(type_), _REPLACEMENTS.get(type_.name))


def _schema_type(type_: CppType | None) -> str | None:
    if type_ is None or type_.name in _SCHEMA_TYPES:
        return type_ and _SCHEMA_TYPES[type_.name]
    arguments = type_.arguments[:1] if type_.name == "array" else type_.arguments
    inner = [text for argument in arguments if (text := _schema_type(argument))]
    if not inner or len(inner) != len(arguments):
        return None
    if type_.name in ("tuple", "Dict"):
        return f"{'Dict' if type_.name == 'Dict' else ''}({', '.join(inner)})"
    if type_.name == "optional":
        return f"{inner[0].removesuffix('?')}?"
    if type_.name == "OptionalArrayRef":
        return f"{inner[0]}[]?"
    return f"{inner[0]}[]" if type_.name in (*_LISTS, "array") else None
