"""A parsed Python file, and which of its statements can register anything."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib.util import decode_source

from schemachk.errors import InputError
from schemachk.location import Location

_MUTATION = re.compile(
    r"\.(?:append|extend|insert|add|update|setdefault|pop|remove|clear|sort|reverse)\(|\] *[+|]?=[^=]"
)
_MUTATED_NAME = re.compile(r"(\w+)(?:\[.*)?$")
_HOT_WORDS = (
    *("define", "impl", "custom_op", "triton_op"),
    *("register_fake", "_register_fake", "impl_abstract", "register_kernel"),
)
# How a line goes on up to a word, where the word is not called and yet is used as a function.
_HANDS_ON = re.compile(r"(?:^\s*@|^\s*[\w.]+\s*(?::[^=]*)?=\s*|(?:partial|map)\(\s*)[\w.]*$")
# Past this many wrappers, one is not followed from its callers: much of a project leads to a registration in the end.
_LOCAL_DEPTH, _SHARED_DEPTH = 4, 2
Depths = dict[str, int]  # for each name, how many wrappers stand between it and torch

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Module:
    """A line is hot if it has one of the words that register, or the name of something with a hot line in it.

    Only hot statements are run at once, and that keeps a large project quick.
    """

    def __init__(self, path: str, data: bytes, wrappers: Iterable[str]) -> None:
        self.path = path
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.text = _decode(data)
                self.tree = ast.parse(self.text)
        except SyntaxError as error:
            raise InputError(f"is not valid Python: {error.msg}", Location(path, error.lineno or None)) from None
        except (ValueError, RecursionError, MemoryError):
            raise InputError("is not Python that can be parsed", Location(path)) from None
        self.exports: Depths = {}
        self.methods: Depths = {}
        self._words: Depths = {}
        self._line_depths: dict[int, int] = {}
        self._hot: list[int] = []
        self._heat(dict.fromkeys([*_HOT_WORDS, *wrappers], 0))

    def adopt(self, names: Depths, methods: Depths) -> None:
        """Take in the wrappers that it imports. A package hands them on."""
        self.methods = methods | self.methods
        if self.path.endswith("__init__.py"):
            self.exports = names | self.exports
        self._heat(names | methods)

    def _heat(self, words: Depths) -> None:
        """`exports` and `methods` gain the names through which another module could register."""
        while fresh := {word: depth for word, depth in words.items() if word not in self._words}:
            self._words |= fresh
            for word, depth in fresh.items():
                for line in self._lines_with(word):
                    self._line_depths[line] = min(depth, self._line_depths.get(line, depth))
            self._hot = sorted(self._line_depths)
            words = dict(self._hot_names(self.tree.body, is_top=True))

    def is_hot(self, node: ast.stmt | ast.expr) -> bool:
        return bool(self._hot_lines(node))

    def has_hot_body(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        return any(map(self.is_hot, _code(node)))

    def source(self, node: ast.stmt | ast.expr) -> str:
        return "\n".join(self._lines[node.lineno - 1 : node.end_lineno])

    @cached_property
    def mutated(self) -> set[str]:
        """The names of containers that change after they are made, whose content is therefore not known."""
        names = (
            _MUTATED_NAME.search(line[max(0, match.start() - 200) : match.start()])
            for line in self._lines
            for match in _MUTATION.finditer(line)
        )
        return {name[1] for name in names if name}

    @cached_property
    def rebound(self) -> set[str]:
        """The names that some function declares `global`."""
        return {
            name.strip() for names in re.findall(r"\n[ \t]+global +([\w, ]+)", self.text) for name in names.split(",")
        }

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def _hot_lines(self, node: ast.stmt | ast.expr) -> list[int]:
        decorators = getattr(node, "decorator_list", None)
        first = decorators[0].lineno if decorators else node.lineno
        return self._hot[bisect_left(self._hot, first) : bisect_left(self._hot, (node.end_lineno or 0) + 1)]

    def _lines_with(self, word: str) -> Iterator[int]:
        text, line, counted = self.text, 1, 0
        position = text.find(word)
        while position >= 0:
            end = position + len(word)
            before = text[max(0, position - 200) : position].rpartition("\n")[2]
            is_whole = not any(f"a{letter or ' '}".isidentifier() for letter in (before[-1:], text[end : end + 1]))
            is_used = text.startswith(("(", " (", " as "), end) or (word == "define" and before.endswith("."))
            is_code = not before.lstrip().startswith(("#", ">>>")) and not before.endswith("def ")
            if is_whole and is_code and (is_used or _HANDS_ON.search(before)):
                line, counted = line + text.count("\n", counted, position), position
                yield line
            position = text.find(word, end)

    def _hot_names(self, body: Iterable[ast.AST], is_top: bool) -> Iterator[tuple[str, int]]:
        for node in body:
            if isinstance(node, ast.expr) or (isinstance(node, ast.stmt) and not self.is_hot(node)):
                continue
            names = self._bound_to_hot_code(node, _LOCAL_DEPTH)
            if is_top and not self._needs_no_caller(node) and not _makes_an_operator(node):
                self.exports.update(self._bound_to_hot_code(node, _SHARED_DEPTH))
            if isinstance(node, ast.ClassDef) and node.name in self.exports:
                for part in node.body:
                    self.methods.update(self._bound_to_hot_code(part, _SHARED_DEPTH))
            yield from names.items()
            yield from self._hot_names(ast.iter_child_nodes(node), is_top and not isinstance(node, _DEFINITIONS))

    def _needs_no_caller(self, node: ast.AST) -> bool:
        parts = filter(self.is_hot, _code(node)) if isinstance(node, ast.ClassDef) else [node]
        return all(map(takes_nothing, parts))

    def _bound_to_hot_code(self, node: ast.AST, limit: int) -> Depths:
        names: list[str] = []
        code: Sequence[ast.stmt] = ()
        step = 1
        if isinstance(node, ast.ImportFrom):
            return {
                each.asname: self._words[each.name] for each in node.names if each.asname and each.name in self._words
            }
        if isinstance(node, _DEFINITIONS) and not node.name.startswith(("__", "test_", "Test")) and node.name != "_":
            names, code = [node.name], _code(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names, code = [target.id for target in targets if isinstance(target, ast.Name) and target.id != "_"], [node]
            step = isinstance(node.value, ast.Call | ast.Lambda)
        depth = step + min(
            (self._line_depths[line] for part in code for line in self._hot_lines(part)), default=limit + 1
        )
        return dict.fromkeys(names, depth) if depth <= limit else {}


def module_name(path: str) -> str:
    """The last part of its dotted name, which any import of it spells."""
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


def _code(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node, clean=False) else node.body


def takes_nothing(node: ast.AST) -> bool:
    """Such a function does the same whoever calls it."""
    return isinstance(node, ast.FunctionDef) and not any(
        isinstance(part, ast.arg) for part in ast.iter_child_nodes(node.args)
    )


def _makes_an_operator(node: ast.AST) -> bool:
    """An assignment from a call that spells a schema or an operator's name binds that operator, not a wrapper."""
    if not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Call):
        return False
    given = (*node.value.args, *(keyword.value for keyword in node.value.keywords))
    return any(isinstance(part, ast.Constant) and re.search("::|->", str(part.value)) for part in given)


def _decode(data: bytes) -> str:
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeDecodeError, LookupError):
        return data.decode(errors="replace").replace("\r\n", "\n")
