"""Collects the code that decides what an unresolved Python call declares. A gap's fingerprint is its hash.

Starting from the call, it follows each name to the statements that set it, also in other modules of the project.
A function that is only passed as a value, as a kernel is, counts by its signature. So an edit to a kernel's body,
or to an unrelated part of the file, leaves the fingerprint as it is.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from schemachk.sources.python.bindings import BindingIndex, Enclosing, NameBinding, Position
from schemachk.sources.python.hot_lines import without_docstring
from schemachk.sources.python.modules import ParsedModule, module_name
from schemachk.sources.python.project import PythonProject
from schemachk.sources.python.values import FunctionNode, ProjectModule, SearchedModule
from schemachk.sources.scan_result import file_fingerprint, fingerprint_of

_WORD = re.compile(r""""[^"\n]*"|'[^'\n]*'|#.*|\w+|\S|\n""")
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_LONGEST_CALL = 10_000  # in characters
_MAX_IMPORTS = 3  # a name is followed through this many modules; further on, most of a project would be reached
_MAX_FRAGMENTS = 500  # when a call depends on more statements than this, its whole file counts as unread


class _Fragment(NamedTuple):
    """Some nodes of a module. `rest` has the attributes that are taken from their value."""

    module: ParsedModule
    nodes: tuple[ast.AST, ...]
    enclosing: Enclosing
    position: Position | None
    is_called: bool = False
    rest: tuple[str, ...] = ()
    followed_call: ast.AST | None = None  # the interpreter went into this call, so the callee's body is not needed


