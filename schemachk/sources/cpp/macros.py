"""Expands macros as the preprocessor does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.declarations import Condition
from schemachk.location import Location
from schemachk.sources.cpp.lexer import PARENTHESES, Token, tokens

MAX_TOKENS = 500_000
TOKEN_LENGTH = 32  # a longer token counts as several
MAX_NESTING = 64

_HEAD = re.compile(r"\w*(?:\(([^)]*)\))?")
_REST = "__VA_ARGS__"


class Macro(NamedTuple):
    """A macro's definition. `parameters` is None if it has no parentheses. If `is_variadic`, the last one is `...`."""

    parameters: tuple[str, ...] | None
    is_variadic: bool
    body: tuple[Token, ...]


@lru_cache(maxsize=4096)
def parse_macro(definition: str, conditions: frozenset[Condition] = frozenset()) -> Macro:
    """`definition` is what follows `#define`."""
    head = _HEAD.match(definition)
    assert head is not None
    body = tuple(tokens(definition, Location(""), conditions, head.end()))
    if head[1] is None:
        return Macro(None, False, body)
    names = tuple(name.strip().removesuffix("...").strip() or _REST for name in head[1].split(",") if name.strip())
    return Macro(names, "..." in head[1], body)


class UnreadableFile(Exception):
    """A file cannot be read to its end. The message continues the words "this file"."""


class Expander:
    """Expands the macros of one file. All builds of the file share one budget of tokens, which bounds the time."""

    def __init__(self, budget: int = MAX_TOKENS) -> None:
        self._budget = budget

    def expand(self, source: Iterator[Token], find: Callable[[str], Macro | None], depth: int = 0) -> Iterator[Token]:
        """Reads `source` only as far as needed, so that a `#define` between two tokens takes effect at that point."""
        if depth > MAX_NESTING:
            raise UnreadableFile(f"nests macro calls deeper than the limit of {MAX_NESTING}")
        pending: list[Token] = []

        def take() -> Token | None:
            return pending.pop() if pending else next(source, None)

        while (token := pending.pop() if pending else next(source, None)) is not None:
            macro = find(token.text) if token.text.isidentifier() and token.text not in token.hidden else None
            if macro is None:
                yield token
                continue
            arguments: dict[str, list[Token]] = {}
            if macro.parameters is not None:
                opening = take()
                if opening is None or opening.text != "(":
                    pending += filter(None, [opening])
                    yield token
                    continue
                arguments = self._arguments(macro, take)
            result = self._substitute(macro, arguments, lambda words: list(self.expand(iter(words), find, depth + 1)))
            self.spend(len(token.hidden) + len(arguments) + 1)
            hidden = token.hidden | {token.text}
            pending += (
                Token(
                    word.text,
                    token.location,
                    word.conditions | token.conditions if word.conditions else token.conditions,
                    word.follows_space,
                    hidden | word.hidden if word.hidden else hidden,
                )
                for word in reversed(result)
            )

    def spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise UnreadableFile(f"has registrations that expand past the limit of {MAX_TOKENS:,} tokens")

    def _arguments(self, macro: Macro, take: Callable[[], Token | None]) -> dict[str, list[Token]]:
        names = macro.parameters or ()
        given: list[list[Token]] = [[]]
        depth = 0
        while (token := take()) is not None and (depth or token.text != ")"):
            self.spend(1)
            depth += PARENTHESES.get(token.text, 0)
            if token.text == "," and not depth and not (macro.is_variadic and len(given) == len(names)):
                given.append([])
            else:
                given[-1].append(token)
        return {name: given[index] if index < len(given) else [] for index, name in enumerate(names)}

    def _substitute(
        self, macro: Macro, arguments: dict[str, list[Token]], expand: Callable[[list[Token]], list[Token]]
    ) -> list[Token]:
        result: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        texts = ["", *(token.text for token in macro.body), ""]
        self.spend(len(macro.body))
        has_left_side = False
        for before, token, after in zip(texts, macro.body, texts[2:], strict=False):
            name = token.text
            if name == "##" or (name == "#" and after in arguments):
                continue
            if name not in arguments:
                words = [token]
            elif before == "#":
                words = [_stringized(arguments[name], token)]
            elif "##" in (before, after):
                words = arguments[name]
            else:
                if name not in expanded:
                    expanded[name] = expand(arguments[name])
                words = expanded[name]
            if before == "##" and has_left_side and result:
                if result[-1].text == "," and name == _REST:  # GNU: the comma goes if nothing follows it
                    if not words:
                        result.pop()
                elif words:
                    words = [result[-1]._replace(text=result.pop().text + words[0].text), *words[1:]]
            else:
                has_left_side = bool(words)
            result += words
            if words:
                self.spend(sum(map(_cost, words)) - 1)  # one token was paid for with the body
        return result


def _cost(token: Token) -> int:
    return 1 + len(token.text) // TOKEN_LENGTH + (len(token.hidden) + len(token.conditions)) // 8


def _stringized(words: list[Token], parameter: Token) -> Token:
    text = "".join(f" {word.text}" if word.follows_space else word.text for word in words).strip()
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return parameter._replace(
        text=f'"{escaped}"', conditions=parameter.conditions.union(*(word.conditions for word in words))
    )
