"""A parsed Python file, and which of its statements can register anything."""

from __future__ import annotations

import ast
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator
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
_HANDS_ON = re.compile(r"(?:^\s*@|^\s*[\w.]+\s*(?::[^=]*)?=\s*|partial\(\s*)[\w.]*$")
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
        self.exports: set[str] = set()
        self.methods: set[str] = set()
        self._words: set[str] = set()
        self._hot: list[int] = []
        self._heat([*_HOT_WORDS, *wrappers])

    def adopt(self, names: set[str], methods: set[str]) -> None:
        """Take in the wrappers that it imports. A package hands them on."""
        self.methods |= methods
        if self.path.endswith("__init__.py"):
            self.exports |= names
        self._heat(names | methods)

    def _heat(self, words: Iterable[str]) -> None:
        """`exports` and `methods` gain the names through which another module could register."""
        fresh = set(words) - self._words
        while fresh:
            self._words |= fresh
            lines = {line for word in fresh for line in self._lines_with(word)}
            self._hot = sorted(lines.union(self._hot))
            fresh = set(self._hot_names(self.tree.body, is_top=True)) - self._words

    @property
    def name(self) -> str:
        """The last part of its dotted name, which any import of it spells."""
        return self.path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]

    def is_hot(self, node: ast.stmt | ast.expr) -> bool:
        decorators = getattr(node, "decorator_list", None)
        return self._is_hot_between(decorators[0].lineno if decorators else node.lineno, node.end_lineno or 0)

    def has_hot_body(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
        body = node.body[1:] if ast.get_docstring(node, clean=False) else node.body
        return any(map(self.is_hot, body))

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

    def _is_hot_between(self, first: int, last: int) -> bool:
        index = bisect_left(self._hot, first)
        return index < len(self._hot) and self._hot[index] <= last

    def _lines_with(self, word: str) -> Iterator[int]:
        text, line, counted = self.text, 1, 0
        position = text.find(word)
        while position >= 0:
            end = position + len(word)
            before = text[max(0, position - 200) : position].rpartition("\n")[2]
            is_whole = not any(f"a{letter or ' '}".isidentifier() for letter in (before[-1:], text[end : end + 1]))
            is_used = text.startswith(("(", " as "), end) or (is_whole and _HANDS_ON.search(before))
            if is_whole and is_used and not before.lstrip().startswith(("#", "def ", ">>>")):
                line, counted = line + text.count("\n", counted, position), position
                yield line
            position = text.find(word, end)

    def _hot_names(self, body: Iterable[ast.AST], is_top: bool) -> Iterator[str]:
        for node in body:
            if isinstance(node, ast.expr) or (isinstance(node, ast.stmt) and not self.is_hot(node)):
                continue
            names = list(self._bound_to_hot_code(node))
            if is_top and not takes_nothing(node):
                self.exports.update(name for name in names if not name.lower().startswith("test"))
            if isinstance(node, ast.ClassDef) and node.name in self.exports:
                self.methods.update(name for part in node.body for name in self._bound_to_hot_code(part))
            yield from names
            yield from self._hot_names(ast.iter_child_nodes(node), is_top and not isinstance(node, _DEFINITIONS))

    def _bound_to_hot_code(self, node: ast.AST) -> Iterator[str]:
        if isinstance(node, _DEFINITIONS):
            if self.has_hot_body(node) and not node.name.startswith("__"):
                yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from (target.id for target in targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.ImportFrom):
            yield from (alias.asname for alias in node.names if alias.asname and alias.name in self._words)


def takes_nothing(node: ast.AST) -> bool:
    """Such a function does the same whoever calls it."""
    return isinstance(node, ast.FunctionDef) and not any(
        isinstance(part, ast.arg) for part in ast.iter_child_nodes(node.args)
    )


def _decode(data: bytes) -> str:
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeDecodeError, LookupError):
        return data.decode(errors="replace").replace("\r\n", "\n")
