"""Finds the calls that register operators and kernels in a preprocessed region."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator
from typing import Literal, NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.location import Location
from schemachk.sources.cpp.lexer import Token, split_arguments, string_value, tokens
from schemachk.sources.cpp.regions import LIBRARY_MACROS, UNKNOWN_INCLUDE
from schemachk.sources.scan_result import HOLE, IMPLICIT

_SUBSTITUTION = re.compile(r"\{\{[^{}]*\}\}|\{%[^{}]*%\}|\$\{\w+\}|@\w+@")
# A namespace that looks like this is a macro that the build defines.
_BUILD_MACRO = re.compile(r"(?<![A-Za-z0-9])[A-Z][A-Z0-9_]{0,80}(?:NAME|NAMESPACE|_NS|LIB|LIBRARY)(?![A-Za-z0-9])")
_MACRO_LIKE = re.compile(r"[A-Z][A-Z0-9_]{2,}")
_HARMLESS = ("TORCH_", "C10_", "AT_", "STD_TORCH_", "LOG", "VLOG", "CHECK")
_KEY_CONSTANT = re.compile(r"k(CPU|CUDA|HIP|Meta|MPS|XPU|XLA|HPU|MTIA|Vulkan|Metal|Lazy|PrivateUse1|Autograd)")
_PASSES_TEXT_ON = {"std", "string", "torch", "c10", "schema", "c_str", "::", "(", ")", "+", "."}


class Library(NamedTuple):
    """What a `torch::Library` variable stands for. That of a `helper` function is whatever its callers pass.

    `key` is set in a `TORCH_LIBRARY_IMPL`. `why` explains a hole in `namespace`.
    """

    namespace: str | None
    key: str | None = None
    helper: str | None = None
    why: str | None = None


class Call(NamedTuple):
    """`text` is a schema for `def`, a name for `impl`, a function for `pass`, and a reason for `gap`."""

    kind: Literal["def", "impl", "pass", "gap"]
    library: Library
    text: str
    location: Location
    conditions: frozenset[Condition] = frozenset()
    key: str | None = None


class Region:
    """`constant` gives the initialiser of a string constant."""

    def __init__(self, words: list[Token], constant: Callable[[str], str | None]) -> None:
        self._words = words
        self._texts = [*(word.text for word in words), "", "", "", ""]
        self._constant = constant

    def calls(self) -> Iterator[Call]:
        libraries: dict[str, Library] = {}
        callees: list[str] = []
        texts = self._texts
        index = 0
        while index < len(self._words):
            text, word, after = texts[index], self._words[index], index + 1
            if text in LIBRARY_MACROS and texts[after] == "(":
                arguments, after = split_arguments(self._words, after)
                libraries = {"".join(part.text for part in arguments[-1]): _library(word, arguments[:-1])}
            elif text == "Library" and texts[after] in ("&", "*") and callees and texts[after + 1].isidentifier():
                libraries[texts[after + 1]] = Library(None, helper=callees[-1])
                after += 2
            elif text == "RegisterOperators":
                yield from self._legacy(index)
                return
            elif text == "MAKE_TORCH_LIBRARY" or (text == "Library" and self._names_a_kind(index)):
                yield Call("gap", Library(None), "a library that is made at run time cannot be read", word.location)
            elif text in libraries and texts[index - 1] not in (".", "->", "::"):
                after = yield from self._use(index, libraries[text], callees)
            elif text == "(":
                callees.append(self._callee(index))
            elif text == ")":
                del callees[-1:]
            elif libraries and not callees and (reason := self._unknown_statement(index)):
                yield Call("gap", next(iter(libraries.values())), reason, word.location)
            index = after

    def _names_a_kind(self, index: int) -> bool:
        return "".join(self._texts[index : index + 5]).replace("Kind::", "").startswith(_LIBRARY_KINDS)

    def _callee(self, opening: int) -> str:
        index = opening - 1
        if self._texts[index] == ">":
            while index > max(0, opening - 64) and self._texts[index] not in "<;":
                index -= 1
            index -= 1
        return self._texts[index]

    def _unknown_statement(self, index: int) -> str | None:
        word = self._words[index]
        if word.text == UNKNOWN_INCLUDE:
            return "the file that is included here is not in the project"
        if self._texts[index - 1] not in (";", "{", "}", ")") or self._texts[index + 1] not in ("(", ";", "}"):
            return None
        if word.text in word.hidden:
            return f"the macro `{word.text}` is recursive"
        if _MACRO_LIKE.fullmatch(word.text) and not word.text.startswith(_HARMLESS):
            return f"the macro `{word.text}` is not defined in the project"
        return None

    def _use(self, index: int, library: Library, callees: list[str]) -> Generator[Call, None, int]:
        """Returns the index after this use of a library."""
        texts = self._texts
        if texts[index + 1] not in (".", "->"):
            if texts[index + 1] in (",", ")", ";", "}"):
                yield Call("pass", library, callees[-1] if callees else "", self._words[index].location)
            return index + 1
        index += 1
        # A chain goes on while it returns the library: `class_` returns a class, whose `def` makes methods.
        while texts[index] in (".", "->") and texts[index + 1] in _CHAINED and texts[index + 2] == "(":
            method = self._words[index + 1]
            arguments, index = split_arguments(self._words, index + 2)
            if method.text in ("def", "impl"):
                yield from self._registration(method, library, arguments)
        if texts[index] in (".", "->") and "def" in texts[index + 1 : index + 3]:
            yield Call("gap", library, "this form of `def` cannot be read", self._words[index].location)
        return index

    def _legacy(self, index: int) -> Iterator[Call]:
        while index < len(self._words):
            word, index = self._words[index], index + 1
            if word.text in ("op", "RegisterOperators") and self._texts[index] == "(":
                arguments, index = split_arguments(self._words, index)
                if arguments[0]:
                    yield from self._registration(word, Library(None), arguments)

    def _registration(self, method: Token, library: Library, arguments: list[list[Token]]) -> Iterator[Call]:
        text = self._text(arguments[0])
        conditions = method.conditions.union(*(word.conditions for word in arguments[0]))
        others = [word.text for argument in arguments[1:] for word in argument]
        if method.text != "impl":
            yield Call("def", library, text, method.location, conditions)
        if method.text == "impl" or (others and others[0] != "{" and not any("tag" in word.lower() for word in others)):
            yield Call("impl", library, text, method.location, key=_dispatch_key(others))

    def _text(self, words: list[Token], may_look_up: bool = True) -> str:
        """The value of a string expression, with holes."""
        if any(word.text == "?" for word in words):
            return HOLE
        parts = []
        for word in words:
            if word.text == ",":
                break
            value = string_value(word.text)
            if value is None and word.text not in _PASSES_TEXT_ON:
                written = self._constant(word.text) if may_look_up and word.text.isidentifier() else None
                value = HOLE if written is None else self._text(_initialiser(written), may_look_up=False)
            parts.append(value or "")
        return _SUBSTITUTION.sub(HOLE, "".join(parts)) or HOLE


_CHAINED = ("def", "impl", "set_python_module", "impl_abstract_pystub")
_LIBRARY_KINDS = ("Library::DEF", "Library::FRAGMENT")


def _initialiser(written: str) -> list[Token]:
    return [word for word in tokens(written, Location(""), frozenset()) if word.text != "}"]


def _library(macro: Token, arguments: list[list[Token]]) -> Library:
    namespace, key, *_ = [*("".join(word.text for word in argument) for argument in arguments), "", ""]
    why = None
    if not namespace.isidentifier():
        namespace, why = HOLE, "its namespace is filled in by the build"
    elif unknown := _BUILD_MACRO.search(namespace) or (_MACRO_LIKE.fullmatch(namespace) if macro.hidden else None):
        why = f"only the build defines `{unknown[0]}`; give its value under `defines` in the configuration"
        namespace = namespace.replace(unknown[0], HOLE)
    if not macro.text.endswith("_IMPL"):
        return Library(namespace, why=why)
    is_known = key.isidentifier() and not (key.isupper() and "_" in key)
    return Library(namespace, {"CatchAll": IMPLICIT}.get(key, key) if is_known else HOLE, why=why)


def _dispatch_key(texts: list[str]) -> str | None:
    """The key that the call itself names, ahead of the kernel."""
    for index, text in enumerate(texts[:12]):
        if text == "[":
            break
        if texts[index - 2 : index] in (["DispatchKey", "::"], ["DeviceType", "::"]):
            return text
        if constant := _KEY_CONSTANT.fullmatch(text):
            return constant[1]
    return None
