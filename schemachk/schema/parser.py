"""Parses schema text with `grammars/schema.lark`."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from schemachk.errors import SchemaError
from schemachk.schema.builder import RESERVED, Builder, assemble, is_legal_overload
from schemachk.schema.mistakes import syntax_error
from schemachk.schema.model import Schema

MAX_SCHEMA_LENGTH = 100_000

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the grammar inside the package, and a checkout beside it.
_GRAMMARS = _PACKAGE / "grammars" if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent / "grammars"

_OUTLINE = re.compile(r"((?:([A-Za-z_]\w*)::)?([A-Za-z_]\w*)(?:\.([A-Za-z_]\w*))?)\(([^#]*)\) -> ([^#]*)", re.ASCII)
_PIECE = re.compile(r"(?:[^,(\[]+|\([^()]*\)|\[[^\[\]]*\])+")


@lru_cache(maxsize=16_384)
def parse_schema(text: str) -> Schema:
    """Read one schema, as any supported torch accepts or prints it. Raises `SchemaError`."""
    if len(text) > MAX_SCHEMA_LENGTH:
        raise SchemaError(f"the schema is over the limit of {MAX_SCHEMA_LENGTH:,} characters", text[:80])
    return _parse_by_pieces(text) or parse_whole(text)


def parse_whole(text: str) -> Schema:
    """The plain parse, which `parse_schema` always agrees with."""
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


def _parse_by_pieces(text: str) -> Schema | None:
    """Nine in ten arguments of a registry repeat another, so each distinct one goes through the grammar once.

    The split is only a guess. Where it fails, the plain parse decides, and places the error.
    """
    outline = _OUTLINE.fullmatch(text)
    if outline is None:
        return None
    name, namespace, base, overload, parameters, returns = outline.groups("")
    pieces = _PIECE.findall(parameters)
    if ",".join(pieces) != parameters or not RESERVED.isdisjoint((namespace, base, overload)):
        return None
    if not is_legal_overload(overload):
        return None
    try:
        return assemble(name, [_piece(piece.strip(" "), "parameter") for piece in pieces], _piece(returns, "returns"))
    except (SchemaError, UnexpectedInput):
        return None


@lru_cache(maxsize=16_384)
def _piece(text: str, rule: str) -> Any:
    return _lark().parse(text, start=rule)


@cache
def _lark() -> Lark:
    # Lark's disk cache is not used: it unpickles a file with a predictable name in the shared temporary folder.
    grammar = (_GRAMMARS / "schema.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["schema", "parameter", "returns"], transformer=Builder())
