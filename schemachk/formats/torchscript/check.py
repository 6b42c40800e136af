"""Holds a TorchScript model to a runtime, which compiles all of its code at load."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.domain.runtime import Runtime
from schemachk.formats.torchscript.overloads import call_slots, resolve
from schemachk.formats.torchscript.requirements import UNKNOWN, ScriptRequirements, Step, derive, split
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.common import (
    SAVE_AGAIN,
    TRY_IT,
    definition,
    missing_operator,
    upgraded_operators,
)
from schemachk.rules.unmoved.drift import drift_findings
from schemachk.rules.unmoved.finding import MAX_FINDINGS, doubt, failure, shortened
from schemachk.schema.binding import Convention
from schemachk.schema.types import CLASS_PREFIX
from schemachk.text import count

Overloads = Mapping[str, tuple[Operator, ...]]


def script_findings(
    needs: ScriptRequirements, runtime: Runtime, built_with: OperatorSet | None
) -> Iterator[ModelFinding]:
    for word in needs.type_words:
        if runtime.script_types.get(word) is False:
            yield failure(
                "unsupported-type", f"this runtime cannot read the type `{word}`", "use another type in the model"
            )
    upgraded = upgraded_operators(needs, runtime, is_lite=False)
    overloads, unusable = {}, {}
    for name, _ in needs.operators:
        found = runtime.operators.overloads(name)
        overloads[name] = tuple([upgraded.get(operator.name, operator) for operator in found])
        if not found:
            unusable[name] = missing_operator(name, runtime.operators)
        elif len({operator.name for operator in found}) < len(found):
            outcomes = (definition(operator.name, runtime) for operator in found)
            unusable[name] = next(outcome for outcome in outcomes if isinstance(outcome, ModelFinding))
    former = {name: tuple(built_with.overloads(name)) for name in overloads} if built_with else {}
    methods = runtime.methods if needs.classes and set(needs.classes) <= (runtime.operators.classes or set()) else None
    key = (*overloads.values(), *former.values(), *unusable.values(), methods)
    yield from needs.remembered(key, lambda: _Compiler(needs, overloads, unusable, former, methods).run())


class _Compiler:
    """`former` holds the overloads of `--built-with`, and `methods` those of custom classes, where they are known."""

    def __init__(
        self,
        needs: ScriptRequirements,
        overloads: Overloads,
        unusable: Mapping[str, ModelFinding],
        former: Overloads,
        methods: frozenset[str] | None,
    ) -> None:
        self._needs = needs
        self._overloads = overloads
        self._unusable = unusable
        self._former = former
        self._methods = methods
        self._calls: dict[tuple[str, tuple[str, ...], tuple[str, ...]], tuple[str, list[ModelFinding]]] = {}

    def run(self) -> list[ModelFinding]:
        types: list[str] = []
        users: dict[ModelFinding, dict[str, None]] = {}
        for index, step in enumerate(self._needs.steps):
            given = tuple([types[operand] for operand in step.operands])
            if step.kind == "call":
                type_, findings = self._call(step, given)
            else:
                type_, findings = derive(step, given, self._needs.members), list(self._misuses(step, given))
            types.append(type_)
            if len(users) > MAX_FINDINGS:  # more would not be shown
                return list(users)
            for finding in findings:
                users.setdefault(finding, {}).update(dict.fromkeys(self._needs.users.get(index, ())))
        # The result of a call that failed has no type, which says nothing more about the calls that take it.
        has_failed = any(finding.fails_at == "load" for finding in users)
        kept = (finding for finding in users if not (has_failed and finding.rule == "call-undecided"))
        return [replace(finding, methods=tuple(users[finding])) for finding in kept]

    def _call(self, step: Step, given: tuple[str, ...]) -> tuple[str, list[ModelFinding]]:
        key = step.detail, given, step.keywords
        if key not in self._calls:
            self._calls[key] = self._compile_call(*key)
        return self._calls[key]

    def _compile_call(
        self, name: str, given: tuple[str, ...], keywords: tuple[str, ...]
    ) -> tuple[str, list[ModelFinding]]:
        if name in self._unusable:
            return UNKNOWN, [self._unusable[name]]
        slots = call_slots(given, keywords)
        spelled = (f"{slot.name}={type_}" if slot.name else type_ for slot, type_ in zip(slots, given, strict=True))
        shown = shortened(", ".join(spelled))
        overloads = self._overloads[name]
        found = resolve(overloads, given, keywords)
        if found is None:
            has = overloads[0].text if len(overloads) == 1 else count(len(overloads), "other")
            message = f"no overload takes `({shown})`; this runtime has {has}"
            return UNKNOWN, [
                failure("no-overload-fits", message, f"{SAVE_AGAIN}, or use a runtime that takes it", operator=name)
            ]
        findings = []
        if not found.is_sure:
            message = f"the type of an argument in `({shown})` could not be inferred, so the overload is not certain"
            findings.append(doubt("call-undecided", message, TRY_IT, name))
        meant = resolve(self._former[name], given, keywords) if self._former.get(name) else None
        if meant is not None and meant.operator.text != found.operator.text:
            findings += drift_findings(meant.operator.schema, found.operator.schema, slots, Convention.KEYWORDS)
        return found.result, findings

    def _misuses(self, step: Step, given: tuple[str, ...]) -> Iterator[ModelFinding]:
        if step.kind == "unpack":
            head, items = split(given[0])
            returned = len(items) if head == "Tuple" else 1
            if head not in (UNKNOWN, "List") and returned != int(step.detail):
                source = self._needs.steps[step.operands[0]]
                message = f"the model takes {count(int(step.detail), 'result')}, and this runtime returns {returned}"
                yield failure(
                    "result-mismatch", message, SAVE_AGAIN, operator=source.detail if source.kind == "call" else None
                )
        elif step.kind == "member" and given[0].startswith(CLASS_PREFIX) and self._methods is not None:
            names = (f"{given[0]}.{step.detail}{suffix}" for suffix in ("", "_getter"))
            if self._methods.isdisjoint(names):
                owner = given[0].removeprefix(CLASS_PREFIX).replace(".", "::")
                message = f"this runtime's class has no method `{step.detail}`"
                yield failure(
                    "missing-method", message, "use the library that the model was saved with", operator=owner
                )
