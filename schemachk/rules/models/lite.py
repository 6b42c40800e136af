"""Holds each function of a lite interpreter model to a runtime."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from schemachk.inventory.lite import LiteFunction, LiteNeeds
from schemachk.inventory.needs import OperatorUse
from schemachk.inventory.operators import Operator
from schemachk.inventory.runtime import Runtime
from schemachk.rules.models.common import SAVE_AGAIN, class_findings, loader_findings, missing_operator
from schemachk.rules.models.finding import doubt, failure
from schemachk.rules.models.lite_stack import stack_findings
from schemachk.rules.models.lite_statement import Callee
from schemachk.rules.models.lite_types import type_findings
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.model import Schema
from schemachk.verdicts import ModelFinding
from schemachk.wording import count, quoted


def lite_findings(needs: LiteNeeds, runtime: Runtime) -> Iterator[ModelFinding]:
    yield from loader_findings(needs, runtime)
    if needs.gaps:
        return
    yield from class_findings(needs, runtime)
    upgraded = {
        upgrader.old.name: upgrader.old
        for upgrader in sorted(runtime.upgraders, key=lambda upgrader: -upgrader.below_version)
        if upgrader.serves_lite and (needs.operator_version or 0) < upgrader.below_version
    }
    for function in needs.functions:
        entries = [_resolve(use, runtime, upgraded.get(use.name), function.name) for use in function.operators]
        findings = [
            *type_findings(function, runtime),
            *(entry for entry in entries if isinstance(entry, ModelFinding)),
            *stack_findings(function, [entry if isinstance(entry, Callee) else None for entry in entries]),
            *_method_findings(function, needs, runtime),
        ]
        yield from _staged(findings, function)


def _resolve(use: OperatorUse, runtime: Runtime, upgrader: Operator | None, method: str) -> Callee | ModelFinding:
    """What an entry of the operator table calls on this runtime, or why it cannot."""
    definitions = runtime.operators.definitions.get(use.name, ())
    if not definitions:
        return missing_operator(use.name, runtime.operators, method)
    if len(definitions) > 1:
        message = "the runtime defines it in several ways, by build"
        return doubt("call-undecided", message, "check against one build", use.name, method)
    schema = (upgrader or definitions[0]).schema
    return _count_failure(use, schema, upgrader is not None, method) or Callee(schema, use.num_args)


def _count_failure(use: OperatorUse, schema: Schema, is_upgraded: bool, method: str) -> ModelFinding | None:
    """Nothing checks a count at load. A wrong one shifts the stack when the call runs."""
    if use.num_args is None or schema.is_vararg:
        return None
    passed, arity = f"the model passes {count(use.num_args, 'argument')}", len(schema.arguments)
    if is_upgraded and use.num_args != arity:
        message = f"{passed}, and the upgrader that its operator version calls for takes exactly {arity}"
        fix = f"{SAVE_AGAIN}, or as bytecode version 5, which passes every argument"
        return failure("upgrader-arity", message, fix, "call", use.name, method)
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


def _method_findings(function: LiteFunction, needs: LiteNeeds, runtime: Runtime) -> Iterator[ModelFinding]:
    """A call by name goes to one of the model's own functions, or to a method of a custom class."""
    called = {function.constants[x].text for opcode, x, _ in function.instructions if opcode == "INTERFACE_CALL"}
    if called and runtime.methods is not None and set(needs.classes) <= (runtime.operators.classes or set()):
        # An operator can return an object of a class that the file never names.
        known = {other.name for other in needs.functions} | {method.rpartition(".")[2] for method in runtime.methods}
        for name in sorted(called - known):
            message = f"no custom class of this runtime has the method `{name}`"
            yield failure(
                "missing-method", message, "use the library that the model was saved with", "call", method=function.name
            )


def _staged(findings: list[ModelFinding], function: LiteFunction) -> Iterator[ModelFinding]:
    """The loader calls `__setstate__` itself, and nothing ever calls `__getstate__`."""
    for finding in findings:
        is_at_call = finding.fails_at == "call" or finding.rule == "call-undecided"
        if function.name == "__setstate__" and finding.fails_at == "call":
            yield replace(finding, fails_at="load")
        elif function.name != "__getstate__" or not is_at_call:
            yield finding
