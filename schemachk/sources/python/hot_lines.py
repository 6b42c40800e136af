"""Finds the lines of a Python file that can register an operator or a kernel."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

# The "depth" of a name is the number of wrappers between it and torch. `define` has 0, and a function that calls it 1.
Depths = dict[str, int]

REGISTERING_WORDS = (
    *("define", "impl", "custom_op", "triton_op"),
    *("register_fake", "_register_fake", "impl_abstract", "register_kernel"),
)
# The ways to tell the compiler that it must keep the calls of an operator.
SIDE_EFFECT_WORDS = ("has_side_effect", "register_effect", "_register_effectful_op", "_side_effectful_functions")
# Deeper wrappers are not followed from their callers, because much of a project leads to a registration in the end.
_MAX_DEPTH_IN_FILE, _MAX_DEPTH_ACROSS_FILES = 4, 2

# The start of a line, up to a name that is used as a function without being called there.
_USED_AS_FUNCTION = re.compile(
    r"""(?:^\s*@|^\s*[\w.]+\s*(?::[^=]*)?=\s*|(?:partial|map)\(\s*|getattr\(.*,\s*["'])[\w.]*$"""
)
# The same, for a name that a loop goes over, or that is an item of a list.
_LOOPED_OVER = re.compile(
    r"""(?:\bfor\b.*\bin\b.*|^\s*(?:\w+\s*(?::[^=]*)?=\s*)?[\[({].*|^\s*(?:["'].*:\s*)?)[\w.]*$"""
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class HotLines:
    """The hot lines of one file. Only hot code is evaluated at once, which keeps a large project quick.

    A line is hot if it uses a registering word, or the name of something that has a hot line in it. `exports` are the
    hot names that another module could import and register through. `methods` are the hot methods of its classes.
    """

    def __init__(self, text: str, tree: ast.Module, wrappers: Iterable[str], is_package: bool) -> None:
        self._text = text
        self._tree = tree
        self._is_package = is_package
        self.exports: Depths = {}
        self.methods: Depths = {}
        self.names: Depths = {}
        self.has_imported = False
        self._line_depths: dict[int, int] = {}
        self._lines: list[int] = []
        self._add_names(_first_names(text, wrappers))

    def add_imported(self, wrappers: Depths, methods: Depths) -> None:
        """Makes the uses of imported wrappers hot. A package also exports them again."""
        self.has_imported = True
        self.methods = methods | self.methods
        if self._is_package:
            self.exports = wrappers | self.exports
        self._add_names(wrappers | methods)

    def includes(self, node: ast.stmt | ast.expr) -> bool:
        return bool(self._lines_in(node))

    def includes_body(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        return not self._is_cold_function(node) and any(map(self.includes, without_docstring(node)))

    def _is_cold_function(self, node: ast.AST) -> bool:
        """Whether it has no hot line apart from its decorators. This does not need its body to be parsed."""
        if not isinstance(node, ast.FunctionDef):
            return False
        return bisect_left(self._lines, node.lineno) == bisect_left(self._lines, (node.end_lineno or 0) + 1)

    def _add_names(self, names: Depths) -> None:
        """New hot lines can make more names hot, so this repeats until nothing is new."""
        while new := {name: depth for name, depth in names.items() if name not in self.names}:
            self.names |= new
            for name, depth in new.items():
                for line in _lines_using(self._text, name, depth):
                    self._line_depths[line] = min(depth, self._line_depths.get(line, depth))
            self._lines = sorted(self._line_depths)
            names = dict(self._hot_names(self._tree.body, is_top_level=True))

    def _lines_in(self, node: ast.stmt | ast.expr) -> list[int]:
        decorators = getattr(node, "decorator_list", None)
        first = decorators[0].lineno if decorators else node.lineno
        return self._lines[bisect_left(self._lines, first) : bisect_left(self._lines, (node.end_lineno or 0) + 1)]

    def _hot_names(self, body: Iterable[ast.AST], is_top_level: bool) -> Iterator[tuple[str, int]]:
        for node in body:
            if isinstance(node, ast.expr) or (isinstance(node, ast.stmt) and not self.includes(node)):
                continue
            if self._is_cold_function(node):
                continue
            names = self._names_bound_to_hot_code(node, _MAX_DEPTH_IN_FILE)
            is_wrapper = not self._needs_no_caller(node) and not _makes_an_operator(node)
            if is_top_level and is_wrapper and not isinstance(node, ast.For):
                self.exports.update(self._names_bound_to_hot_code(node, _MAX_DEPTH_ACROSS_FILES))
            if isinstance(node, ast.ClassDef) and node.name in self.exports:
                for part in node.body:
                    self.methods.update(self._names_bound_to_hot_code(part, _MAX_DEPTH_ACROSS_FILES))
            yield from names.items()
            yield from self._hot_names(ast.iter_child_nodes(node), is_top_level and not isinstance(node, _DEFINITIONS))

    def _needs_no_caller(self, node: ast.AST) -> bool:
        parts = filter(self.includes, without_docstring(node)) if isinstance(node, ast.ClassDef) else [node]
        return all(map(has_no_parameters, parts))

    def _names_bound_to_hot_code(self, node: ast.AST, max_depth: int) -> Depths:
        names: list[str] = []
        code: Sequence[ast.stmt | ast.expr] = ()
        added_depth = 0
        if self._is_cold_function(node):
            return {}
        if isinstance(node, ast.ImportFrom):
            return {
                each.asname: self.names[each.name] for each in node.names if each.asname and each.name in self.names
            }
        if isinstance(node, _DEFINITIONS) and not node.name.startswith(("__", "test_", "Test")):
            names, code, added_depth = [node.name], without_docstring(node), 1
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names, code = [target.id for target in targets if isinstance(target, ast.Name)], [node]
            added_depth = 1 if isinstance(node.value, ast.Call | ast.Lambda) else 0
        elif isinstance(node, ast.For):
            names, code = [part.id for part in ast.walk(node.target) if isinstance(part, ast.Name)], [node.iter]
        depths = [self._line_depths[line] for part in code for line in self._lines_in(part)]
        if not depths or min(depths) + added_depth > max_depth:
            return {}
        return {name: min(depths) + added_depth for name in names if name != "_"}


def has_hot_lines(text: str, wrappers: Iterable[str]) -> bool:
    """Whether a file has any, apart from the uses of imported wrappers. It need not be parsed for this."""
    return any(any(_lines_using(text, name, depth)) for name, depth in _first_names(text, wrappers).items())


def _first_names(text: str, wrappers: Iterable[str]) -> Depths:
    names = dict.fromkeys([*REGISTERING_WORDS, *wrappers], 0)
    # These are hot themselves, but a function does not become a wrapper by using them.
    if "exec(" in text:
        names["exec"] = _MAX_DEPTH_IN_FILE
    if "_effect" in text:
        names |= dict.fromkeys(SIDE_EFFECT_WORDS, _MAX_DEPTH_IN_FILE)
    if '"DEF"' in text or "'DEF'" in text:
        names["Library"] = _MAX_DEPTH_IN_FILE
    return names


def _lines_using(text: str, name: str, depth: int) -> Iterator[int]:
    line, counted = 1, 0
    position = text.find(name)
    while position >= 0:
        end = position + len(name)
        before = text[max(0, position - 200) : position].rpartition("\n")[2]
        if _is_a_use(before, name, text[end : end + 4], depth):
            line, counted = line + text.count("\n", counted, position), position
            yield line
        position = text.find(name, end)


def _is_a_use(before: str, name: str, after: str, depth: int) -> bool:
    """Whether `name` is used as a function, judged from the text around it on its line."""
    is_in_longer_word = any(f"a{letter or ' '}".isidentifier() for letter in (before[-1:], after[:1]))
    if is_in_longer_word or before.lstrip().startswith(("#", ">>>")) or before.endswith("def "):
        return False
    if after.startswith(("(", " (", " as ")) or (name == "define" and before.endswith(".")):
        return True
    if name in SIDE_EFFECT_WORDS and after.startswith((".add", ".upd")):
        return True
    if _USED_AS_FUNCTION.search(before):
        return True
    return depth > 0 and after.startswith((*",)]}:", ".ite", ".val")) and _LOOPED_OVER.search(before) is not None


def without_docstring(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node, clean=False) else node.body


def has_no_parameters(node: ast.AST) -> bool:
    """Such a function does the same whoever calls it."""
    return isinstance(node, ast.FunctionDef) and not any(
        isinstance(part, ast.arg) for part in ast.iter_child_nodes(node.args)
    )


def _makes_an_operator(node: ast.AST) -> bool:
    """`op = f("ns::name")` gives an operator and not a wrapper: the call already has the schema or the name."""
    if not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Call):
        return False
    given = (*node.value.args, *(keyword.value for keyword in node.value.keywords))
    return any(isinstance(part, ast.Constant) and re.search("::|->", str(part.value)) for part in given)
