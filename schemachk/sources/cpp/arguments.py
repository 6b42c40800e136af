"""Reads the arguments of a `def` or `impl` call: the schema, the dispatch key and the kernel."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from schemachk.location import Location
from schemachk.sources.cpp.lexer import Token, string_value, tokens
from schemachk.sources.scan_result import HOLE

# The placeholders of Jinja, of Python's `string.Template` and of CMake's `configure_file`.
_PLACEHOLDER = re.compile(r"\{\{[^{}]*(?:\}\}|$)|\{%[^{}]*(?:%\}|$)|\$\{\w+\}|@\w+@")
# Tokens that can surround string literals without changing their text.
_KEEPS_THE_TEXT = {"std", "string", "torch", "c10", "schema", "c_str", "::", "(", ")", "+", "."}
_KEY_CONSTANT = re.compile(r"k(CPU|CUDA|HIP|Meta|MPS|XPU|XLA|HPU|MTIA|Vulkan|Metal|Lazy|PrivateUse1|Autograd)")
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class KernelArgument(NamedTuple):
    """The tokens of the argument that is a kernel, in the statement or block that starts at `block_line`.

    The block may declare the `local_names` itself. `used` has the tokens after each `using namespace` in it.
    """

    words: tuple[str, ...]
    block_line: int
    local_names: frozenset[str]
    used: tuple[tuple[str, ...], ...]


def string_of(words: list[Token], constant: Callable[[str], str | None] | None) -> str:
    """The value of a string expression, with a hole for each unknown part. `constant` looks up a name's initialiser."""
    if any(word.text == "?" for word in words):
        return HOLE
    parts = []
    for word in words:
        if word.text == ",":
            break
        value = string_value(word.text)
        if value is None and word.text not in _KEEPS_THE_TEXT:
            initialiser = constant(word.text) if constant and word.text.isidentifier() else None
            value = HOLE if initialiser is None else string_of(_initialiser_tokens(initialiser), None)
        parts.append(value or "")
    return _PLACEHOLDER.sub(HOLE, "".join(parts)) or HOLE


def _initialiser_tokens(initialiser: str) -> list[Token]:
    return [word for word in tokens(initialiser, Location(""), frozenset()) if word.text != "}"]


def joined(words: Iterable[Token]) -> str:
    return " ".join(word.text for word in words)


def schema_argument_count(arguments: list[list[Token]]) -> int:
    """Normally 1. In a template, the comma in `"{{ names | join(", ") }}"` looks like the end of an argument."""
    unclosed = 0
    for count, argument in enumerate(arguments, start=1):
        strings = "".join(string_value(word.text) or "" for word in argument)
        unclosed += strings.count("{{") + strings.count("{%") - strings.count("}}") - strings.count("%}")
        if unclosed <= 0:
            return count
    return len(arguments)


def is_kernel(argument: list[Token]) -> bool:
    """Tells a kernel from a list of tags. Either can follow the schema in a `def`."""
    if not argument or argument[0].text == "{":
        return False
    if argument[0].text in ("&", "[") or any(word.text in ("&", "TORCH_FN", "dispatch") for word in argument):
        return True
    words = _WORD_OF_A_NAME.findall(joined(argument))
    return not any(word.lower() in ("tag", "tags") for word in words)


def kernel_tokens(arguments: list[list[Token]], is_last: bool) -> list[Token]:
    """The kernel among the `arguments` after the schema or name. A key can come before it, and tags after it."""
    whole: list[list[Token]] = []
    open_angles = 0  # the comma in `f<a, b>` or `-> tuple<a, b>` does not end an argument
    for argument in arguments:
        if open_angles > 0:
            whole[-1] += [whole[-1][-1]._replace(text=","), *argument]
        else:
            whole.append(list(argument))
        texts = [word.text for word in argument]
        open_angles = 0 if texts[-1:] == ["}"] else open_angles + texts.count("<") - texts.count(">")
    return whole[-1 if is_last else 0] if whole else []


def dispatch_key(arguments: list[list[Token]]) -> str | None:
    """The dispatch key that is named before the kernel, if any. `arguments` are those after the schema or name."""
    texts = [word.text for argument in arguments for word in argument]
    for index, text in enumerate(texts[:12]):
        if text == "[":
            break
        if texts[index - 2 : index] in (["DispatchKey", "::"], ["DeviceType", "::"]):
            return text
        if constant := _KEY_CONSTANT.fullmatch(text):
            return constant[1]
    return None
