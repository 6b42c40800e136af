"""Presents the operators, calls and types of each function of a lite interpreter model to the rules."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from schemachk.formats.constants import Reach
from schemachk.formats.lite.check_types import (
    TYPE_FEATURES,
    check_attribute_types,
    check_function_types,
    check_result_types,
)
from schemachk.formats.lite.requirements import LiteCall, LiteFunction, LiteRequirements
from schemachk.formats.lite.stack import check_stack
from schemachk.formats.lite.statement import Callee, stack_effect
from schemachk.formats.lite.subjects import UpgradedCall, upgraded_calls
from schemachk.formats.needs import check_saved_values, has_feature
from schemachk.formats.release_advice import naming_releases
from schemachk.formats.running import SavedCall, check_running, saved_call
from schemachk.formats.upgraders import upgraded_operators
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import SAVE_AGAIN, capped
from schemachk.rules.models.subjects import (
    MethodCall,
    ModelOnRuntime,
    NeededOperator,
    NotChecked,
    PositionalCall,
    check_changed_call,
    method_calls,
    needed_operators,
    positional_calls,
    undecided_calls,
)
from schemachk.rules.models.undecided import call_undecided
from schemachk.schema.binding import Convention, Slot, bind

# torch's attention layers take these shortcuts only under many conditions, and otherwise compute the same result.
_FAST_PATHS = ("aten::_native_multi_head_attention", "aten::_transformer_encoder_layer_fwd")
_MAX_REMEMBERED_PASSES = 1000


def check_lite(model: ModelOnRuntime[LiteRequirements]) -> list[ModelFinding]:
    if model.requirements.gaps:  # the meaning of this bytecode version is not known
        return []
    requirements, runtime = model.requirements, model.runtime
    checker = _FunctionChecker(model)
    findings, calls = requirements.remembered(checker.cache_key(), checker.run)
    return [
        *naming_releases(findings, runtime),
        *check_saved_values(requirements.values, runtime),
        *check_running(calls, runtime),
        *_check_weight_writes(requirements),
    ]


def _check_weight_writes(model: LiteRequirements) -> Iterator[ModelFinding]:
    reason = "it changes a saved tensor in place, which can crash where the flatbuffer is loaded from a path, read-only"
    fix = "load the model from a buffer in memory, or save it as a zip"
    for operator, method in model.weight_writes:
        yield from undecided_calls.check(NotChecked(reason, fix, operator, method))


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
        self._saved_calls: dict[SavedCall, None] = {}

    def cache_key(self) -> Hashable:
        """Everything about the runtime that `run` depends on."""
        names, built_with = self._definitions, self._model.built_with
        return (
            tuple(self._operator_findings.values()),
            tuple(self._definitions.values()),
            tuple(map(self._upgraded.get, names)),
            tuple(map(built_with.operators.definitions.get, names)) if built_with else (),
            tuple(self._model.runtime.lite_types.items()),
            bool(self._model.runtime.loaders),
            tuple(has_feature(self._model.runtime, feature) for feature in TYPE_FEATURES),
            self._class_methods,
        )

    def run(self) -> tuple[list[ModelFinding], list[SavedCall]]:
        """The findings, and the calls that bind."""
        return list(capped(self._check_all())), list(self._saved_calls)

    def _check_all(self) -> Iterator[ModelFinding]:
        yield from check_attribute_types(self._model.requirements, self._model.runtime)
        for function in self._model.requirements.functions:
            findings = _adjust_for_fast_paths(self._check_function(function), function)
            yield from _adjust_for_state_methods(findings, function)

    def _check_function(self, function: LiteFunction) -> Iterator[ModelFinding]:
        is_flatbuffer = self._model.requirements.format == "lite-flatbuffer"
        yield from check_function_types(function, self._model.runtime, is_flatbuffer)
        yield from check_result_types(function, self._model.runtime)
        callees = {}
        can_run = {function.operators[call.operator] for call in function.calls if call.reach is not Reach.NEVER}
        never_run = {function.operators[call.operator] for call in function.calls} - can_run
        for use in dict.fromkeys(function.operators):
            yield from (replace(finding, methods=(function.name,)) for finding in self._operator_findings[use.name])
            if (operator := self._definitions[use.name]) and use not in never_run:
                callee = Callee(self._upgraded.get(use.name, operator).schema, use.num_args)
                findings = list(self._check_count(callee, function.name))
                yield from findings
                if not any(finding.fails_at for finding in findings):
                    callees[use] = callee
        yield from self._check_stack(function, [callees.get(use) for use in function.operators])
        yield from self._check_method_calls(function)
        for callee in callees.values():
            yield from self._check_changes(callee, function.name)
        if function.name != "__getstate__":
            for call in function.calls:
                if call.reach is not Reach.NEVER and (bound := callees.get(function.operators[call.operator])):
                    self._saved_calls[_saved_call(call, bound, function.name)] = None

    def _check_stack(self, function: LiteFunction, callees: list[Callee | None]) -> list[ModelFinding]:
        """This pass is most of the work. Most changes between releases, such as `int` to `SymInt`, cannot affect it."""
        passed_with: set[Hashable] = self._model.requirements.remembered("balanced stacks", set)
        key = id(function), *(callee and stack_effect(callee) for callee in callees)
        findings = [] if key in passed_with else list(check_stack(function, callees))
        if not findings and len(passed_with) < _MAX_REMEMBERED_PASSES:
            passed_with.add(key)
        return findings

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


def _saved_call(call: LiteCall, callee: Callee, method: str) -> SavedCall:
    schema, constants = callee.schema, {}
    if call.constants and not schema.is_vararg:
        passed = len(schema.arguments) if callee.num_args is None else callee.num_args
        targets = bind(schema, [Slot()] * passed, Convention.STACK).targets
        by_slot = {passed - 1 - depth: value for depth, value in call.constants}
        constants = {targets[slot]: value for slot, value in by_slot.items() if slot in targets}
    return saved_call(schema, constants, call.reach, (method,), in_lite_interpreter=True)


def _adjust_for_fast_paths(findings: Iterable[ModelFinding], function: LiteFunction) -> Iterator[ModelFinding]:
    always_run = {function.operators[call.operator].name for call in function.calls if call.reach is Reach.ALWAYS}
    for finding in findings:
        if finding.fails_at == "call" and finding.operator in _FAST_PATHS and finding.operator not in always_run:
            message = f"{finding.message}; the call is a fast path that may never run"
            finding = replace(finding, severity="warning", fails_at=None, message=message)
        yield finding


def _adjust_for_state_methods(findings: Iterable[ModelFinding], function: LiteFunction) -> Iterator[ModelFinding]:
    """The loader calls `__setstate__` itself, and nothing ever calls `__getstate__`."""
    for finding in findings:
        if function.name == "__getstate__" and (finding.fails_at == "call" or call_undecided.made(finding)):
            continue
        if function.name == "__setstate__" and finding.fails_at == "call":
            finding = replace(finding, fails_at="load")
        yield finding
