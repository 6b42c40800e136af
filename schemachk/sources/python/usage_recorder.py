"""Records what `lint` needs to know about a registration, besides its schema and its dispatch key."""

from __future__ import annotations

import ast
from typing import Protocol

from schemachk.domain.declarations import Condition
from schemachk.domain.usage import CustomOpFeature, InferredOperator, Lifetime
from schemachk.location import Location
from schemachk.sources.python.modules import ParsedModule
from schemachk.sources.python.signatures import python_kernel
from schemachk.sources.python.values import (
    UNBOUND,
    CallArguments,
    External,
    Modelled,
    ProjectFunction,
    PythonScope,
    Value,
)
from schemachk.sources.scan_result import HOLE, ScanResult, qualified


class InterpreterState(Protocol):
    """What the models of `torch.library` need from the interpreter."""

    found: ScanResult
    conditions: tuple[Condition, ...]
    is_tried: bool

    def evaluate(self, node: ast.expr, scope: PythonScope) -> Value: ...

    def location_of(self, name: str) -> Location: ...

    def active_calls(self) -> list[tuple[ast.expr, ParsedModule]]: ...

    def unread_code(self) -> str: ...


class UsageRecorder:
    """Fills in the `PythonUsage` of the interpreter's result."""

    def __init__(self, interpreter: InterpreterState) -> None:
        self._interpreter = interpreter
        # A wrapper infers a schema first, and gives it a name later. Until then its features wait here.
        self._waiting: list[CustomOpFeature] = []
        self._waiting_schema = ""

    def kernel(self, name: str, function: Value, is_fake: bool, takes_keyset: Value = False) -> None:
        if HOLE in name or not isinstance(takes_keyset, bool | None):
            return
        if kernel := python_kernel(name.removesuffix(".default"), function, is_fake, bool(takes_keyset)):
            self._interpreter.found.python.kernels[kernel._replace(is_guarded=self._is_guarded())] = None

    def side_effect(self, operator: Value, namespace: str | None = None) -> None:
        if not isinstance(operator, ProjectFunction):  # `has_side_effect` also marks plain functions
            name = qualified(namespace, operator_name(operator))
            self._interpreter.found.python.side_effects.add(name.replace(HOLE, "*"))

    def namespace_owner(self, namespace: str) -> None:
        """Only a library that is a global of its module is certain to stay alive."""
        call, module = self._interpreter.active_calls()[-1]
        for statement in module.global_assignments:
            name = ast.unparse(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)
            if statement.value is call and not any(end in module.text for end in (f"del {name}", f"{name}._destroy")):
                conditions = frozenset(self._interpreter.conditions)
                self._interpreter.found.own_namespace(
                    namespace, Location(module.path, call.lineno), "Python", conditions
                )

    def block_lifetime(self) -> Lifetime | None:
        """For a `_scoped_library` that is being made."""
        call, module = self._interpreter.active_calls()[-1]
        block = module.with_block(call)
        return Lifetime(block=(module.path, block.lineno, block.end_lineno or block.lineno)) if block else None

    def inferred(self, schema: str, function: Value, mutates: Value) -> None:
        from schemachk.sources.python.custom_op_features import signature_features

        self._waiting, self._waiting_schema = [], schema
        if not isinstance(function, ProjectFunction) or function.is_wrapped:
            return
        modules = {function.scope.module, *(module for _, module in self._interpreter.active_calls())}
        if not any(module.edits_signatures for module in modules):
            self._waiting = list(signature_features(function, mutates, self._interpreter.evaluate))

    def makes_operator(self, maker: str, text: str, arguments: CallArguments) -> None:
        """For a call of `custom_op` or `triton_op`, which is the `maker`. `text` is the operator's whole schema."""
        from schemachk.sources.python.custom_op_features import schema_features

        mutates, tags, schema = (arguments.get(None, name) for name in ("mutates_args", "tags", "schema"))
        features = self._waiting if schema is None else []
        if HOLE not in text and tags is None:  # some tags lift these limits
            has_devices = isinstance(arguments.get(None, "device_types"), str | list | tuple)
            features += schema_features(text, mutates, schema is not None, has_devices)
        if not arguments.has_unknown_rest and arguments.find(None, "mutates_args", default=UNBOUND) is UNBOUND:
            advice = "pass `mutates_args=()`, or the names of the arguments that it writes"
            features.append(CustomOpFeature("mutates_args missing", f"a `{maker}` with no `mutates_args`", advice))
        if "tags" in arguments.keywords:
            features.append(CustomOpFeature("tags", f"`tags` as an option of `{maker}`", "leave it out there"))
        call, module = self._interpreter.active_calls()[-1]
        if f"torch.library.{maker}" in module.source(call):  # under another name, it may have a fallback
            advice = "use `torch.library.define` and `impl`"
            features.insert(0, CustomOpFeature(f"function {maker}", f"`torch.library.{maker}`, which it lacks", advice))
        self._waiting, self._waiting_schema = features, text

    def defines(self, name: str, text: str) -> None:
        interpreter, features, self._waiting = self._interpreter, self._waiting, []
        is_that_schema = self._waiting_schema in text or HOLE in text
        if features and is_that_schema and HOLE not in name and not interpreter.is_tried:
            operator = InferredOperator(name, tuple(features), interpreter.location_of(text), self._is_guarded())
            interpreter.found.python.inferred[operator] = None

    def _is_guarded(self) -> bool:
        """Whether the running code is conditional, in a file that may choose by the release of torch."""
        modules = (module for _, module in self._interpreter.active_calls())
        return bool(self._interpreter.conditions) and any(module.may_test_release for module in modules)


def operator_name(operator: Value) -> str:
    """The name of an operator that is given as a string, as `torch.ops.namespace.name` or as a `custom_op`."""
    if isinstance(operator, External) and operator.name.startswith("torch.ops."):
        return operator.name.removeprefix("torch.ops.").replace(".", "::", 1).removesuffix(".default")
    name = operator.attributes.get("_qualname") if isinstance(operator, Modelled) else operator
    return name if isinstance(name, str) else HOLE
