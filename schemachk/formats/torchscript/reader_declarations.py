"""The classes and functions that saved TorchScript declares, and the types in their annotations."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from schemachk.containers import require_within
from schemachk.domain.requirements import MAX_NAME_LENGTH
from schemachk.formats.torchscript.reader_syntax import KEYWORD_SUFFIX
from schemachk.formats.torchscript.requirements import UNKNOWN, generic

_SYNONYMS = {"None": "NoneType", "Layout": "int", "ScalarType": "int", "MemoryFormat": "int", "SymInt": "int"}


def dotted(node: ast.expr) -> str | None:
    """`a.b.c`, for a name with attributes."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return within_limit(".".join([node.id, *reversed(parts)])) if isinstance(node, ast.Name) else None


def within_limit(name: str) -> str:
    require_within(len(name), MAX_NAME_LENGTH, "characters in a name")
    return name


class Declarations:
    """The classes and functions of every file. `trees` are keyed by the qualified name of their module."""

    def __init__(self, trees: Mapping[str, Sequence[ast.stmt]]) -> None:
        self.type_words: set[str] = set()
        self.undefined: set[str] = set()
        self.functions: dict[str, tuple[str, ast.FunctionDef]] = {}  # by qualified name: a short name, and the code
        self._tuples: dict[str, str] = {}
        self._definitions = {
            f"{module}.{node.name}".replace(KEYWORD_SUFFIX, ""): node
            for module, tree in trees.items()
            for node in tree
            if isinstance(node, ast.ClassDef | ast.FunctionDef)
        }
        self.members: dict[str, dict[str, str]] = {}
        for name, node in self._definitions.items():
            if isinstance(node, ast.ClassDef):
                self.members[self._named_type(name)] = self._members(name, node)
            else:
                self.functions[name] = node.name, node

    def has(self, name: str) -> bool:
        return name in self._definitions

    def value_type(self, name: str) -> str:
        """The type of a qualified name in an expression: a function, a constructor, or a member of an enumeration."""
        name = name.replace(KEYWORD_SUFFIX, "")
        owner, _, member = name.rpartition(".")
        if isinstance(node := self._definitions.get(name), ast.FunctionDef):
            return generic("Function", [self.type_of(node.returns)])
        if node is None and member != "__new__" and owner in self._definitions:
            return self._named_type(owner)
        return generic("Function", [self._named_type(owner if member == "__new__" else name)])

    def type_of(self, node: ast.expr | None) -> str:
        if isinstance(node, ast.Subscript):
            head = dotted(node.value) or UNKNOWN
            items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            if head == "Final" and items:
                return self.type_of(items[0])
            self.type_words.add(head if items else "()")
            return generic(head, [self.type_of(item) for item in items])
        name = "None" if isinstance(node, ast.Constant) and node.value is None else node and dotted(node)
        if not name:
            return UNKNOWN
        if "." in name:
            return self._named_type(name.replace(KEYWORD_SUFFIX, ""))
        self.type_words.add(name)
        return _SYNONYMS.get(name, name)

    def _named_type(self, name: str) -> str:
        node = self._definitions.get(name)
        if not isinstance(node, ast.ClassDef):
            self.undefined.add(name)
            return name
        bases = list(map(dotted, node.bases))
        if "NamedTuple" in bases and name not in self._tuples:
            self._tuples[name] = UNKNOWN  # in case it holds itself
            fields = [self.type_of(field.annotation) for field in node.body if isinstance(field, ast.AnnAssign)]
            self._tuples[name] = generic("Tuple", fields)
        return generic("Enum", [name]) if "Enum" in bases else self._tuples.get(name, name)

    def _members(self, qualified_name: str, owner: ast.ClassDef) -> dict[str, str]:
        members: dict[str, str] = {}
        bases = list(map(dotted, owner.bases))
        if "NamedTuple" in bases:
            return members
        for node in owner.body:
            match node:
                case ast.FunctionDef(name=name):
                    members[name] = generic("Function", [self.type_of(node.returns)])
                    self.functions[f"{qualified_name}.{name}"] = f"{owner.name}.{name}", node
                case ast.AnnAssign(target=ast.Name(id=name)):
                    members[name] = self.type_of(node.annotation)
                case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value=str(name)))]):
                    members[name] = self.type_of(node.value)  # in `__annotations__`, for a name such as `0`
                case ast.Assign(value=ast.Constant(value=value) | ast.UnaryOp(operand=ast.Constant(value=value))):
                    if "Enum" in bases:
                        members |= {"name": "str", "value": type(value).__name__}
        return members
