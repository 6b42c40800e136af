"""What an expression can evaluate to, besides Python's own constants, tuples, lists and dictionaries.

A string may have holes. A value that only running the code would give is `UNKNOWN`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from schemachk.sources.scan_result import HOLE

if TYPE_CHECKING:
    from schemachk.sources.python.modules import Module

Value = Any
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


UNKNOWN = object()
UNBOUND = object()  # what a name is before anything is assigned to it


class Lazy:
    """A value that is worked out when first needed, so that only the modules that matter are read."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute: Callable[[], Value] | None = compute
        self._value: Value = UNKNOWN  # what it is to its own computation

    def get(self) -> Value:
        if self._compute is not None:
            compute, self._compute = self._compute, None
            self._value = force(compute())
        return self._value


def force(value: Value) -> Value:
    return value.get() if isinstance(value, Lazy) else value


class Scope:
    def __init__(self, module: Module, parent: Scope | None = None, names: dict[str, Value] | None = None) -> None:
        self.module = module
        self.parent = parent
        self.names = names or {}

    def find(self, name: str, default: Value = None) -> Value:
        """The binding of `name`, which may be lazy."""
        if name in self.names:
            return self.names[name]
        return default if self.parent is None else self.parent.find(name, default)


class External:
    """Something outside the project, known only by its dotted name. `parameters` are its subscripts."""

    def __init__(self, name: str, parameters: tuple[Value, ...] = ()) -> None:
        self.name = name
        self.parameters = parameters


class Namespace:
    """A module or a package of the project, at `path` without a suffix."""

    def __init__(self, path: str) -> None:
        self.path = path


class Function:
    """`receiver` is the instance, for a bound method."""

    def __init__(self, node: FunctionNode, scope: Scope, defaults: dict[str, Value], *receiver: Value) -> None:
        self.node = node
        self.scope = scope
        self.defaults = defaults
        self.receiver = receiver


class Object:
    """A class of the project, whose `parents` are its bases, or an instance, whose parent is its class."""

    def __init__(self, attributes: dict[str, Value], parents: Iterable[Value], is_class: bool) -> None:
        self.attributes = attributes
        self.parents = list(parents)
        self.is_class = is_class


class Arguments(NamedTuple):
    """Each may be lazy. `is_partial` says that `*` or `**` passed others that are not known."""

    positional: list[Value]
    keywords: dict[str, Value]
    is_partial: bool = False

    def get(self, position: int | None, *names: str, default: Value = None) -> Value:
        return force(self.find(position, *names, default=UNKNOWN if self.is_partial else default))

    def find(self, position: int | None, *names: str, default: Value = None) -> Value:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return next((self.keywords[name] for name in names if name in self.keywords), default)


class Native:
    """A function or an object of torch that is modelled here. `origin` tells two equal ones from two others."""

    def __init__(
        self,
        call: Callable[[Arguments], Value] | None,
        attributes: dict[str, Value] | None = None,
        origin: object = None,
    ) -> None:
        self.call = call
        self.attributes = attributes or {}
        self.origin = origin


def is_constant(value: Value, depth: int = 3) -> bool:
    """Whether it is known in full, and nested no deeper than `depth`."""
    if isinstance(value, str):
        return HOLE not in value
    if isinstance(value, tuple | list):
        return depth > 0 and all(is_constant(force(item), depth - 1) for item in value)
    return value is None or isinstance(value, int | float)


def plain(value: Value) -> Value:
    """A constant with nothing lazy left in it."""
    value = force(value)
    return type(value)(map(plain, value)) if isinstance(value, tuple | list) else value


def as_text(value: Value) -> str:
    """What `str()` gives."""
    if isinstance(value, str):
        return value
    return str(plain(value)) if is_constant(value) else HOLE


def truth(value: Value) -> bool | None:
    """None where it is not known."""
    if isinstance(value, str) and HOLE in value:
        return bool(value.strip(HOLE)) or None
    if value is None or isinstance(value, str | int | float | tuple | list | dict):
        return bool(value)
    return True if isinstance(value, Function | Native) else None


def either(one: Value, other: Value) -> Value:
    """The value of a name that two branches set.

    One branch is often a stand-in for when torch or a package is too old or absent, and then the other one counts.
    """
    one, other = force(one), force(other)
    if is_constant(one) and is_constant(other):
        return one if repr(plain(one)) == repr(plain(other)) else UNKNOWN
    if isinstance(one, Function) and isinstance(other, Function):
        are_alike = _signature(one.node) == _signature(other.node)
        return one if are_alike or one.scope.module.is_hot(one.node) else UNKNOWN
    if isinstance(one, Native) and isinstance(other, Native):
        return one if one.origin == other.origin else UNKNOWN
    if isinstance(one, External) and isinstance(other, External):
        return (
            one
            if one.name == other.name or one.name.startswith(("torch.library", "torch._library", "typing"))
            else UNKNOWN
        )
    best = min(one, other, key=_rank)
    return best if _rank(best) < len(_BEST_FIRST) else UNKNOWN


_BEST_FIRST = (Native, External, Namespace, Function, Object)


def _rank(value: Value) -> int:
    return _BEST_FIRST.index(type(value)) if isinstance(value, _BEST_FIRST) else len(_BEST_FIRST)


def _signature(node: FunctionNode) -> tuple[str, str]:
    return ast.dump(node.args), ast.dump(node.returns) if node.returns else ""
