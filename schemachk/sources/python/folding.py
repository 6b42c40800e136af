"""Computes Python's operators, methods and built-in functions on known values, within size limits."""

from __future__ import annotations

import ast
import operator
import textwrap
from collections.abc import Callable
from typing import Any

from schemachk.sources.python.values import (
    UNKNOWN,
    CallArguments,
    External,
    Modelled,
    Unfollowed,
    Value,
    as_text,
    force,
    forced,
    is_constant,
)
from schemachk.sources.scan_result import HOLE

MAX_LENGTH = 100_000
_MAX_BITS = 1024  # Python refuses to print a much longer integer

_ARITHMETIC: dict[type, Callable[[Any, Any], Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}
_STRING_METHODS = {"strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "replace", "split", "rsplit"}
_STRING_METHODS |= {"partition", "rpartition", "startswith", "endswith", "find", "index"}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "textwrap.dedent": textwrap.dedent,
    "builtins.len": len,
    "builtins.int": int,
    "builtins.float": float,
    "builtins.sorted": sorted,
    "builtins.range": lambda *bounds: list(range(*bounds)[: MAX_LENGTH + 1]),
}
_SEQUENCES = {"builtins.list", "builtins.tuple", "builtins.set", "builtins.frozenset"}


def attempt(function: Callable[..., Value], /, *arguments: Value, **keywords: Value) -> Value:
    """The result of the call, or `UNKNOWN` if it raises or is too large."""
    try:
        result = function(*arguments, **keywords)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return UNKNOWN
    return bounded(result)


def bounded(value: Value) -> Value:
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        return UNKNOWN
    return UNKNOWN if isinstance(value, str | list | tuple) and len(value) > MAX_LENGTH else value


def binary(kind: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(kind, ast.BitOr) and (isinstance(left, External) or isinstance(right, External)):
        return External("typing.Union", (left, right))
    if isinstance(kind, ast.Add):
        if isinstance(left, str) or isinstance(right, str):
            return bounded("".join(side if isinstance(side, str) else HOLE for side in (left, right)))
        if isinstance(left, list | tuple):
            return attempt(operator.add, left, right)
    if isinstance(kind, ast.Mod) and isinstance(left, str):
        values = tuple(as_text(force(item)) for item in (right if isinstance(right, tuple) else [right]))
        template = left.replace("%d", "%s")
        return attempt(operator.mod, template, values) if template.count("%") == template.count("%s") else UNKNOWN
    if type(kind) in _ARITHMETIC and all(
        isinstance(side, int | float) and abs(side) < 2**128 for side in (left, right)
    ):
        is_huge = isinstance(kind, ast.Pow | ast.LShift) and abs(right) > 128
        return UNKNOWN if is_huge else attempt(_ARITHMETIC[type(kind)], left, right)
    return UNKNOWN


def compare(kind: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(kind, ast.Is | ast.IsNot):
        if right is not None or left is UNKNOWN or isinstance(left, External | Unfollowed):
            return UNKNOWN
        return (left is None) == isinstance(kind, ast.Is)
    if is_constant(left) and is_constant(right):
        return attempt(_COMPARISONS[type(kind)], forced(left), forced(right))
    return UNKNOWN


def subscript(container: Value, index: Value) -> Value:
    if isinstance(container, External):
        return External(container.name, index if isinstance(index, tuple) else (index,))
    is_known = is_constant(container) or isinstance(container, list | tuple | dict)
    if is_known and (isinstance(index, slice) or is_constant(index)):
        return force(attempt(operator.getitem, container, index))
    return UNKNOWN


def items_of(value: Value) -> list[Value] | None:
    """The items of a loop over `value`, or None if they are not known."""
    return list(value) if isinstance(value, list | tuple | dict) else None


def method(value: Value, name: str) -> Value:
    """A bound method of a string or a dictionary."""
    if isinstance(value, dict) and name in ("items", "keys", "values"):
        return Modelled(lambda _: list(getattr(value, name)()))
    if not isinstance(value, str):
        return UNKNOWN
    if name == "join":
        return Modelled(lambda arguments: _join(value, items_of(arguments.get(0))))
    if name == "format":
        return Modelled(lambda arguments: _format(value, arguments))
    if name in _STRING_METHODS and (is_constant(value) or name == "strip"):
        return Modelled(lambda arguments: _on_constants(getattr(value, name), arguments, len(value)))
    return UNKNOWN


def _join(separator: str, items: list[Value] | None) -> Value:
    if items is None:
        return UNKNOWN
    parts = [as_text(force(item)) for item in items]
    return separator.join(parts) if sum(len(part) + len(separator) for part in parts) <= MAX_LENGTH else UNKNOWN


def _format(template: str, arguments: CallArguments) -> Value:
    from string import Formatter

    fields = attempt(lambda: list(Formatter().parse(template)))
    if fields is UNKNOWN or any(
        spec or conversion or set(name or "") & {".", "["} for _, name, spec, conversion in fields
    ):
        return UNKNOWN
    keywords = {name: as_text(force(value)) for name, value in arguments.keywords.items()}
    positional = [as_text(force(value)) for value in arguments.positional]
    longest = max(map(len, (*positional, *keywords.values())), default=0)
    return attempt(template.format, *positional, **keywords) if longest * len(fields) <= MAX_LENGTH else UNKNOWN


def _on_constants(function: Callable[..., Value], arguments: CallArguments, repeats: int = 1) -> Value:
    """Calls `function` if all arguments are known. `repeats` is how often one can appear in the result."""
    if arguments.has_unknown_rest or not is_constant([*arguments.positional, *arguments.keywords.values()]):
        return UNKNOWN
    values, keywords = forced(arguments.positional), {name: forced(value) for name, value in arguments.keywords.items()}
    is_small = len(f"{values}{keywords}") * repeats <= 100 * MAX_LENGTH
    return attempt(function, *values, **keywords) if is_small else UNKNOWN


def call_external(name: str, arguments: CallArguments) -> Value:
    if name in _FUNCTIONS:
        return _on_constants(_FUNCTIONS[name], arguments)
    if name in _SEQUENCES:
        items = items_of(arguments.get(0, default=()))
        return UNKNOWN if items is None else items
    if name == "builtins.str":
        return as_text(arguments.get(0, default=""))
    if name == "builtins.dict" and not arguments.positional and not arguments.has_unknown_rest:
        return dict(arguments.keywords)
    if name in ("builtins.zip", "builtins.enumerate") and not arguments.has_unknown_rest:
        lists = [items_of(force(value)) for value in arguments.positional]
        function = zip if name == "builtins.zip" else enumerate
        return attempt(lambda: list(function(*lists))) if "start" not in arguments.keywords else UNKNOWN  # type: ignore[arg-type]
    if name == "torch.device":
        return External(name, tuple(arguments.positional))
    return UNKNOWN
