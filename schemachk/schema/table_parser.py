"""Runs the LALR tables that Lark compiled from the grammar, which `scripts/compile_grammar.py` stores beside it.

Importing Lark and building its tables takes longer than all the rest of a `diff` or a `check`. This parser reports
no errors: text that it cannot parse goes to Lark. So does all text while the tables are out of date.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

from schemachk.schema.builder import Builder

_PACKAGE = os.path.dirname(os.path.dirname(__file__))

# The name of a grammar rule, its number of symbols, its children, and the function that makes its value from them.
# Each child is an index, `~index` for a list to splice in, or None for an absent optional part.
Reduction = tuple[str, int, list[int | None], Callable[[list[Any]], Any] | None]


class Declined(Exception):
    """This parser gives up, and Lark must parse the text."""


def grammar_file(name: str) -> str:
    # A wheel holds the grammar inside the package, and a checkout beside it.
    home = _PACKAGE if os.path.isdir(os.path.join(_PACKAGE, "grammars")) else os.path.dirname(_PACKAGE)
    with open(os.path.join(home, "grammars", name), encoding="utf-8") as file:
        return file.read()


def checksum() -> int:
    return zlib.crc32(grammar_file("schema.lark").encode())


class TableParser:
    """An LALR parser. In its tables, an action is the state to shift to, or `~rule` to reduce.

    Lark's lexer tries only the tokens that the state allows, and this one tries all, in the same order. So where the
    token that it finds is allowed, Lark finds that one too.
    """

    def __init__(self, tables: dict[str, Any]) -> None:
        builder = Builder()
        makers = {"": None, "first": itemgetter(0)}
        self._is_current = tables["checksum"] == checksum()
        self._tokens = re.compile(tables["tokens"] + r"|(?P<stray>[\s\S])").finditer
        self._ignored = tables["ignored"]
        self._starts = tables["starts"]
        self._states: list[dict[str, int]] = tables["states"]
        self._rules: list[Reduction] = [
            (name, size, children, makers[method] if method in makers else getattr(builder, method))
            for name, size, children, method in tables["rules"]
        ]

    def parse(self, text: str, start: str) -> Any:
        """Raises `Declined`, or the builder's `SchemaError` without a position."""
        if not self._is_current:
            raise Declined
        states, rules, ignored = self._states, self._rules, self._ignored
        state, goal = self._starts[start]
        stack: list[int] = [state]
        values: list[Any] = []
        tokens = [(kind, token[0]) for token in self._tokens(text) if (kind := token.lastgroup or "") not in ignored]
        for kind, word in (*tokens, ("$END", "")):
            while (action := states[state].get(kind)) is not None and action < 0:
                name, size, recipe, make = rules[~action]
                base = len(values) - size
                children: list[Any] = []
                for index in recipe:
                    if index is None:
                        children.append(None)
                    elif index >= 0:
                        children.append(values[base + index])
                    elif children:
                        children += values[base + ~index]
                    else:  # a repetition grows in place, or a long one would take quadratic time
                        children = values[base + ~index]
                values[base:] = (make(children) if make else children,)
                state = states[stack[base]][name]
                stack[base + 1 :] = (state,)
                if state == goal and not word:
                    return values[0]
            if action is None:
                break
            state = action
            stack.append(state)
            values.append(word)
        raise Declined


@cache
def table_parser() -> TableParser:
    return TableParser(json.loads(grammar_file("schema.tables.json")))
