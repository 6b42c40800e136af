"""Checks the calls that an AOTInductor model makes through the proxy executor."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.aoti.requirements import AotiRequirements, ProxyCall
from schemachk.formats.aoti.subjects import COMPILE_AGAIN
from schemachk.formats.argument_tags import TAG_TYPES
from schemachk.formats.extension.subjects import CompiledCode
from schemachk.results.check import ModelFinding
from schemachk.rules.models.subjects import (
    NamedCall,
    NeededOperator,
    NotChecked,
    WrongValue,
    boxed_calls,
    needed_operators,
    undecided_calls,
    wrong_boxed_values,
)
from schemachk.schema.callers import POSITIONAL_PROXY_EXECUTOR, PROXY_EXECUTOR, Caller
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.conversions import UNKNOWN
from schemachk.schema.model import Schema
from schemachk.schema.types import Type


def check_proxy_calls(code: CompiledCode[AotiRequirements]) -> Iterator[ModelFinding]:
    build = code.runtime.build
    is_positional = build is not None and code.history.facts(build.version).proxy_fills_defaults is False
    caller = POSITIONAL_PROXY_EXECUTOR if is_positional else PROXY_EXECUTOR
    for call in code.requirements.proxy_calls:
        if "::" not in call.operator or "call_torchbind" in call.operator:
            yield from undecided_calls.check(NotChecked("this call is not of an operator", operator=call.operator))
            continue
        yield from needed_operators.check(NeededOperator(call.operator, code.runtime))
        if operator := code.model.definition(call.operator):
            yield from _check_proxy_call(call, operator.schema, caller)


def _check_proxy_call(call: ProxyCall, schema: Schema, caller: Caller) -> Iterator[ModelFinding]:
    values = [CallValue(_type_of(tag), name, by_keyword=True) for name, tag in call.inputs]
    result = check_call(schema, values, caller)
    names = [value.name for value in values]
    yield from boxed_calls.check(NamedCall(schema, names, caller.convention, result, call.results, COMPILE_AGAIN))

    for index, target in result.targets.items():
        (name, tag), argument = call.inputs[index], schema.arguments[target]
        given = f"{tag.removeprefix('as_')} {name}"
        if index in result.wrong_type:
            yield from wrong_boxed_values.check(WrongValue(call.operator, argument, given))
        elif index in result.undecided or name != argument.name:
            reason = f"the model passes `{given}` for `{argument}`"
            yield from undecided_calls.check(NotChecked(reason, COMPILE_AGAIN, call.operator))


def _type_of(tag: str) -> Type:
    if tag.startswith(("as_sym_float", "as_sym_bool")):  # what the proxy executor does with these was not measured
        return UNKNOWN
    return TAG_TYPES.get(tag, UNKNOWN)
