"""The values of the interpreter, besides Python's own constants, tuples, lists and dictionaries.

A value that is known only at run time is `UNKNOWN`. A string that is partly known has holes.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from schemachk.sources.scan_result import HOLE

if TYPE_CHECKING:
    from schemachk.sources.python.modules import ParsedModule

Value = Any
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


UNKNOWN = object()
UNBOUND = object()  # the value of a name before anything is assigned to it


class Lazy:
    """A value that is computed when it is first needed, so that only the modules that matter are read."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute: Callable[[], Value] | None = compute
        self._value: Value = UNKNOWN  # the result if the computation needs its own value

    def get(self) -> Value:
        if self._compute is not None:
            compute, self._compute = self._compute, None
            self._value = force(compute())
        return self._value


def force(value: Value) -> Value:
    return value.get() if isinstance(value, Lazy) else value


class PythonScope:
    """The variables of a module, a class body or a call. `parent` is the enclosing scope."""

    def __init__(
        self, module: ParsedModule, parent: PythonScope | None = None, names: dict[str, Value] | None = None
    ) -> None:
        self.module = module
        self.parent = parent
        self.names = names or {}

    def find(self, name: str, default: Value = None) -> Value:
        """The value of `name`, which may be lazy."""
        if name in self.names:
            return self.names[name]
        return default if self.parent is None else self.parent.find(name, default)


class External:
    """Something outside the project, known only by its dotted name. In `list[int]`, `int` is a parameter."""

    def __init__(self, name: str, parameters: tuple[Value, ...] = ()) -> None:
        self.name = name
        self.parameters = parameters


class ProjectModule:
    """A module or a package of the project, at `path` without a suffix."""

    def __init__(self, path: str) -> None:
        self.path = path


class SearchedModule(External):
    """A module that a normal import does not find, but whose name matches the project's modules at `paths`.

    It may be one of them, reached through `sys.path`, or a package from outside that has the same name.
    """

    def __init__(self, name: str, paths: list[str]) -> None:
        super().__init__(name)
        self.paths = paths


class Unfollowed:
    """A name from a module of the project that cannot be read. `why` explains that. A call of it may register."""

    def __init__(self, name: str, why: str) -> None:
        self.name = name
        self.why = why


class ProjectFunction:
    """A function of the project, with the scope that it was defined in. For a bound method, `receiver` is `self`.

    `is_wrapped` means that it went through a decorator that was not followed, and may have other parameters now.
    """

    is_wrapped = False

    def __init__(self, node: FunctionNode, scope: PythonScope, defaults: dict[str, Value], *receiver: Value) -> None:
        self.node = node
        self.scope = scope
        self.defaults = defaults
        self.receiver = receiver

    def bound_to(self, receiver: Value) -> ProjectFunction:
        method = ProjectFunction(self.node, self.scope, self.defaults, receiver)
        method.is_wrapped = self.is_wrapped
        return method

    def wrapped(self) -> ProjectFunction:
        function = ProjectFunction(self.node, self.scope, self.defaults, *self.receiver)
        function.is_wrapped = True
        return function


class ClassOrInstance:
    """A class of the project, whose `parents` are its bases, or an instance, whose parent is its class."""

    def __init__(self, attributes: dict[str, Value], parents: Iterable[Value], is_class: bool) -> None:
        self.attributes = attributes
        self.parents = list(parents)
        self.is_class = is_class


class CallArguments(NamedTuple):
    """The arguments of a call, each of which may be lazy. `has_unknown_rest` means that `*` or `**` passes more."""

    positional: list[Value]
    keywords: dict[str, Value]
    has_unknown_rest: bool = False

    def get(self, position: int | None, *names: str, default: Value = None) -> Value:
        return force(self.find(position, *names, default=UNKNOWN if self.has_unknown_rest else default))

    def find(self, position: int | None, *names: str, default: Value = None) -> Value:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return next((self.keywords[name] for name in names if name in self.keywords), default)


class Modelled:
    """A function or object of torch or Python that is imitated here. Two with equal `origin` are the same thing."""

    def __init__(
        self,
        call: Callable[[CallArguments], Value] | None,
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


def forced(value: Value) -> Value:
    """The constant with every lazy item in it computed."""
    value = force(value)
    return type(value)(map(forced, value)) if isinstance(value, tuple | list) else value


def as_text(value: Value) -> str:
    """The result of `str()`, or a hole."""
    if isinstance(value, str):
        return value
    return str(forced(value)) if is_constant(value) else HOLE


def truth(value: Value) -> bool | None:
    """The result of `bool()`, or None if it is not known."""
    if isinstance(value, str) and HOLE in value:
        return bool(value.strip(HOLE)) or None
    if value is None or isinstance(value, str | int | float | tuple | list | dict):
        return bool(value)
    return True if isinstance(value, ProjectFunction | Modelled) else None


def either(one: Value, other: Value) -> Value:
    """The value of a name that two branches set.

    Often one branch is only a fallback for an old or missing package. Then the other branch's value is used.
    """
    one, other = force(one), force(other)
    if is_constant(one) and is_constant(other):
        return one if repr(forced(one)) == repr(forced(other)) else UNKNOWN
    if isinstance(one, ProjectFunction) and isinstance(other, ProjectFunction):
        are_alike = one.node is other.node or _signature(one.node) == _signature(other.node)
        if are_alike:
            return one
        return one.wrapped() if one.scope.module.hot.includes(one.node) else UNKNOWN
    if isinstance(one, Modelled) and isinstance(other, Modelled):
        return one if one.origin == other.origin else UNKNOWN
    if isinstance(one, External) and isinstance(other, External):
        return (
            one
            if one.name == other.name or one.name.startswith(("torch.library", "torch._library", "typing"))
            else UNKNOWN
        )
    best = min(one, other, key=_rank)
    return best if _rank(best) < len(_BEST_FIRST) else UNKNOWN


_BEST_FIRST = (Modelled, Unfollowed, External, SearchedModule, ProjectModule, ProjectFunction, ClassOrInstance)


def _rank(value: Value) -> int:
    return _BEST_FIRST.index(type(value)) if isinstance(value, _BEST_FIRST) else len(_BEST_FIRST)


@lru_cache(maxsize=256)
def _signature(node: FunctionNode) -> tuple[str, str]:
    return ast.dump(node.args), ast.dump(node.returns) if node.returns else ""
