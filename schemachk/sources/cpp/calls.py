"""Finds the calls that register operators and kernels in a preprocessed region."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator
from typing import Literal, NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.location import Location
from schemachk.sources.cpp.arguments import (
    KernelArgument,
    dispatch_key,
    is_kernel,
    joined,
    kernel_tokens,
    schema_argument_count,
    string_of,
)
from schemachk.sources.cpp.lexer import Token, split_arguments
from schemachk.sources.cpp.local_statements import LONGEST_STATEMENT, LocalStatements
from schemachk.sources.cpp.regions import LIBRARY_MACROS, UNKNOWN_INCLUDE
from schemachk.sources.scan_result import HOLE, IMPLICIT

# A namespace that looks like this is a macro that the build defines.
_BUILD_MACRO = re.compile(r"(?<![A-Za-z0-9])[A-Z][A-Z0-9_]{0,80}(?:NAME|NAMESPACE|_NS|LIB|LIBRARY)(?![A-Za-z0-9])")
_MACRO_LIKE = re.compile(r"[A-Z][A-Z0-9_]{2,}")
_HARMLESS_PREFIXES = ("TORCH_", "C10_", "AT_", "STD_TORCH_", "LOG", "VLOG", "CHECK", "DCHECK", "cuda", "hip")
_HARMLESS_WORDS = {
    *("if", "for", "while", "switch", "catch", "return", "break", "continue", "throw", "const", "noexcept", "void"),
    *("assert", "static_assert", "printf", "fprintf", "puts", "setenv", "atexit", "_Pragma", "__attribute__"),
}
_CHAINED_METHODS = ("def", "impl", "set_python_module", "impl_abstract_pystub")
_DEFINING_KINDS = ("Library::DEF", "Library::FRAGMENT")
_LEGACY_REGISTRARS = ("RegisterOperators", "registerOperator")
_JIT_OPERATORS = ("Operator", "OperatorGenerator", "OperatorGeneratorArgs")
# The start of a statement that a template fills in: `{{ x }}`, `{% include %}`, `@X@` or `${x}`.
_TEMPLATE_STATEMENT = re.compile(r"\{ \{ (?![%{])[^;]*?\} \}|\{ % (?:[-+] )?include .*?% \}|@ \w+ @|\$ \{ \w+ \}")


class LibraryVariable(NamedTuple):
    """A variable of type `torch::Library`, such as the `m` of a library block.

    For a parameter, `helper` is the name of the function, and the namespace depends on its callers. `key` is set in a
    `TORCH_LIBRARY_IMPL`. If `namespace` has a hole, `why` explains it and `spelling` is the namespace as written.
    """

    namespace: str | None
    key: str | None = None
    helper: str | None = None
    why: str | None = None
    spelling: str = ""


class LibraryCall(NamedTuple):
    """One use of a library variable. The meaning of `text` depends on `kind`:

    - `def`: the schema
    - `impl`: the operator's name
    - `own`: nothing; this is the start of a `TORCH_LIBRARY`, of which a namespace can have only one
    - `pass`: the function that the library is passed to
    - `unknown call`: the name that is called, which may be a function or a macro from another project
    - `gap`: the reason why the code cannot be read

    Unless `text` says all that the call declares, `code` has the call's tokens and the local statements that it uses.
    """

    kind: Literal["def", "impl", "own", "pass", "unknown call", "gap"]
    library: LibraryVariable
    text: str
    location: Location
    conditions: frozenset[Condition] = frozenset()
    key: str | None = None
    code: str = ""
    kernel: KernelArgument | None = None


class CallFinder:
    """Reads the tokens of one region. `constant` looks up the initialiser of a string constant."""

    def __init__(self, words: list[Token], constant: Callable[[str], str | None]) -> None:
        self._words = words
        self._texts = [*(word.text for word in words), "", "", "", ""]
        self._constant = constant
        self._locals = LocalStatements()

    def calls(self) -> Iterator[LibraryCall]:
        libraries: dict[str, LibraryVariable] = {}
        callees: list[str] = []  # the functions whose argument lists are open
        texts = self._texts
        index = 0
        while index < len(self._words):
            text, word, after = texts[index], self._words[index], index + 1
            if text in LIBRARY_MACROS and texts[after] == "(":
                arguments, after = split_arguments(self._words, after)
                library = _block_library(word, arguments[:-1])
                libraries = {"".join(part.text for part in arguments[-1]): library}
                if text.endswith("LIBRARY"):
                    conditions = word.conditions.union(*(part.conditions for part in arguments[0]))
                    yield LibraryCall("own", library, "", word.location, conditions)
            elif text == "Library" and texts[after] in ("&", "*") and callees and texts[after + 1].isidentifier():
                libraries[texts[after + 1]] = LibraryVariable(None, helper=callees[-1])
                after += 2
            elif text in _LEGACY_REGISTRARS:
                after = yield from self._legacy_calls(index)
            elif text == "MAKE_TORCH_LIBRARY" or (text == "Library" and self._is_defining_kind(index)):
                yield self._gap(LibraryVariable(None), "a library that is made at run time cannot be read", index)
            elif text in libraries and texts[index - 1] not in (".", "->", "::"):
                after = yield from self._library_use(index, libraries[text], callees)
            else:
                if text == "(":
                    callees.append(self._callee(index))
                elif text == ")":
                    del callees[-1:]
                elif libraries and not callees and self._starts_a_statement(index):
                    after = yield from self._statement_start(index, libraries)
                if not text.startswith(UNKNOWN_INCLUDE):
                    self._locals.add(text)
            index = after

    def _starts_a_statement(self, index: int) -> bool:
        previous = self._texts[index - 1]
        is_near_include = self._texts[index].startswith(UNKNOWN_INCLUDE) or previous.startswith(UNKNOWN_INCLUDE)
        return is_near_include or previous in (";", "{", "}", ")", "else")

    def _is_defining_kind(self, index: int) -> bool:
        return "".join(self._texts[index : index + 5]).replace("Kind::", "").startswith(_DEFINING_KINDS)

    def _callee(self, opening: int) -> str:
        """The name before the parenthesis at `opening`, skipping template arguments."""
        index = opening - 1
        if self._texts[index] == ">":
            while index > max(0, opening - 64) and self._texts[index] not in "<;":
                index -= 1
            index -= 1
        return self._texts[index]

    def _statement_around(self, index: int) -> list[str]:
        start = end = index
        while start > max(0, index - 64) and self._texts[start - 1] not in (";", "{", "}"):
            start -= 1
        if self._texts[index + 1] == "(":
            return self._texts[start : split_arguments(self._words[index : index + LONGEST_STATEMENT], 1)[1] + index]
        while end < min(len(self._words), index + LONGEST_STATEMENT) and self._texts[end] != ";":
            end += 1
        return self._texts[start:end]

    def _gap(self, library: LibraryVariable, reason: str, index: int) -> LibraryCall:
        code = self._locals.with_inputs(self._statement_around(index))
        return LibraryCall("gap", library, reason, self._words[index].location, code=code)

    def _statement_start(self, index: int, libraries: dict[str, LibraryVariable]) -> Generator[LibraryCall, None, int]:
        """Reports a statement that could expand to registrations. Returns the index to continue from."""
        word, following = self._words[index], self._texts[index + 1]
        library = next(iter(libraries.values()))
        if word.text.startswith(UNKNOWN_INCLUDE):
            reason = "the file that is included here is not in the project"
            yield LibraryCall("gap", library, reason, word.location, code=word.text)
        elif word.text in ("{", "@", "$"):
            filled_in = _TEMPLATE_STATEMENT.match(" ".join(self._texts[index : index + 64]))
            if filled_in and library.key is None:
                reason = "a template fills in this part of a library block"
                yield LibraryCall("gap", library, reason, word.location, code=filled_in[0])
                return index + 3  # past the opening delimiter and the first word, which could look like a macro
        elif following in ("(", ";", "}") and word.text.isidentifier() and word.text not in _HARMLESS_WORDS:
            yield from self._possible_macro(index, libraries)
        return index + 1

    def _possible_macro(self, index: int, libraries: dict[str, LibraryVariable]) -> Iterator[LibraryCall]:
        word, library = self._words[index], next(iter(libraries.values()))
        statement = self._statement_around(index)
        is_call = self._texts[index + 1] != "}"
        if word.text in word.hidden:
            yield self._gap(library, f"the macro `{word.text}` is recursive", index)
        elif word.text.startswith(_HARMLESS_PREFIXES) and not any(") ->" in text for text in statement):
            return
        elif _MACRO_LIKE.fullmatch(word.text):
            yield self._gap(library, f"the macro `{word.text}` is not defined in the project", index)
        elif is_call and libraries.keys().isdisjoint(statement) and not self._locals.declares(word.text):
            yield self._gap(library, word.text, index)._replace(kind="unknown call")

    def _library_use(
        self, index: int, library: LibraryVariable, callees: list[str]
    ) -> Generator[LibraryCall, None, int]:
        """Returns the index after this use of a library."""
        texts = self._texts
        if texts[index + 1] not in (".", "->"):
            if texts[index + 1] in (",", ")", ";", "}"):
                yield self._gap(library, callees[-1] if callees else "", index)._replace(kind="pass")
            return index + 1
        index += 1
        # These methods return the library. Others end the chain: `class_` returns a class, whose `def` adds methods.
        while texts[index] in (".", "->") and texts[index + 1] in _CHAINED_METHODS and texts[index + 2] == "(":
            method = self._words[index + 1]
            arguments, index = split_arguments(self._words, index + 2)
            if method.text in ("def", "impl"):
                yield from self._registration(method, library, arguments)
        if texts[index] in (".", "->") and "def" in texts[index + 1 : index + 3]:
            yield self._gap(library, "this form of `def` cannot be read", index)
        return index

    def _legacy_calls(self, start: int) -> Generator[LibraryCall, None, int]:
        """Reads a statement with `RegisterOperators`, of c10 or of TorchScript. Returns the index after it."""
        texts, library = self._texts, LibraryVariable(None)
        index = start + 1
        is_variable = texts[index].isidentifier() and texts[index + 1] in ("(", "{")
        constructor = index + 1 if is_variable else index
        found: list[LibraryCall] = []
        depth = 0
        while index < len(self._words) and depth >= 0 and (depth or texts[index] != ";"):
            name = self._words[index - 1]
            is_call = texts[index] == "(" and (index == constructor or name.text in ("op", "schema", *_JIT_OPERATORS))
            arguments, after = split_arguments(self._words, index) if is_call else ([[]], index)
            # The schema is further inside if the argument is a list of operators or `options().schema(...)`.
            is_nested = any(word.text in ("options", *_JIT_OPERATORS) for word in arguments[0][:12])
            if arguments[0] and not is_nested:
                if name.text in _JIT_OPERATORS or name.text == "schema":
                    found += self._registration(name, library, arguments[: schema_argument_count(arguments)])
                    found.append(LibraryCall("impl", library, found[-1].text, name.location, key=HOLE))
                else:
                    found += self._registration(name, library, arguments)
                index = after
                continue
            if texts[index] in ("(", "{"):
                depth += 1
            elif texts[index] in (")", "}"):
                depth -= 1
            index += 1
        has_arguments = texts[constructor] in ("(", "{") and texts[constructor + 1] not in (")", "}")
        if not found and has_arguments and texts[start - 1] not in ("class", "struct"):
            code = self._locals.with_inputs(texts[start:index])
            reason = "the operators that are registered here cannot be read"
            found.append(LibraryCall("gap", library, reason, self._words[start].location, code=code))
        yield from found
        return index

    def _registration(
        self, method: Token, library: LibraryVariable, arguments: list[list[Token]]
    ) -> Iterator[LibraryCall]:
        text = string_of(arguments[0], self._constant)
        count = schema_argument_count(arguments) if HOLE in text else 1
        others = arguments[count:]
        has_kernel = method.text == "impl" or (bool(others) and is_kernel(others[0]))
        kernel = kernel_tokens(others, is_last=method.text == "impl") if has_kernel else []
        argument = self._kernel_argument(kernel) if kernel else None
        conditions = method.conditions.union(*(word.conditions for word in arguments[0]))
        if method.text != "impl":
            code = ""
            if HOLE in text:
                code = self._locals.with_inputs([word.text for argument in arguments[:count] for word in argument])
            elif "(" not in text and others:
                code = joined(others[0]).partition(" { ")[0]  # the body of a lambda does not affect the schema
            yield LibraryCall(
                "def",
                library,
                text,
                method.location,
                conditions,
                code=code,
                kernel=argument if "(" not in text else None,
            )
        if has_kernel:
            conditions = conditions.union(*(word.conditions for word in kernel[:LONGEST_STATEMENT]))
            yield LibraryCall("impl", library, text, method.location, conditions, dispatch_key(others), kernel=argument)

    def _kernel_argument(self, kernel: list[Token]) -> KernelArgument:
        words = tuple(word.text for word in kernel)
        line = self._words[0].location.line or 0
        return KernelArgument(words, line, self._locals.mentioned(words), self._locals.used_namespaces)


def _block_library(macro: Token, arguments: list[list[Token]]) -> LibraryVariable:
    """The variable that a `TORCH_LIBRARY` macro declares. `arguments` are those before the variable's name."""
    spelling, key, *_ = [*("".join(word.text for word in argument) for argument in arguments), "", ""]
    namespace, why = spelling, None
    if not namespace.isidentifier():
        namespace, why = HOLE, "its namespace is filled in by the build"
    elif unknown := _BUILD_MACRO.search(namespace) or (_MACRO_LIKE.fullmatch(namespace) if macro.hidden else None):
        keys = "`extensions` or `defines`" if unknown[0] == "TORCH_EXTENSION_NAME" else "`defines`"
        why = f"only the build defines `{unknown[0]}`; give its value under {keys} in the configuration"
        namespace = namespace.replace(unknown[0], HOLE)
    if not macro.text.endswith("_IMPL"):
        return LibraryVariable(namespace, why=why, spelling=spelling if why else "")
    is_known = key.isidentifier() and not (key.isupper() and "_" in key)
    return LibraryVariable(namespace, {"CatchAll": IMPLICIT}.get(key, key) if is_known else HOLE, why=why)
