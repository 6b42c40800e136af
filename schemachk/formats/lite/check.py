"""Presents the operators, calls and types of each function of a lite interpreter model to the rules."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from schemachk.formats.lite.requirements import LiteFunction, LiteRequirements
from schemachk.formats.lite.stack import check_stack
from schemachk.formats.lite.statement import Callee
from schemachk.formats.lite.subjects import UpgradedCall, UserType, upgraded_calls, user_types
from schemachk.formats.upgraders import upgraded_operators
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import SAVE_AGAIN, capped
from schemachk.rules.models.subjects import (
    MethodCall,
    ModelOnRuntime,
    NeededOperator,
    NeededType,
    PositionalCall,
    check_changed_call,
    method_calls,
    needed_operators,
    needed_types,
    positional_calls,
)
from schemachk.rules.models.undecided import call_undecided
from schemachk.schema.binding import Convention, Slot
from schemachk.schema.types import CLASS_PREFIX

# One word of a type. A NamedTuple is defined as `__torch__.m.Stats[NamedTuple, [[low, Tensor],[high, Tensor]]]`.
# The first alternative matches the names of its fields, so that they are not taken for words.
_TYPE_WORD = re.compile(r"(?<=[\[,])\s*\[\w+,|(?P<word>[\w.]+|\(\))(?P<defines>\[NamedTuple\b)?")
_USER_PREFIX = "__torch__"


def check_lite(model: ModelOnRuntime[LiteRequirements]) -> list[ModelFinding]:
    if model.requirements.gaps:  # the meaning of this bytecode version is not known
        return []
    checker = _FunctionChecker(model)
    return model.requirements.remembered(checker.cache_key(), lambda: list(capped(checker.check_all())))


class _FunctionChecker:
    """Checks the functions of one model on one runtime."""

    def __init__(self, model: ModelOnRuntime[LiteRequirements]) -> None:
        requirements, runtime = model.requirements, model.runtime
        names = dict.fromkeys(use.name for use in requirements.operators)
        self._model = model
        self._operator_findings = {name: tuple(needed_operators.check(NeededOperator(name, runtime))) for name in names}
        self._definitions = {name: model.definition(name) for name in names}
        self._upgraded = upgraded_operators(requirements, runtime, in_lite_interpreter=True)
        self._class_methods = model.class_methods
        self._own_functions = {function.name for function in requirements.functions}

    def cache_key(self) -> Hashable:
        """Everything about the runtime that `check_all` depends on."""
        names, built_with = self._definitions, self._model.built_with
        return (
            tuple(self._operator_findings.values()),
            tuple(self._definitions.values()),
            tuple(map(self._upgraded.get, names)),
            tuple(map(built_with.operators.definitions.get, names)) if built_with else (),
            tuple(self._model.runtime.lite_types.items()),
            self._class_methods,
        )

    def check_all(self) -> Iterator[ModelFinding]:
        for function in self._model.requirements.functions:
            yield from _adjust_for_state_methods(self._check_function(function), function)

    def _check_function(self, function: LiteFunction) -> Iterator[ModelFinding]:
        yield from self._check_types(function)
        callees = {}
        for use in dict.fromkeys(function.operators):
            yield from (replace(finding, methods=(function.name,)) for finding in self._operator_findings[use.name])
            if operator := self._definitions[use.name]:
                callee = Callee(self._upgraded.get(use.name, operator).schema, use.num_args)
                findings = list(self._check_count(callee, function.name))
                yield from findings
                if not any(finding.fails_at for finding in findings):
                    callees[use] = callee
        yield from check_stack(function, [callees.get(use) for use in function.operators])
        yield from self._check_method_calls(function)
        for callee in callees.values():
            yield from self._check_changes(callee, function.name)

    def _check_count(self, callee: Callee, method: str) -> Iterator[ModelFinding]:
        """The loader checks no count. A wrong one shifts the stack when the call runs."""
        schema, passed = callee
        if passed is None or schema.is_vararg:
            return
        if schema.name in self._upgraded:
            yield from upgraded_calls.check(UpgradedCall(schema, passed, method))
        else:
            yield from positional_calls.check(PositionalCall(schema, passed, SAVE_AGAIN, method))

    def _check_changes(self, callee: Callee, method: str) -> Iterator[ModelFinding]:
        if callee.schema.name in self._upgraded:
            return
        for old in self._model.former_schemas(callee.schema):
            passed = len(old.arguments) if callee.num_args is None else min(len(old.arguments), callee.num_args)
            yield from check_changed_call(old, callee.schema, [Slot()] * passed, Convention.STACK, method)

    def _check_method_calls(self, function: LiteFunction) -> Iterator[ModelFinding]:
        """A call by name goes to one of the model's own functions, or to a method of a custom class."""
        if self._class_methods is None:
            return
        called = {function.constants[x].text for opcode, x, _ in function.instructions if opcode == "INTERFACE_CALL"}
        for name in sorted(called - self._own_functions):
            # The class is not known: an operator can return an object of a class that the file never names.
            yield from method_calls.check(MethodCall(name, None, self._class_methods, function.name))

    def _check_types(self, function: LiteFunction) -> Iterator[ModelFinding]:
        # An entry of the type table can use the definitions of the entries before it.
        defined: set[str] = set()
        for spelling in dict.fromkeys(function.types):
            yield from self._check_type(spelling, defined, function.name)
            if spelling.startswith("Union["):
                union = NeededType(spelling, "the lite loader", False, function.name, crashes_loader=True)
                yield from needed_types.check(union)
        # Each type of the signature is read on its own, and a bare class name there needs no definition.
        for spelling in dict.fromkeys(function.signature):
            if not spelling.startswith(_USER_PREFIX):
                yield from self._check_type(spelling, set(), function.name)

    def _check_type(self, spelling: str, defined: set[str], method: str) -> Iterator[ModelFinding]:
        measured = self._model.runtime.lite_types
        for match in _TYPE_WORD.finditer(spelling):
            word = match["word"]
            if word is None or word.startswith(CLASS_PREFIX):
                continue
            if match["defines"]:
                defined.add(word)
            if word.startswith(_USER_PREFIX) or word in defined:
                yield from user_types.check(UserType(word, spelling, defined, method))
            elif word in measured or (measured and not spelling.startswith("Union[")):
                yield from needed_types.check(
                    NeededType(spelling, "this runtime's lite loader", measured.get(word), method)
                )


def _adjust_for_state_methods(findings: Iterable[ModelFinding], function: LiteFunction) -> Iterator[ModelFinding]:
    """The loader calls `__setstate__` itself, and nothing ever calls `__getstate__`."""
    for finding in findings:
        if function.name == "__getstate__" and (finding.fails_at == "call" or call_undecided.made(finding)):
            continue
        if function.name == "__setstate__" and finding.fails_at == "call":
            finding = replace(finding, fails_at="load")
        yield finding
