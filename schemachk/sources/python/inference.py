"""The schema that `torch.library.infer_schema` gives a function, from its annotations."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator

from schemachk.schema.dtypes import DTYPE_NUMBERS
from schemachk.sources.python.values import External, ProjectFunction, PythonScope, Value, force, is_constant

_SCALARS = {
    "torch.Tensor": "Tensor",
    "torch._tensor.Tensor": "Tensor",
    "builtins.int": "SymInt",
    "builtins.float": "float",
    "builtins.bool": "bool",
    "builtins.str": "str",
    "torch.types.Number": "Scalar",
    "torch.dtype": "ScalarType",
    "torch.device": "Device",
    "torch.distributed.distributed_c10d.GroupName": "str",
}
_LISTS = {"builtins.list", "typing.List"}
_SEQUENCES = {"typing.Sequence", "collections.abc.Sequence"}
_TUPLES = {"builtins.tuple", "typing.Tuple"}
_PARAMETER_TYPES = {
    *(f"{name}{suffix}" for name in _SCALARS.values() for suffix in ("", "?")),
    *(f"{name}[]" for name in ("Tensor", "SymInt", "float", "bool", "Scalar")),
    *("Tensor?[]", "Tensor[]?", "Tensor?[]?", "SymInt[]?", "float[]?", "bool[]?"),
}
_RETURN_TYPES = {"Tensor", "Tensor[]", "SymInt", "float", "bool", "Scalar"}

Evaluate = Callable[[ast.expr, PythonScope], Value]


class NotInferred(Exception):
    """torch would refuse the function, or a part of its signature is not known. The message says which."""


def infer_schema(function: ProjectFunction, mutates: Value, tags: Collection[str], evaluate: Evaluate) -> str:
    """The schema without a name: from the opening parenthesis on."""
    node = function.node
    if node.args.posonlyargs or node.args.vararg or node.args.kwarg:
        raise NotInferred(f"`{node.name}` has positional-only parameters, `*args` or `**kwargs`")
    if not (mutates == "unknown" or (isinstance(mutates, tuple | list) and is_constant(mutates, depth=1))):
        raise NotInferred("`mutates_args` is not known")
    parameters = [*node.args.args, *node.args.kwonlyargs]
    named = set() if mutates == "unknown" else set(map(force, mutates))
    if unknown_names := named - {parameter.arg for parameter in parameters}:
        raise NotInferred(f"`mutates_args` names `{min(map(str, unknown_names))}`, which is not a parameter")
    types = _TypeConverter(function.scope, evaluate, _LISTS | _SEQUENCES)
    parts, written = [], []
    for index, parameter in enumerate(parameters):
        type_ = types.of(parameter.annotation)
        if type_ not in _PARAMETER_TYPES or (parameter.arg in named and not type_.startswith("Tensor")):
            raise NotInferred(f"the annotation of `{parameter.arg}` is not a type that torch is known to take")
        if parameter.arg in named or (mutates == "unknown" and type_.startswith("Tensor")):
            type_ = type_.replace("Tensor", f"Tensor(a{index}!)")
            written.append(type_)
        default = f"={_default(parameter.arg, function)}" if parameter.arg in function.defaults else ""
        if index == len(node.args.args):
            parts.append("*")
        parts.append(f"{type_} {parameter.arg}{default}")
    returns = _TypeConverter(function.scope, evaluate, _LISTS).of(node.returns)
    if {"torch.Tag.out", "torch.Tag.inplace"} & set(tags):
        returns = f"({', '.join(written)})"
    elif returns == "None":
        returns = "()"
    elif not _RETURN_TYPES.issuperset(filter(None, returns.strip("()").split(", "))) or not returns:
        raise NotInferred("the annotation of the result is not a type that torch is known to take")
    return f"({', '.join(parts)}) -> {returns}"


def _default(name: str, function: ProjectFunction) -> str:
    value = force(function.defaults[name])
    if isinstance(value, External):
        if value.name == "torch.device" and len(value.parameters) == 1 and is_constant(value.parameters):
            return f'"{force(value.parameters[0])}"'
        if value.name.removeprefix("torch.") in DTYPE_NUMBERS:
            return value.name.removeprefix("torch.")
    elif is_constant(value) and not isinstance(value, tuple | list):
        return f'"{value}"' if isinstance(value, str) else str(value)
    raise NotInferred(f"the default of `{name}` is not a constant that torch takes")


class _TypeConverter:
    """Converts annotations to schema types. An unknown annotation becomes `_`."""

    def __init__(self, scope: PythonScope, evaluate: Evaluate, lists: set[str]) -> None:
        self._lists = lists
        self._scope = scope
        self._evaluate = evaluate

    def of(self, annotation: ast.expr | None) -> str:
        return "_" if annotation is None else self._convert(self._evaluate(annotation, self._scope))

    def _convert(self, value: Value) -> str:
        value = self._unquoted(value)
        if not isinstance(value, External):
            return "None" if value is None else "_"
        if value.name.startswith("typing.") and any(isinstance(force(part), str) for part in value.parameters):
            return "_"  # `typing` makes it a forward reference, which torch does not resolve
        if value.name in ("typing.Union", "typing.Optional"):
            members = set(map(self._convert, union_members(value, self._unquoted)))
            present = members - {"None"}
            # `torch.types.Number` is this union.
            base = "Scalar" if present == {"SymInt", "float", "bool"} else present.pop() if len(present) == 1 else "_"
            return f"{base}?" if "None" in members else base
        inner = [self._convert(parameter) for parameter in value.parameters]
        if value.name in self._lists and len(inner) == 1:
            return f"{inner[0]}[]"
        if value.name in _TUPLES and inner:
            return f"(({inner[0]}))" if len(inner) == 1 else f"({', '.join(inner)})"
        return _SCALARS.get(value.name, "_")

    def _unquoted(self, value: Value) -> Value:
        return unquoted(value, self._scope, self._evaluate)


def union_members(value: Value, unquote: Callable[[Value], Value]) -> Iterator[Value]:
    """The members of a `Union` or an `Optional`, with nested ones flattened."""
    value = unquote(value)
    if isinstance(value, External) and value.name in ("typing.Union", "typing.Optional"):
        yield from (member for parameter in value.parameters for member in union_members(parameter, unquote))
        if value.name == "typing.Optional":
            yield None
    else:
        yield value


def unquoted(value: Value, scope: PythonScope, evaluate: Evaluate) -> Value:
    """The value of an annotation that may be written as a string."""
    value = force(value)
    if not isinstance(value, str):
        return value
    try:
        inner = evaluate(ast.parse(value.strip(), mode="eval").body, scope)
    except (SyntaxError, ValueError, MemoryError):  # the parser raises MemoryError for deep nesting
        return value
    return unquoted(inner, scope, evaluate) if isinstance(inner, str) and len(inner) < len(value) else inner
