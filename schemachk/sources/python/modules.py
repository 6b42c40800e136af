"""A parsed Python file."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from importlib.util import decode_source

from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.python.guards import mentions_probe
from schemachk.sources.python.hot_lines import HotLines
from schemachk.sources.python.lazy_bodies import IsNeeded, parse_lazily

MUTATING_METHODS = (
    "append",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "remove",
    "clear",
    "sort",
    "reverse",
)
_MUTATION = re.compile(rf"\.(?:{'|'.join(MUTATING_METHODS)})\(|\] *[+|]?=[^=]")
_MUTATED_NAME = re.compile(r"\b(\w+)(?:\[.*)?$")
# Lines that look like syntax from Python 3.11 to 3.15.
_NEWER_SYNTAX = re.compile(
    r"""\b(?:def|class) +\w+\[|^\s*(?:type +\w+ *[\[=]|except *(?:\*|[\w.]+ *,)|lazy +\w)|\b(?:r?[ft]|[ft]r)["']|\[\*"""
)


class PythonSyntax:
    """The text of a file, and its syntax tree. Raises `InputError`."""

    def __init__(self, path: str, text: str, is_needed: IsNeeded | None = None) -> None:
        self.path = path
        self.text = text
        self._late_errors: list[SyntaxError] = []
        try:
            self.tree = parse_lazily(text, self._late_errors, is_needed)
        except SyntaxError as error:
            raise InputError(_explain(error), Location(path, error.lineno or None)) from None
        except (ValueError, RecursionError, MemoryError):
            raise InputError("is not Python that can be parsed", Location(path)) from None

    @property
    def late_error(self) -> InputError | None:
        """The first error in a function body that was parsed after the rest of the file."""
        errors = (InputError(_explain(each), Location(self.path, each.lineno or None)) for each in self._late_errors)
        return next(errors, None)


class ParsedModule(PythonSyntax):
    """A file that the interpreter can run. `wrappers` are the names of the configured wrappers. Raises `InputError`."""

    def __init__(self, path: str, data: bytes, wrappers: Iterable[str]) -> None:
        super().__init__(path, python_text(data))
        self.hot = HotLines(self.text, self.tree, wrappers, is_package=path.endswith("__init__.py"))
        self._names: dict[ast.expr, set[str]] = {}

    def names_in(self, root: ast.expr) -> set[str]:
        """The variables that an expression mentions. This is several times quicker than `ast.walk`."""
        if root not in self._names:
            names = self._names[root] = set()
            pending: list[object] = [root]
            for node in pending:
                if isinstance(node, ast.Name):
                    names.add(node.id)
                elif isinstance(node, list):
                    pending += node
                elif isinstance(node, ast.AST) and not isinstance(node, ast.Constant):
                    pending += vars(node).values()
        return self._names[root]

    def source(self, node: ast.stmt | ast.expr) -> str:
        return "\n".join(self.lines[node.lineno - 1 : node.end_lineno])

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def has_string_annotations(self) -> bool:
        imports = (node for node in self.tree.body[:8] if isinstance(node, ast.ImportFrom))
        return any(node.module == "__future__" and "annotations" in ast.unparse(node) for node in imports)

    @cached_property
    def edits_signatures(self) -> bool:
        """Whether it may change the annotations of a function, so that torch does not see the written ones."""
        return "__annotations__" in self.text or "__signature__" in self.text

    @cached_property
    def may_test_release(self) -> bool:
        return "except" in self.text or mentions_probe(self.text)

    @cached_property
    def global_assignments(self) -> list[ast.Assign | ast.AnnAssign]:
        found, pending = [], list(self.tree.body)
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Assign | ast.AnnAssign):
                found.append(node)
            elif isinstance(node, ast.If | ast.Try):
                pending += [*node.body, *node.orelse]
        return found

    def with_block(self, manager: ast.expr) -> ast.With | None:
        """The `with` statement that has this context manager."""
        return self._with_blocks.get(manager)

    @cached_property
    def _with_blocks(self) -> dict[ast.expr, ast.With]:
        blocks = (node for node in ast.walk(self.tree) if isinstance(node, ast.With))
        return {item.context_expr: block for block in blocks for item in block.items}

    @cached_property
    def mutated(self) -> set[str]:
        """The names of the containers that this file changes after making them. Their content counts as unknown."""
        return mutated_names(self.text)

    @cached_property
    def rebound(self) -> set[str]:
        """The names that some function declares `global`."""
        declarations = re.findall(r"\n[ \t]+global +([\w, ]+)", self.text)
        return {name.strip() for names in declarations for name in names.split(",")}


def mutated_names(text: str) -> set[str]:
    starts = (
        text[max(0, match.start() - 200) : match.start()].rpartition("\n")[2] for match in _MUTATION.finditer(text)
    )
    names = map(_MUTATED_NAME.search, starts)
    return {name[1] for name in names if name}


def module_name(path: str) -> str:
    """The last part of the module's dotted name. Any import of the module has this word in it."""
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def _explain(error: SyntaxError) -> str:
    if not _NEWER_SYNTAX.search((error.text or "")[:1000]):
        return f"is not valid Python: {error.msg}"
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"is not valid Python {version}: {error.msg}; if it is for a newer Python, run schemachk with that one"


def python_text(data: bytes) -> str:
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeDecodeError, LookupError):
        return data.decode(errors="replace").replace("\r\n", "\n")
