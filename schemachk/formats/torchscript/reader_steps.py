"""Turns saved TorchScript into steps. In saved code, every operation is a call and every cast is explicit."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence

from schemachk.containers import require_within
from schemachk.formats.constants import Constant, Reach, notable
from schemachk.formats.torchscript.reader_declarations import Declarations, dotted, within_limit
from schemachk.formats.torchscript.reader_syntax import KEYWORD_SUFFIX, Code
from schemachk.formats.torchscript.requirements import UNKNOWN, Step, derive
from schemachk.schema.types import CLASS_PREFIX

MAX_SLICED_ITEMS = 100_000
MAX_ARGUMENTS = 5000

_CONVERSIONS = {**{name: name for name in ("int", "float", "bool", "str", "complex")}, "print": "NoneType"}
_CASTS = ("annotate", "unchecked_cast", "uninitialized")

Scope = ChainMap[str, int]


def _look_up(name: str, scope: Scope) -> int | None:
    """The step of a variable. This is several times faster than `scope.get`."""
    for names in scope.maps:
        if name in names:
            return names[name]
    return None


class StepWriter:
    """Goes through functions and records a step for each value. Its methods return the index of that step.

    `constants` are the types of the values that the code calls `CONSTANTS.c0`, `CONSTANTS.c1` and so on.
    `attributes` has the notable values of the saved objects, by `class.attribute`.
    """

    def __init__(
        self, code: Code, declarations: Declarations, constants: Sequence[str], attributes: Mapping[str, Constant]
    ) -> None:
        self.call_graph: dict[str, dict[int | str, Reach]] = {}
        self.steps: list[Step] = []
        self.functions_by_step: dict[int, dict[str, None]] = {}
        self.gaps: set[str] = set()
        self._code = code
        self._declarations = declarations
        self._constants = {f"CONSTANTS.c{index}": type_ for index, type_ in enumerate(constants)}
        self._indices: dict[Step, int] = {}
        self._known_steps: dict[tuple[str, Constant | None], int] = {}
        self._attributes = attributes
        self._callees: dict[int | str, Reach] = {}
        self._reach = Reach.ALWAYS
        self._function = ""
        self._sliced_items = 0

    def function(self, qualified_name: str, name: str, node: ast.FunctionDef) -> None:
        self._callees = self.call_graph[qualified_name] = {}
        self._function = within_limit(name).replace(KEYWORD_SUFFIX, "")
        self._body(node, ChainMap())

    def _body(self, node: ast.FunctionDef, outer: Scope) -> int:
        """The step of the function's result."""
        parameters = {given.arg: self._typed(given.annotation) for given in (*node.args.args, *node.args.kwonlyargs)}
        scope = outer.new_child(parameters)
        self._block(self._code.statements(node), scope)
        return scope.maps[0].get("return", self._known("NoneType"))

    def _block(self, statements: Iterable[ast.stmt], scope: Scope) -> None:
        for node in statements:
            match node:
                case ast.Assign(targets=[target]):
                    self._assign(target, self._value(node.value, scope), scope)
                case ast.Expr() | ast.Return():
                    value = self._value(node.value, scope) if node.value else self._known("NoneType")
                    if isinstance(node, ast.Return):
                        scope["return"] = value
                case ast.AnnAssign(value=ast.expr() as given):
                    self._value(given, scope)
                    self._assign(node.target, self._typed(node.annotation), scope)
                case ast.If():
                    self._branches(node, scope)
                case ast.For() | ast.While():
                    # A variable that a loop carries keeps the type that it had before.
                    inner = scope.new_child()
                    self._value(node.iter if isinstance(node, ast.For) else node.test, scope)
                    if isinstance(node, ast.For):
                        self._assign(node.target, self._known("int"), inner)
                    self._branch(node.body, inner, Reach.MAYBE)
                case ast.With(items=[item]):
                    enter = self._step(Step("member", "__enter__", (self._value(item.context_expr, scope),)))
                    if item.optional_vars:
                        self._assign(item.optional_vars, self._step(Step("result", "", (enter,))), scope)
                    self._block(node.body, scope)
                case ast.FunctionDef():  # the body of a `fork`
                    scope[node.name] = self._step(Step("Future", "", (self._body(node, scope),)))
                case ast.Pass():
                    pass
                case _:
                    self._unread(node)

    def _branches(self, node: ast.If, scope: Scope) -> None:
        test = self.steps[self._value(node.test, scope)]
        branches = scope.new_child(), scope.new_child()
        self._branch(node.body, branches[0], Reach.IF_CUDA if test.detail == "prim::is_cuda" else Reach.MAYBE)
        self._branch(node.orelse, branches[1], Reach.MAYBE)
        for name in {**branches[0].maps[0], **branches[1].maps[0]}:
            if all(name in branch for branch in branches):
                scope[name] = self._step(Step("either", "", tuple(branch[name] for branch in branches)))

    def _branch(self, statements: Iterable[ast.stmt], scope: Scope, reach: Reach) -> None:
        outer, self._reach = self._reach, min(self._reach, reach)
        self._block(statements, scope)
        self._reach = outer

    def _record_call(self, callee: int | str) -> None:
        self._callees[callee] = max(self._reach, self._callees.get(callee, self._reach))

    def _assign(self, target: ast.expr, value: int, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple):
            whole = self._step(Step("unpack", str(len(target.elts)), (value,)))
            for index, item in enumerate(target.elts):
                self._assign(item, self._step(Step("item", str(index), (whole,))), scope)
        else:
            self._value(target, scope)

    def _value(self, node: ast.expr, scope: Scope) -> int:
        match node:
            case ast.Name(id=name):
                found = _look_up(name, scope)
                return self._known("float" if name in ("inf", "nan") else UNKNOWN) if found is None else found
            case ast.Constant(value=value):
                return self._known(type(value).__name__, notable(value))
            case ast.Call():
                return self._call(node, scope)
            case ast.Attribute():
                name = dotted(node) or ""
                if name.startswith("__torch__."):
                    return self._known(self._declarations.value_type(name), name)
                if name in self._constants:
                    return self._known(self._constants[name])
                return self._member(self._value(node.value, scope), node.attr)
            case ast.List() | ast.Tuple():
                return self._step(
                    Step("List" if isinstance(node, ast.List) else "Tuple", "", self._values(node.elts, scope))
                )
            case ast.Dict():
                items = [item for pair in zip(node.keys, node.values, strict=True) for item in pair if item]
                return self._step(Step("Dict", "", self._values(items, scope)))
            case ast.Subscript():
                return self._subscript(node, scope)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=value)):
                return self._known(type(value).__name__)
            case ast.UnaryOp(op=ast.USub()):
                return self._value(node.operand, scope)
            case ast.BinOp(right=ast.Constant(value=complex())):
                return self._known("complex")
        return self._unread(node)

    def _member(self, owner: int, name: str) -> int:
        member = self._step(Step("member", name, (owner,)))
        step, qualified_name = self.steps[member], f"{self.steps[owner].detail}.{name}"
        if step.kind != "known":
            return member
        if qualified_name in self._declarations.functions:
            return self._known(step.detail, qualified_name)
        return self._known(step.detail, self._attributes.get(qualified_name))

    def _values(self, nodes: Sequence[ast.expr], scope: Scope) -> tuple[int, ...]:
        return tuple([self._value(node, scope) for node in nodes])

    def _subscript(self, node: ast.Subscript, scope: Scope) -> int:
        whole = self._value(node.value, scope)
        match node.slice:
            case ast.Slice(lower=ast.Constant(value=int(start)), upper=ast.Constant(value=int(stop))) if stop < 1000:
                self._sliced_items += max(0, stop - start)
                require_within(self._sliced_items, MAX_SLICED_ITEMS, "items in slices of tuples")
                items = (self._step(Step("item", str(index), (whole,))) for index in range(start, stop))
                return self._step(Step("Tuple", "", tuple(items)))
            case ast.Constant(value=int(index)) if index < 1 << 63:
                return self._step(Step("item", str(int(index)), (whole,)))
            case ast.UnaryOp(operand=ast.Constant(value=int(index))) if index < 1 << 63:
                return self._step(Step("item", str(-index), (whole,)))
        self._value(node.slice, scope)
        return self._step(Step("item", "", (whole,)))

    def _call(self, node: ast.Call, scope: Scope) -> int:
        name = (dotted(node.func) or "").replace(KEYWORD_SUFFIX, "")
        root, *path = name.split(".")
        if _look_up(root, scope) is not None:
            name = root = ""
        given = node.args
        if name in _CASTS and given:
            self._values(given[1:], scope)
            return self._typed(given[0])
        if name == "isinstance":
            self._values(given[:1], scope)
            return self._known("bool")
        operands = self._values([*given, *(keyword.value for keyword in node.keywords)], scope)
        if (root == "torch" and path) or (root == "ops" and len(path) == 2):
            require_within(len(operands), MAX_ARGUMENTS, "arguments in one call")
            operator = f"aten::{path[-1]}" if root == "torch" else "::".join(path)
            keywords = tuple((keyword.arg or "").removesuffix(KEYWORD_SUFFIX) for keyword in node.keywords)
            device = self.steps[operands[0]].constant if operator == "aten::device" and operands else None
            call = self._step(Step("call", operator, operands, keywords, device))
            self._record_call(call)
            return call
        if name in _CONVERSIONS or name == "range":
            return self._known(_CONVERSIONS.get(name, UNKNOWN))
        if name in ("sorted", "fork") and operands:
            return operands[0]
        if name == "awaitable" and operands:
            return self._step(Step("Await", "", (self._step(Step("item", "", operands[:1])),)))
        if name == "getattr" and len(given) == 2 and isinstance(given[1], ast.Constant):
            return self._member(operands[0], str(given[1].value))
        function = self._value(node.func, scope)
        if isinstance(callee := self.steps[function].constant, str):
            self._record_call(callee)
        return self._step(Step("result", "", (function,)))

    def _unread(self, node: ast.AST) -> int:
        self.gaps.add(f"`{self._function}` has syntax that torch is not known to save ({type(node).__name__})")
        return self._known(UNKNOWN)

    def _typed(self, annotation: ast.expr | None) -> int:
        return self._known(self._declarations.type_of(annotation))

    def _known(self, type_: str, constant: Constant | None = None) -> int:
        key = type_, constant
        if key not in self._known_steps:
            self._known_steps[key] = self._step(Step("known", type_, constant=constant))
        return self._known_steps[key]

    def _step(self, step: Step) -> int:
        """Records the step. If its type is the same on every runtime, it is computed now, to merge more steps."""
        is_method = step.kind == "member" and self.steps[step.operands[0]].detail.startswith(CLASS_PREFIX)
        is_checked = is_method or step.kind in ("call", "unpack")
        if step.kind != "known" and not is_checked:
            operands = [self.steps[index] for index in step.operands]
            if all(operand.kind == "known" for operand in operands):
                step = Step("known", derive(step, [operand.detail for operand in operands], self._declarations.members))
        index = self._indices.setdefault(step, len(self.steps))
        if index == len(self.steps):
            self.steps.append(step)
        if is_checked:
            self.functions_by_step.setdefault(index, {})[self._function] = None
        return index
