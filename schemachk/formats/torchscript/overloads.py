"""Picks the overload of a call from the types of its arguments, as TorchScript's compiler does at load."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.operators import Operator
from schemachk.formats.torchscript.requirements import UNKNOWN, generic, split
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.model import Schema
from schemachk.schema.types import INTEGER_NAMES, ListType, NamedType, OptionalType, Type, required

_NAMES = {**dict.fromkeys(INTEGER_NAMES, "int"), "SymBool": "bool", "Scalar": "number"}
_VARIABLE = "'"
_NUMBERS = ("int", "float", "complex")
# What the compiler converts by itself, if no overload fits without that.
_CONVERSIONS = {
    "Tensor": (*_NUMBERS, "number"),
    "number": _NUMBERS,
    "bool": ("int", "float", "number"),
    "str": ("Device",),
}


class Resolution(NamedTuple):
    """`is_sure` is false if the fit rests on an argument whose type is unknown."""

    operator: Operator
    result: str
    is_sure: bool


def call_slots(types: Sequence[str], keywords: Sequence[str]) -> list[Slot]:
    return [*[Slot()] * (len(types) - len(keywords)), *(Slot(name, by_keyword=True) for name in keywords)]


@lru_cache(maxsize=8192)
def resolve(overloads: tuple[Operator, ...], types: tuple[str, ...], keywords: tuple[str, ...]) -> Resolution | None:
    """The overload that takes these types, of which the last go by `keywords`."""
    for converts in (False, True):
        attempts = (_Attempt(operator, converts) for operator in overloads)
        fits = [attempt for attempt in attempts if attempt.takes(types, keywords)]
        if fits:
            # torch takes the first that was registered, and registers the more exact ones first.
            is_sure = any(attempt.is_sure for attempt in fits)
            best = min(fits, key=lambda attempt: (attempt.widenings, attempt.operator.name))
            rivals = [attempt for attempt in fits if not is_sure or attempt.widenings == best.widenings > 0]
            results = {attempt.result() for attempt in (best, *rivals)}
            return Resolution(best.operator, results.pop() if len(results) == 1 else UNKNOWN, is_sure)
    return None


class _Attempt:
    """One overload, tried on one call."""

    def __init__(self, operator: Operator, converts: bool) -> None:
        self.operator = operator
        self.is_sure = True
        self.widenings = 0
        self._converts = converts
        self._variables: dict[str, str] = {}

    def takes(self, types: Sequence[str], keywords: Sequence[str]) -> bool:
        schema = self.operator.schema
        types = self._gathered(schema, types, len(types) - len(keywords))
        binding = bind(schema, call_slots(types, keywords), Convention.KEYWORDS)
        return not (binding.refused or binding.missing) and all(
            self._takes_argument(schema.arguments[index].type, types[slot]) for slot, index in binding.targets.items()
        )

    def result(self) -> str:
        schema = self.operator.schema
        results = [self._filled(_spelled(result.type)) for result in schema.returns] or ["NoneType"]
        return UNKNOWN if schema.is_varret else results[0] if len(results) == 1 else generic("Tuple", results)

    def _gathered(self, schema: Schema, types: Sequence[str], positional: int) -> Sequence[str]:
        """The last positional argument, if a list, takes the remaining values: `zeros(2, 3)`."""
        declared = [argument.type for argument in schema.arguments if not argument.kwarg_only]
        start = len(declared) - 1
        if self._converts and declared and isinstance(last := declared[-1], ListType) and not last.size:
            element, rest = _spelled(last.element), types[start:positional]
            if rest and not element.startswith(_VARIABLE) and all(self._converted(element, given) for given in rest):
                return [*types[:start], _spelled(last), *types[positional:]]
        return types

    def _takes_argument(self, declared: Type, given: str) -> bool:
        wanted, present = _spelled(declared), required(declared)
        self.widenings += given not in (wanted, _spelled(present))
        if isinstance(present, ListType):
            element, (head, items) = _spelled(present.element), split(given)
            if present.size and given == element in ("int", "float"):
                return True
            if head == "Tuple":
                return all(self._fits(element, item) for item in items)
        return self._fits(wanted, given) or self._converted(_spelled(present), given)

    def _converted(self, wanted: str, given: str) -> bool:
        return self._fits(wanted, given) or (self._converts and wanted in _CONVERSIONS.get(given, ()))

    def _fits(self, wanted: str, given: str, is_exact: bool = False) -> bool:
        """Whether `given` is a subtype of `wanted`; or, for the items of a container, the same type."""
        if wanted.startswith(_VARIABLE):
            self._variables.setdefault(wanted, given)
            return True
        if wanted == given or (wanted == "Any" and not is_exact):
            return True
        if given == UNKNOWN:
            self.is_sure = False
            return True
        (head, parameters), (given_head, given_parameters) = split(wanted), split(given)
        if not is_exact:
            if given_head in ("Optional", "Union"):
                return all(self._fits(wanted, kind) for kind in _kinds(given))
            if head in ("Optional", "Union"):
                return any(self._fits(kind, given) for kind in _kinds(wanted))
            if wanted in ("number", "AnyEnumType", "AnyClassType"):
                return {"number": given in _NUMBERS, "AnyEnumType": given_head == "Enum"}.get(wanted, "." in given_head)
        pairs = zip(parameters, given_parameters, strict=False)
        is_alike = (head, len(parameters)) == (given_head, len(given_parameters))
        return is_alike and all(self._fits(*pair, is_exact or head != "Tuple") for pair in pairs)

    def _filled(self, type_: str) -> str:
        head, parameters = split(type_)
        if parameters:
            return generic(head, [self._filled(parameter) for parameter in parameters])
        return self._variables.get(type_, UNKNOWN) if type_.startswith(_VARIABLE) else type_


def _kinds(union: str) -> tuple[str, ...]:
    head, parameters = split(union)
    return ("NoneType", *parameters) if head == "Optional" else parameters


def _spelled(type_: Type) -> str:
    """A schema's type as TorchScript spells it."""
    if isinstance(type_, NamedType):
        return _VARIABLE + type_.name if type_.is_variable else _NAMES.get(type_.name, type_.name)
    if isinstance(type_, ListType | OptionalType):
        return f"{'List' if isinstance(type_, ListType) else 'Optional'}[{_spelled(type_.element)}]"
    return generic(type_.name or "Tuple", [_spelled(parameter) for parameter in type_.parameters])
