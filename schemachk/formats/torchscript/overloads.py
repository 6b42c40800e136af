"""Picks the overload of a call from the types of its arguments, as TorchScript's compiler does at load."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.operators import Operator
from schemachk.formats.torchscript.requirements import UNKNOWN, generic
from schemachk.schema.callers import TORCHSCRIPT, TORCHSCRIPT_EXACT, Caller
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.conversions import Fit, TypeVariables
from schemachk.schema.model import Schema
from schemachk.schema.script_types import from_script, to_script
from schemachk.schema.types import required


class Match(NamedTuple):
    """An overload that takes a call, and the type of its result.

    `is_sure` is false if the match depends on a value of unknown type. `inexact` counts the values whose type is not
    exactly that of their argument. `targets` has the index of the argument that receives each value.
    """

    operator: Operator
    result: str
    is_sure: bool
    inexact: int
    targets: Mapping[int, int]


@lru_cache(maxsize=1024)
def call_values(types: tuple[str, ...], keywords: tuple[str, ...]) -> list[CallValue]:
    """The values of a call. The last ones are passed by `keywords`."""
    names = [""] * (len(types) - len(keywords)) + list(keywords)
    first_keyword = len(types) - len(keywords)
    return [CallValue(from_script(type_), names[index], index >= first_keyword) for index, type_ in enumerate(types)]


@lru_cache(maxsize=8192)
def resolve(overloads: tuple[Operator, ...], types: tuple[str, ...], keywords: tuple[str, ...]) -> Match | None:
    """The overload that torch picks for values of these types, or None if none takes them."""
    for caller in (TORCHSCRIPT_EXACT, TORCHSCRIPT):
        matches = [match for operator in overloads if (match := _match(operator, types, keywords, caller))]
        if matches:
            return _best(matches)
    return None


def _best(matches: list[Match]) -> Match:
    # torch takes the first overload that was registered, and registers the more exact ones first.
    best = min(matches, key=lambda match: (match.inexact, match.operator.name))
    is_sure = any(match.is_sure for match in matches)
    if not is_sure:
        candidates = matches
    elif best.inexact:
        candidates = [match for match in matches if match.inexact == best.inexact]
    else:
        candidates = [best]
    # The order of registration is not known, so the result has a type only if all the candidates agree.
    have_one_result = all(match.result == best.result for match in candidates)
    return best._replace(result=best.result if have_one_result else UNKNOWN, is_sure=is_sure)


@lru_cache(maxsize=16384)
def _match(operator: Operator, types: tuple[str, ...], keywords: tuple[str, ...], caller: Caller) -> Match | None:
    schema = operator.schema
    if not _count_may_fit(schema, len(types), caller):
        return None
    check = check_call(schema, call_values(types, keywords), caller)
    if check.fit is Fit.FAILS:
        return None
    inexact = 0
    for slot, index in check.targets.items():
        declared = schema.arguments[index].type
        if slot not in check.gathered and types[slot] not in (to_script(declared), to_script(required(declared))):
            inexact += 1
    return Match(operator, _result_type(schema, check.type_variables), check.fit is Fit.FITS, inexact, check.targets)


def _count_may_fit(schema: Schema, passed: int, caller: Caller) -> bool:
    """A quick test, which rules out most overloads before any type is compared."""
    if passed > len(schema.arguments):
        return schema.is_vararg or caller.gathers_list
    return passed >= sum(argument.default is None for argument in schema.arguments)


def _result_type(schema: Schema, variables: TypeVariables) -> str:
    if schema.is_varret:
        return UNKNOWN
    results = [to_script(result.type, variables) for result in schema.returns] or ["NoneType"]
    return results[0] if len(results) == 1 else generic("Tuple", results)