class PythonUnreadCode:
    """Describes unresolved calls in one tree. Equal code gives equal descriptions."""

    def __init__(self, project: PythonProject) -> None:
        self._project = project
        self._expanded = cache(self._expand)
        self._described = cache(self._describe)
        self._bindings = cache(self._index)
        self._loops = cache(_comprehension_loops)
        self._dump = cache(_dump)

    def _index(self, module: ParsedModule) -> BindingIndex:
        return BindingIndex(module.tree)

    def of_call(self, module: ParsedModule, call: ast.expr, is_followed: bool) -> list[str]:
        """For a decorator, this includes the signature of the decorated function."""
        position = call.lineno, call.col_offset
        statement, enclosing = self._bindings(module).statement_at(position)
        nodes: tuple[ast.AST, ...] = (call, *self._loops(statement))
        if isinstance(statement, FunctionNode | ast.ClassDef):
            nodes += (statement,)
        return self._described(
            _Fragment(module, nodes, enclosing, position, followed_call=call if is_followed else None)
        )

    def of_statement(self, module: ParsedModule, line: int) -> list[str]:
        return self._described(self._statement(module, line))

    def of_callers(self, module: ParsedModule, function: FunctionNode) -> list[str]:
        """The text of the calls of a function that the interpreter never reached. The callers are not parsed."""
        _, enclosing = self._bindings(module).statement_at((function.lineno, function.col_offset))
        # A nested function is reached through the function around it, and `__init__` through its class.
        outermost = next((each for each in enclosing if isinstance(each, FunctionNode)), function)
        top_name: str = getattr(enclosing[0], "name", "") if enclosing else function.name
        name = top_name if outermost.name.startswith("__") else outermost.name
        project = self._project
        others = (project.files[path] for path in project.possible_importers(module.path))
        hints = (project.cache.hints(data) for data in others if project.cache.search.has(data, top_name))
        texts = [module.text, *(each.text for each in hints if each.imported(module_name(module.path), [top_name]))]
        return sorted(call for text in texts for call in _calls_in_text(text, name))

    def _parse_all(self, paths: Iterable[str]) -> list[ParsedModule]:
        return [module for path in paths if (module := self._project.parse(path, self._project.files[path]))]

    def _mentions(self, module: ParsedModule, name: str, pattern: str) -> Iterator[_Fragment]:
        for number, line in enumerate(module.lines, start=1):
            if name in line and re.search(pattern, line.partition("#")[0]):
                fragment = self._statement(module, number)
                if any(name in names for node in fragment.nodes for names, _ in _references(node, None)):
                    yield fragment

    def _statement(self, module: ParsedModule, line: int) -> _Fragment:
        """The statement on a line, without the statements inside it."""
        statement, enclosing = self._bindings(module).statement_at((line, len(module.lines[line - 1])))
        nodes: list[ast.AST] = [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr)]
        if isinstance(statement, FunctionNode):
            nodes.append(statement.args)
        call = statement.value if isinstance(statement, ast.Expr) else None
        return _Fragment(module, tuple(nodes), enclosing, (statement.lineno, statement.col_offset), followed_call=call)

    def _describe(self, start: _Fragment) -> list[str]:
        texts: dict[str, None] = {}
        fragments, imports_followed = [start], {start: 0}
        for fragment in fragments:
            is_import = any(isinstance(node, ast.Import | ast.ImportFrom) for node in fragment.nodes)
            if is_import and imports_followed[fragment] >= _MAX_IMPORTS:
                continue
            own, dependencies = self._expanded(fragment)
            texts |= dict.fromkeys(own)
            for dependency in dependencies:
                if dependency not in imports_followed:
                    is_imported = dependency.module is not fragment.module
                    imports_followed[dependency] = imports_followed[fragment] + (1 if is_imported else 0)
                    fragments.append(dependency)
            if len(fragments) > _MAX_FRAGMENTS:
                return [*texts, fingerprint_of(start.module.text)]
        return list(texts)

    def _expand(self, fragment: _Fragment) -> tuple[list[str], list[_Fragment]]:
        """The text of a fragment, and the fragments that it refers to."""
        texts = []
        found: list[_Fragment | str] = []
        for node in fragment.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                found += self._imported(fragment, node)
            elif isinstance(node, FunctionNode | ast.ClassDef):
                header, body = _relevant_parts(node, fragment.is_called)
                found.append(_Fragment(fragment.module, header, fragment.enclosing, None))
                found.append(_Fragment(fragment.module, body, (*fragment.enclosing, node), None))
                texts.append(" ".join([node.name, *map(self._dump, header)]))
            else:
                texts.append(self._dump(node))
                for names, is_called in dict.fromkeys(_references(node, fragment.followed_call)):
                    found += self._resolve(fragment.module, names, is_called, fragment.enclosing, fragment.position)
        texts += (each for each in found if isinstance(each, str))
        return [" ".join(texts)], [each for each in found if not isinstance(each, str)]

    def _resolve(
        self,
        module: ParsedModule,
        names: Sequence[str],
        is_called: bool,
        enclosing: Enclosing = (),
        position: Position | None = None,
    ) -> Iterator[_Fragment]:
        """The statements behind the dotted name `names`."""
        index = self._bindings(module)
        first, *rest = names
        bindings = index.lookup(first, enclosing, position)
        for binding in bindings:
            yield _binding_fragment(module, binding, is_called, tuple(rest))
        if not bindings:
            for binding in index.lookup("*"):
                yield _binding_fragment(module, binding, is_called, tuple(names))
        if rest and not any(isinstance(each.parts[0], ast.Import) for each in bindings if each.parts):
            for binding in index.lookup(f".{rest[0]}"):
                yield _binding_fragment(module, binding, is_called, ())
        if any(not each.enclosing and _is_container(each) for each in bindings):
            for other in self._parse_all(self._project.files_that_mutate(module.path, first)):
                yield from self._mentions(other, first, rf"\b{re.escape(first)}[.\[]")

    def _imported(self, fragment: _Fragment, node: ast.Import | ast.ImportFrom) -> Iterator[_Fragment | str]:
        importer, alias, names = self._project.importer, node.names[0], list(fragment.rest)
        if isinstance(node, ast.Import):
            dotted, level = alias.name if alias.asname else alias.name.partition(".")[0], 0
        else:
            dotted, level = node.module or "", node.level
            if alias.name != "*":
                names.insert(0, alias.name)
        source = importer.resolve(fragment.module.path, dotted, level)
        if not isinstance(source, ProjectModule) and alias.name != "*":
            yield ".".join([dotted, *names])
        paths = [source.path] if isinstance(source, ProjectModule) else []
        for path in source.paths if isinstance(source, SearchedModule) else paths:
            yield from self._members(path, names, fragment.is_called)

    def _members(self, path: str, names: list[str], is_called: bool) -> Iterator[_Fragment | str]:
        importer = self._project.importer
        while names and importer.exists(inner := f"{path}/{names[0]}".removeprefix("./")):
            path, names = inner, names[1:]
        if names and importer.may_have(path, names[0]) and (file := importer.file_of(path)):
            module = self._project.parse(*file)
            yield from self._resolve(module, names, is_called) if module else [file_fingerprint(file[1])]


