"""Infers the type of each value in a TorchScript model, and presents its operators and calls to the rules.

The loader compiles all saved code, so a call that does not bind makes the model fail at load.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from schemachk.domain import features
from schemachk.domain.requirements import OperatorUse
from schemachk.formats.needs import check_feature, check_saved_values
from schemachk.formats.release_advice import naming_releases
from schemachk.formats.running import SavedCall, check_running, saved_call
from schemachk.formats.torchscript.overloads import Match, call_values, resolve
from schemachk.formats.torchscript.requirements import UNKNOWN, ScriptRequirements, Step, derive, split
from schemachk.formats.torchscript.subjects import CompiledCall, compiled_calls
from schemachk.formats.upgraders import upgraded_operators
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import MAX_FINDINGS, shortened
from schemachk.rules.models.subjects import (
    MethodCall,
    ModelOnRuntime,
    NeededOperator,
    NeededPythonType,
    NeededType,
    NotChecked,
    UnpackedResult,
    check_changed_call,
    method_calls,
    needed_operators,
    needed_python_types,
    needed_types,
    undecided_calls,
    unpacked_results,
)
from schemachk.rules.models.undecided import call_undecided
from schemachk.schema.binding import Convention, Slot
from schemachk.schema.types import CLASS_PREFIX

_MKLDNN_CONSTANT = "prim::ConstantMKLDNNTensor"

# The type of a step's value, the findings about the step, and the overload of a call that binds.
_Compiled = tuple[str, list[ModelFinding], Match | None]


def check_torchscript(model: ModelOnRuntime[ScriptRequirements]) -> Iterator[ModelFinding]:
    requirements, runtime = model.requirements, model.runtime
    measured = runtime.script_types
    for word in requirements.type_words:
        if word in measured:
            yield from needed_types.check(NeededType(word, "this runtime", measured[word]))
    yield from check_saved_values(requirements.values, runtime)
    for method, names in requirements.returned_classes.items():
        for name in names:
            yield from needed_python_types.check(NeededPythonType(name.removeprefix("__torch__."), method))
    compiler = _Compiler(model)
    findings, calls = requirements.remembered(compiler.cache_key(), compiler.run)
    if OperatorUse(_MKLDNN_CONSTANT, None) in requirements.operators:
        yield from check_feature(runtime, features.MKLDNN_CONSTANT)
        findings = [finding for finding in findings if not call_undecided.made(finding)]  # those that take its value
    yield from naming_releases(findings, runtime, any_overload=True)
    yield from check_running(calls, runtime)


class _Compiler:
    """Goes through the steps of one model on one runtime."""

    def __init__(self, model: ModelOnRuntime[ScriptRequirements]) -> None:
        requirements, runtime, built_with = model.requirements, model.runtime, model.built_with
        upgraded = upgraded_operators(requirements, runtime, in_lite_interpreter=False)
        self._requirements = requirements
        self._class_methods = model.class_methods if requirements.classes else None
        self._operator_findings = {}
        self._overloads = {}
        self._former_overloads = {}
        for name, _ in requirements.operators:
            needed = NeededOperator(name, runtime, any_overload=True)
            self._operator_findings[name] = tuple(needed_operators.check(needed))
            self._overloads[name] = tuple([upgraded.get(overload.name, overload) for overload in needed.definitions])
            if built_with:
                self._former_overloads[name] = tuple(built_with.operators.overloads(name))
        self._calls: dict[tuple[str, tuple[str, ...], tuple[str, ...]], _Compiled] = {}

    def cache_key(self) -> Hashable:
        """Everything about the runtime that `run` depends on."""
        by_operator = (self._operator_findings, self._overloads, self._former_overloads)
        return *(tuple(table.values()) for table in by_operator), self._class_methods

    def run(self) -> tuple[list[ModelFinding], list[SavedCall]]:
        """The findings, and the calls that bind."""
        types: list[str] = []
        calls: dict[SavedCall, dict[str, None]] = {}
        functions_with: dict[ModelFinding, dict[str, None]] = {}
        for index, step in enumerate(self._requirements.steps):
            type_, findings, match = self._compile(step, tuple([types[operand] for operand in step.operands]))
            types.append(type_)
            if len(functions_with) > MAX_FINDINGS:  # more would not be shown
                return list(functions_with), []
            functions = self._requirements.functions_by_step.get(index, ())
            if match is not None:
                calls.setdefault(self._saved_call(index, match), {}).update(dict.fromkeys(functions))
            for finding in findings:
                functions_with.setdefault(finding, {}).update(dict.fromkeys(functions))
        findings = [replace(finding, methods=tuple(functions)) for finding, functions in functions_with.items()]
        if any(finding.fails_at == "load" for finding in findings):
            # The result of a failed call has no type. To report each call that takes it would only be noise.
            findings = [finding for finding in findings if not call_undecided.made(finding)]
        return findings, [call._replace(methods=tuple(functions)) for call, functions in calls.items()]

    def _saved_call(self, index: int, match: Match) -> SavedCall:
        steps = self._requirements.steps
        constants = {
            match.targets[slot]: constant
            for slot, operand in enumerate(steps[index].operands)
            if (constant := steps[operand].constant) and slot in match.targets
        }
        return saved_call(
            match.operator.schema, constants, self._requirements.reach[index], (), in_lite_interpreter=False
        )

    def _compile(self, step: Step, types: tuple[str, ...]) -> _Compiled:
        if step.kind != "call":
            return derive(step, types, self._requirements.members), list(self._check_step(step, types)), None
        key = step.detail, types, step.keywords
        if key not in self._calls:
            self._calls[key] = self._compile_call(*key)
        return self._calls[key]

    def _compile_call(self, name: str, types: tuple[str, ...], keywords: tuple[str, ...]) -> _Compiled:
        overloads, findings = self._overloads[name], list(self._operator_findings[name])
        has_several_builds = len({overload.name for overload in overloads}) < len(overloads)
        if not overloads or has_several_builds:
            return UNKNOWN, findings, None
        values = call_values(types, keywords)
        spelled = (f"{value.name}={type_}" if value.name else type_ for value, type_ in zip(values, types, strict=True))
        shown = shortened(", ".join(spelled))
        match = resolve(overloads, types, keywords)
        findings += compiled_calls.check(CompiledCall(name, shown, overloads, match.operator if match else None))
        if match is None:
            return UNKNOWN, findings, None
        if not match.is_sure:
            reason = f"the type of an argument in `({shown})` could not be inferred, so the overload is not certain"
            findings += undecided_calls.check(NotChecked(reason, operator=name))
        former = resolve(self._former_overloads.get(name, ()), types, keywords)
        if former is not None and former.operator.text != match.operator.text:
            slots = [Slot(value.name, value.by_keyword) for value in values]
            findings += check_changed_call(former.operator.schema, match.operator.schema, slots, Convention.KEYWORDS)
        return match.result, findings, match

    def _check_step(self, step: Step, types: tuple[str, ...]) -> Iterator[ModelFinding]:
        if step.kind == "unpack":
            head, items = split(types[0])
            if head not in (UNKNOWN, "List"):
                source = self._requirements.steps[step.operands[0]]
                operator = source.detail if source.kind == "call" else None
                returned = len(items) if head == "Tuple" else 1
                yield from unpacked_results.check(UnpackedResult(operator, int(step.detail), returned))
        elif step.kind == "member" and types[0].startswith(CLASS_PREFIX) and self._class_methods is not None:
            yield from method_calls.check(MethodCall(step.detail, types[0], self._class_methods))
