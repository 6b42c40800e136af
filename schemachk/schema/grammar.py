"""Uses Lark on `grammars/schema.lark`, as the reference parser and to compile the tables for `table_parser.py`."""

from __future__ import annotations

from functools import cache
from typing import Any

from lark import Lark, UnexpectedCharacters, UnexpectedToken
from lark.grammar import Rule
from lark.lexer import BasicLexer

from schemachk.errors import SchemaError
from schemachk.schema.builder import Builder
from schemachk.schema.mistakes import syntax_error
from schemachk.schema.model import Schema
from schemachk.schema.table_parser import checksum, grammar_file

_STARTS = ["schema", "parameter", "returns"]


def parse_with_lark(text: str) -> Schema:
    """`parse_schema` always gives the same result as this. Only this parser knows the position of an error."""
    try:
        schema: Schema = _lark().parse(text, start="schema")  # type: ignore[assignment]
    except SchemaError as error:
        error.text = text
        raise
    except UnexpectedToken as error:
        offset = len(text) if error.token.type == "$END" else error.token.start_pos or 0
        raise syntax_error(text, offset, error.accepts or error.expected) from None
    except UnexpectedCharacters as error:
        raise syntax_error(text, error.pos_in_stream or 0, error.allowed) from None
    return schema


@cache
def _lark() -> Lark:
    # Lark's disk cache is not used: it unpickles a file with a predictable name in the shared temporary folder.
    return Lark(grammar_file("schema.lark"), parser="lalr", start=_STARTS, transformer=Builder())


def compile_tables() -> dict[str, Any]:
    """Lark's LALR tables, as `TableParser` reads them. States are renumbered so that the output is reproducible."""
    lark = _lark()
    table = lark.parser.parser.parser.parse_table
    order = [table.start_states[start] for start in _STARTS]
    rules: list[Rule] = []
    states = []
    for state in order:
        actions = {}
        for symbol, (_, target) in sorted(table.states[state].items()):
            known: list[Any] = rules if isinstance(target, Rule) else order
            if target not in known:
                known.append(target)
            actions[str(symbol)] = ~known.index(target) if known is rules else known.index(target)
        states.append(actions)
    terminals = BasicLexer(lark.lexer_conf).terminals
    ends = {start: (table.start_states[start], table.end_states[start]) for start in _STARTS}
    return {
        "checksum": checksum(),
        "tokens": "|".join(f"(?P<{one.name}>{one.pattern.to_regexp()})" for one in terminals),
        "ignored": list(lark.ignore_tokens),
        "starts": {start: [*map(order.index, pair)] for start, pair in ends.items()},
        "rules": [_reduction(rule) for rule in rules],
        "states": states,
    }


def _reduction(rule: Rule) -> list[object]:
    """What Lark's tree builder does for one rule. See `table_parser.Reduction`."""
    symbols = iter(enumerate(rule.expansion))
    children: list[int | None] = []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            children.append(None)
            continue
        index, symbol = next(symbols)
        if not getattr(symbol, "filter_out", False):
            children.append(~index if not symbol.is_term and symbol.name.startswith("_") else index)
    name = str(rule.origin.name)
    is_passed_on = rule.options.expand1 and not rule.alias and len(children) == 1
    method = "" if name.startswith("_") else "first" if is_passed_on else str(rule.alias or name)
    return [name, len(rule.expansion), children, method]