def _calls_in_text(text: str, name: str) -> Iterator[str]:
    """Each use of `name`, to the end of its statement. A decorator runs to the end of the next function's signature."""
    for use in re.finditer(rf"{re.escape(name)}(?<!\w{re.escape(name)})\b", text):
        before = text[max(0, use.start() - 200) : use.start()].rpartition("\n")[2]
        if (
            "#" in before
            or re.search(r"\b(?:def|class|import) ", before)
            or not re.match(r" ?[(),\]]|\r?\n", text[use.end() : use.end() + 2])
        ):
            continue
        is_before_signature = before.lstrip().startswith("@")
        words, depth = [], 0
        for word in _WORD.finditer(text, use.start(), use.start() + _LONGEST_CALL):
            if word[0] in ("\n", ":") and depth <= 0 and not is_before_signature:
                break
            if word[0] == "def":
                is_before_signature = False
            depth += _BRACKETS.get(word[0], 0)
            if word[0][0] not in "#\n":
                words.append(word[0])
        yield " ".join(words)


def _dump(value: object) -> str:
    """The same text for the same code, whatever its layout. Unlike `ast.dump`, it is the same in every Python."""
    if isinstance(value, ast.AST):
        fields = (f"{name}={_dump(child)}" for name, child in ast.iter_fields(value) if child not in (None, []))
        return f"{type(value).__name__}[{' '.join(fields)}]"
    if isinstance(value, list):
        return f"[{' '.join(map(_dump, value))}]"
    return hex(value) if type(value) is int else repr(value)  # a very long integer cannot be printed in decimal


def _binding_fragment(module: ParsedModule, binding: NameBinding, is_called: bool, rest: tuple[str, ...]) -> _Fragment:
    is_import = any(isinstance(part, ast.Import | ast.ImportFrom) for part in binding.parts)
    nodes = binding.parts if is_import else (*binding.parts, *binding.guards)
    return _Fragment(module, nodes, binding.enclosing, binding.position, is_called, rest if is_import else ())


def _is_container(binding: NameBinding) -> bool:
    return any(isinstance(getattr(part, "value", None), ast.List | ast.Dict | ast.Set) for part in binding.parts)


def _comprehension_loops(statement: ast.stmt) -> list[ast.AST]:
    expressions = (child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.expr))
    return [part for each in expressions for part in ast.walk(each) if isinstance(part, ast.comprehension)]


def _relevant_parts(
    node: FunctionNode | ast.ClassDef, is_called: bool
) -> tuple[tuple[ast.AST, ...], tuple[ast.AST, ...]]:
    """The signature of a definition, and its body if that can affect a schema."""
    if isinstance(node, ast.ClassDef):
        return tuple(node.bases), tuple(without_docstring(node))
    signature = (node.args,) if node.returns is None else (node.args, node.returns)
    needs_body = is_called or node.name == "__init__" or _returns_text(node)
    return signature, tuple(without_docstring(node)) if needs_body else ()


def _returns_text(node: FunctionNode) -> bool:
    """A function that is passed as a value and returns a string may be there to build the schema."""
    if node.returns is not None:
        return isinstance(node.returns, ast.Name) and node.returns.id == "str"
    results = (each.value for each in node.body if isinstance(each, ast.Return) and each.value)
    constants = (part.value for result in results for part in ast.walk(result) if isinstance(part, ast.Constant))
    return any(isinstance(value, str) and re.search(r"Tensor|\) *->", value) for value in constants)


def _references(root: ast.AST, followed_call: ast.AST | None) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each dotted name that is read under `root`, and whether it is called."""
    pending = [(root, False)]
    while pending:
        node, is_called = pending.pop()
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                yield (node.id, *attributes), is_called
        else:
            callee = node.func if isinstance(node, ast.Call) and node is not followed_call else None
            pending += ((child, child is callee) for child in ast.iter_child_nodes(node))
