"""Follows the names in one Python file back to the imports that they come from."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from schemachk.sources.python.bindings import BindingIndex, Enclosing, NameBinding, Position

_WORD = re.compile(r"\w+")
_MAX_HOPS = 8
_MAX_BINDINGS = 200  # a name that is set more often than this, in one scope or as an attribute, is not followed
# These return the operator that they are given.
RETURN_THEIR_ARGUMENT = ("disallow_in_graph", "allow_in_graph", "has_side_effect", "staticmethod")
COMPUTED = "*"  # the attribute in `getattr(namespace, name)`
OWN_MODULE = -1  # the `level` of a name that can only come from a star import


class Reference(NamedTuple):
    """A dotted name that starts at an import, such as `torch.ops.demo.crop`. `level` counts the dots of a relative one.

    The last `spelled` names are written at the place of use. The others come from an import or an assignment.
    """

    names: tuple[str, ...]
    level: int = 0
    spelled: int = 0


class Names:
    """Resolves the expressions of one module. A name is followed only if it is bound once, or always to the same."""

    def __init__(self, tree: ast.Module, text: str, is_relevant: Callable[[ast.stmt], bool]) -> None:
        self._is_relevant = is_relevant
        self._tree = tree
        self._targets: dict[tuple[int, int], Reference | None] = {}
        self._set_by_walrus = {name for before in text.split(" :=")[:-1] for name in _WORD.findall(before[-200:])[-1:]}
        self._has_star_import = "import *" in text

    @cached_property
    def _index(self) -> BindingIndex:
        return BindingIndex(self._tree, self._is_relevant)

    def resolve(
        self, node: ast.expr, enclosing: Enclosing = (), position: Position | None = None, hops: int = _MAX_HOPS
    ) -> Reference | None:
        root, attributes = split_attributes(node)
        if not isinstance(root, ast.Name) or not hops:
            return None
        if root.id == "torch":  # nearly every use is of this kind, and needs no index
            return Reference(("torch", *attributes), 0, len(attributes))
        if len(self._index.lookup(root.id, enclosing)) > _MAX_BINDINGS:
            return None
        bindings = self._index.lookup(root.id, enclosing, position)
        if attributes and (owner := _class_of(root.id, bindings, enclosing)):
            bindings, attributes = self._attribute_bindings(owner, attributes[0]), attributes[1:]
        elif root.id in self._set_by_walrus:
            return None
        elif not bindings:
            return Reference((root.id, *attributes), OWN_MODULE, len(attributes)) if self.star_imports() else None
        targets = (self._target(binding, hops - 1) for binding in bindings if not _is_placeholder(binding))
        target = next(targets, None)
        if target and any(other != target for other in targets):
            return None
        return target and Reference((*target.names, *attributes), target.level, len(attributes))

    def definitions(self, name: str, enclosing: Enclosing) -> list[ast.AST] | None:
        """The code that gives `name` its value, or None if it is imported."""
        bindings = self._index.lookup(name, enclosing)
        if any(isinstance(part, ast.Import | ast.ImportFrom) for binding in bindings for part in binding.parts):
            return None
        return [part for binding in bindings for part in (*binding.parts, *map(_as_test, binding.guards))]

    def star_imports(self) -> list[Reference]:
        if not self._has_star_import:
            return []
        imports = (binding.parts[0] for binding in self._index.lookup("*"))
        return [_module_of(node) for node in imports if isinstance(node, ast.ImportFrom)]

    def _target(self, binding: NameBinding, hops: int) -> Reference | None:
        if (key := (id(binding), hops)) not in self._targets:
            self._targets[key] = self._find_target(binding, hops)
        return self._targets[key]

    def _find_target(self, binding: NameBinding, hops: int) -> Reference | None:
        match binding.parts:
            case (ast.Import([alias]),):
                return Reference(tuple(alias.name.split(".")) if alias.asname else (alias.name.partition(".")[0],))
            case (ast.ImportFrom(_, [alias]) as node,):
                module = _module_of(node)
                return module._replace(names=(*module.names, alias.name))
            case (ast.Assign() | ast.AnnAssign() as node,) if node.value and all(map(_is_whole, _targets(node))):
                found = self.resolve(_unwrapped(node.value), binding.enclosing, binding.position, hops)
                return found and found._replace(spelled=0)
        return None

    def _attribute_bindings(self, owner: ast.ClassDef, name: str) -> list[NameBinding]:
        """The assignments that can set an attribute of this class: its own, its relatives', and those from outside."""
        family = {owner.name, *_base_names(owner)}
        found, everywhere = [], self._index.lookup(f".{name}")
        for binding in everywhere if len(everywhere) <= _MAX_BINDINGS else ():
            holder = _innermost_class(binding.enclosing)
            if holder is None or holder.name in family or owner.name in _base_names(holder):
                found.append(binding)
        return found if any(_innermost_class(binding.enclosing) for binding in found) else []


def split_attributes(node: ast.expr) -> tuple[ast.expr, list[str]]:
    """`a` and `["b", "c"]` for `a.b.c`. `getattr` with no default counts as an attribute."""
    attributes: list[str] = []
    while True:
        if isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "getattr" and len(node.args) == 2:
            node, key = node.args
            attributes.insert(
                0, key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else COMPUTED
            )
        else:
            return node, attributes


def _module_of(node: ast.ImportFrom) -> Reference:
    return Reference(tuple(node.module.split(".")) if node.module else (), node.level)


def _class_of(name: str, bindings: list[NameBinding], enclosing: Enclosing) -> ast.ClassDef | None:
    """The class whose attributes `self`, `cls` or the name of a class has."""
    if name in ("self", "cls"):
        return _innermost_class(enclosing)
    definition = bindings[0].parts[0] if len(bindings) == 1 and bindings[0].parts else None
    return definition if isinstance(definition, ast.ClassDef) else None


def _innermost_class(enclosing: Enclosing) -> ast.ClassDef | None:
    return next((scope for scope in reversed(enclosing) if isinstance(scope, ast.ClassDef)), None)


def _base_names(node: ast.ClassDef) -> Iterator[str]:
    return (base.id for base in node.bases if isinstance(base, ast.Name))


def _targets(node: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _is_whole(target: ast.expr) -> bool:
    return isinstance(target, ast.Name | ast.Attribute)


def _is_placeholder(binding: NameBinding) -> bool:
    """`op = None`, or an annotation alone. Neither gives a value that could be called."""
    match binding.parts:
        case (ast.Assign(value=ast.Constant(None)) | ast.AnnAssign(value=None | ast.Constant(None)),):
            return True
    return False


def _unwrapped(value: ast.expr) -> ast.expr:
    match value:
        case ast.Call(ast.Attribute(_, name) | ast.Name(name), [argument], []) if name in RETURN_THEIR_ARGUMENT:
            return argument
    return value


def _as_test(guard: ast.AST) -> ast.AST:
    """The index marks a `try` with `pass`. A flag that is set in one says whether something worked."""
    return ast.Try([], [], [], []) if isinstance(guard, ast.Pass) else guard
