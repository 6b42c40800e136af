"""Works out which `#if` conditions each piece of a file depends on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.sources.cpp.lexer import Chunk

Branch = tuple[Condition, ...]

_KEPT_CONDITIONS = 64  # only the innermost conditions are kept, so that memory use stays linear
_WORD = re.compile(r"\w*")
_ALWAYS_FALSE = re.compile(r"(0|false)&&[^|]*|[^|]*&&(0|false)")
_ONE_MACRO = re.compile(r"(!?)\(?(defined\()?(\w+)\)*")


class Piece(NamedTuple):
    """A part of a file: code (`kind` is None), or one `define`, `undef` or `include` directive.

    `branch` has the `#if` conditions under which it is compiled, outermost first.
    """

    kind: str | None
    text: str
    line: int
    branch: Branch

    @property
    def name(self) -> str:
        """The name of the macro, for a `define` or an `undef`."""
        return _leading_word(self.text)

    def within(self, outer: Branch) -> Piece:
        return self._replace(branch=(*outer, *self.branch))


def _leading_word(text: str) -> str:
    match = _WORD.match(text)
    return match[0] if match else ""


class _Conditional(NamedTuple):
    """An open `#if`: the conditions of its current branch and of later ones. None if no build gets there."""

    here: Branch | None
    later: Branch | None


def pieces_of(parts: list[Chunk], known: dict[str, str | None]) -> Iterator[Piece]:
    """Leaves out branches that no build takes. `known` has each macro's value so far, or None if builds differ."""
    stack = [_Conditional((), None)]
    for (kind, text, line), following in zip(parts, [*parts[1:], parts[-1]], strict=True):
        branch = stack[-1].here
        if kind in ("if", "ifdef", "ifndef"):
            # An include guard, or a default that the build may replace.
            is_guard = kind == "ifndef" and following.kind == "define" and _leading_word(following.text) == text
            stack.append(_enter(branch, True if is_guard and text not in known else _test(kind, text, known)))
        elif kind in ("elif", "elifdef", "elifndef", "else") and len(stack) > 1:
            stack[-1] = _enter(stack[-1].later, kind == "else" or _test(kind.removeprefix("el"), text, known))
        elif kind == "endif" and len(stack) > 1:
            stack.pop()
        elif branch is not None and kind in (None, "define", "undef", "include", "import"):
            if kind in ("define", "undef"):
                name = _leading_word(text)
                known[name] = text.removeprefix(name).strip() if kind == "define" and not branch else None
            yield Piece("include" if kind == "import" else kind, text, line, branch)


def _enter(outer: Branch | None, test: Condition | bool) -> _Conditional:
    if outer is None:
        return _Conditional(None, None)
    if isinstance(test, bool):
        return _Conditional(outer, None) if test else _Conditional(None, outer)
    outer = outer[-_KEPT_CONDITIONS:]
    return _Conditional((*outer, test), (*outer, (test[0], not test[1])))


def _test(kind: str, text: str, known: Mapping[str, str | None]) -> Condition | bool:
    """True or False if the file and the configuration decide the test. Otherwise the test, in a standard spelling."""
    text = _standard_spelling(kind, text)
    if _ALWAYS_FALSE.fullmatch(text):
        return False
    simple = _ONE_MACRO.fullmatch(text)
    if simple is None:
        return text, True
    holds, asks_defined, name = not simple[1], simple[2], simple[3]
    value = known.get(name) or name
    if asks_defined:
        return holds if known.get(name) is not None else (f"defined({name})", holds)
    if value.isdigit() or value in ("true", "false"):
        return holds == (value.strip("0") not in ("", "false"))
    return name, holds


@lru_cache(maxsize=1024)
def _standard_spelling(kind: str, text: str) -> str:
    text = "".join(re.sub(r"defined\s+(\w+)", r"defined(\1)", text).split())
    return {"ifdef": f"defined({text})", "ifndef": f"!defined({text})"}.get(kind, text)
