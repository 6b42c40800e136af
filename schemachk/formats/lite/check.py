"""Holds each function of a lite interpreter model to a runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from schemachk.domain.operators import Operator, OperatorSet
from schemachk.domain.requirements import OperatorUse
from schemachk.domain.runtime import Runtime
from schemachk.formats.lite.requirements import LiteFunction, LiteRequirements
from schemachk.formats.lite.stack import stack_findings
from schemachk.formats.lite.statement import Callee
from schemachk.formats.lite.types import type_findings
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.common import SAVE_AGAIN, definition, upgraded_operators
from schemachk.rules.unmoved.drift import drift_findings, former_schemas
from schemachk.rules.unmoved.finding import capped, failure, shortened
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.model import Schema
from schemachk.text import count, quoted


def lite_findings(needs: LiteRequirements, runtime: Runtime, built_with: OperatorSet | None) -> Iterator[ModelFinding]:
    if needs.gaps:
        return
    upgraded = upgraded_operators(needs, runtime, is_lite=True)
    found = {name: definition(name, runtime) for name, _ in needs.operators}
    former = tuple(built_with.definitions.get(name) for name in found) if built_with else ()
    methods = runtime.methods if set(needs.classes) <= (runtime.operators.classes or set()) else None
    key = (tuple(found.values()), tuple(map(upgraded.get, found)), former, tuple(runtime.lite_types.items()), methods)
    own_names = {function.name for function in needs.functions}

    def walk(function: LiteFunction) -> Iterator[ModelFinding]:
        name, uses = function.name, dict.fromkeys(function.operators)
        resolved = {use: _resolve(use, found[use.name], upgraded.get(use.name), name) for use in uses}
        entries = [resolved[use] for use in function.operators]
        callees = [entry if isinstance(entry, Callee) else None for entry in entries]
        yield from type_findings(function, runtime)
        yield from (entry for entry in resolved.values() if isinstance(entry, ModelFinding))
        yield from stack_findings(function, callees)
        yield from _method_findings(function, own_names, methods)
        for schema, num_args in filter(None, callees):
            for old in former_schemas(schema, built_with) if schema.name not in upgraded else ():
                call = [Slot()] * min(len(old.arguments), len(old.arguments) if num_args is None else num_args)
                yield from drift_findings(old, schema, call, Convention.STACK, function.name)

    findings = (finding for function in needs.functions for finding in _staged(walk(function), function))
    yield from needs.remembered(key, lambda: list(capped(findings)))


def _resolve(
    use: OperatorUse, found: Operator | ModelFinding, upgrader: Operator | None, method: str
) -> Callee | ModelFinding:
    """What an entry of the operator table calls on this runtime, or why it cannot."""
    if isinstance(found, ModelFinding):
        return replace(found, methods=(method,))
    schema = (upgrader or found).schema
    return _count_failure(use, schema, upgrader is not None, method) or Callee(schema, use.num_args)


def _count_failure(use: OperatorUse, schema: Schema, is_upgraded: bool, method: str) -> ModelFinding | None:
    """Nothing checks a count at load. A wrong one shifts the stack when the call runs."""
    if use.num_args is None or schema.is_vararg:
        return None
    passed, arity = f"the model passes {count(use.num_args, 'argument')}", len(schema.arguments)
    if is_upgraded and use.num_args != arity:
        message = f"{passed}, and the upgrader that its operator version calls for takes exactly {arity}"
        return failure("upgrader-arity", message, SAVE_AGAIN, "call", use.name, method)
    if use.num_args > arity:
        message = f"{passed}, and this runtime takes at most {arity}: {schema}"
        fix = "leave the newer arguments at their defaults and save again, or use a runtime that has them"
        return failure("too-many-args", message, fix, "call", use.name, method)
    if missing := bind(schema, [Slot()] * use.num_args, Convention.STACK).missing:
        names = quoted(schema.arguments[index].name for index in missing)
        return failure(
            "no-default", f"{passed}, and this runtime has no default for {names}", SAVE_AGAIN, "call", use.name, method
        )
    return None


def _method_findings(
    function: LiteFunction, own_names: set[str], methods: frozenset[str] | None
) -> Iterator[ModelFinding]:
    """A call by name goes to one of the model's own functions, or to a method of a custom class."""
    called = {function.constants[x].text for opcode, x, _ in function.instructions if opcode == "INTERFACE_CALL"}
    if called and methods is not None:
        # An operator can return an object of a class that the file never names.
        for name in sorted(called - own_names - {method.rpartition(".")[2] for method in methods}):
            message = f"no custom class of this runtime has the method `{shortened(name)}`"
            yield failure(
                "missing-method", message, "use the library that the model was saved with", "call", method=function.name
            )


def _staged(findings: Iterable[ModelFinding], function: LiteFunction) -> Iterator[ModelFinding]:
    """The loader calls `__setstate__` itself, and nothing ever calls `__getstate__`."""
    for finding in findings:
        is_at_call = finding.fails_at == "call" or finding.rule == "call-undecided"
        if function.name == "__setstate__" and finding.fails_at == "call":
            yield replace(finding, fails_at="load")
        elif function.name != "__getstate__" or not is_at_call:
            yield finding
