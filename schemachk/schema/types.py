"""The types of arguments and results, with their alias annotations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

CLASS_PREFIX = "__torch__.torch.classes."

# At run time, a value of any of these types is a plain integer.
INTEGER_NAMES = frozenset({"int", "SymInt", "ScalarType", "Layout", "MemoryFormat"})
BUILT_IN_NAMES = INTEGER_NAMES | {
    *("Tensor", "float", "complex", "bool", "SymBool", "Scalar", "str", "NoneType"),
    *("Device", "Generator", "Storage", "Stream", "QScheme", "Quantizer", "Capsule"),
    *("Any", "AnyClassType", "AnyEnumType", "PyObject"),
}


@dataclass(frozen=True, slots=True)
class Alias:
    """An alias annotation: the sets that a value is in before and after the call. The shorthand `!` has no sets."""

    before: frozenset[str]
    after: frozenset[str]
    is_write: bool

    @property
    def is_shorthand(self) -> bool:
        return not self.before

    def __str__(self) -> str:
        if self.is_shorthand:
            return "!"
        after = "" if self.after == self.before else f" -> {_print_sets(self.after)}"
        write = "!" if self.is_write else ""
        return f"({_print_sets(self.before)}{write}{after})"


def _print_sets(sets: frozenset[str]) -> str:
    # torch reads no name after the wildcard.
    return "|".join(sorted(sets, key=lambda name: (name == "*", name)))


@dataclass(frozen=True, slots=True)
class NamedType:
    """A built-in type, a type variable or a class. `spelling` keeps a synonym, such as `Dimname` for `str`."""

    name: str
    alias: Alias | None = None
    spelling: str | None = field(default=None, compare=False, repr=False)

    @property
    def is_class(self) -> bool:
        return self.name.startswith(CLASS_PREFIX)

    @property
    def is_variable(self) -> bool:
        return self.name not in BUILT_IN_NAMES and not self.is_class

    def __str__(self) -> str:
        return f"{self.name}{self.alias or ''}"


@dataclass(frozen=True, slots=True)
class ListType:
    """A list. `size` does not limit its length: it lets a caller pass one value, which is repeated that often."""

    element: Type
    size: int | None = None
    alias: Alias | None = None

    def __str__(self) -> str:
        return f"{self.element}[{'' if self.size is None else self.size}]{self.alias or ''}"


@dataclass(frozen=True, slots=True)
class OptionalType:
    """A type that also takes None."""

    element: Type

    def __str__(self) -> str:
        return f"{self.element}?"


@dataclass(frozen=True, slots=True)
class GenericType:
    """`Dict`, `Future`, `RRef`, `Await` or `Union` of other types. A tuple has the empty name."""

    name: str
    parameters: tuple[Type, ...]
    alias: Alias | None = None

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))}){self.alias or ''}"


Type = NamedType | ListType | OptionalType | GenericType


def required(type_: Type) -> NamedType | ListType | GenericType:
    """The type of the value when it is not None."""
    return required(type_.element) if isinstance(type_, OptionalType) else type_


def alias_of(type_: Type) -> Alias | None:
    """The annotation of the value as a whole. A list that has none of its own takes that of its elements."""
    present = required(type_)
    if isinstance(present, ListType) and present.alias is None:
        return alias_of(present.element)
    return present.alias


def holds_tensors(type_: Type) -> bool:
    """Whether it is a tensor or a list of tensors, optional or not."""
    present = required(type_)
    item = required(present.element) if isinstance(present, ListType) else present
    return isinstance(item, NamedType) and item.name == "Tensor"


def parts(type_: Type) -> tuple[Type, ...]:
    """The types directly inside this one."""
    if isinstance(type_, NamedType):
        return ()
    return type_.parameters if isinstance(type_, GenericType) else (type_.element,)


def walk(type_: Type) -> Iterator[Type]:
    """The type and every type inside it, outermost first."""
    yield type_
    for part in parts(type_):
        yield from walk(part)


def without_aliases(type_: Type) -> Type:
    match type_:
        case NamedType(name, alias):
            return type_ if alias is None else NamedType(name)
        case ListType(element, size):
            return ListType(without_aliases(element), size)
        case OptionalType(element):
            return OptionalType(without_aliases(element))
        case GenericType(name, parameters):
            return GenericType(name, parameters)
