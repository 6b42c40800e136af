"""Parses schema text with `grammars/schema.lark`."""

from __future__ import annotations

import re
from functools import lru_cache

from schemachk.errors import SchemaError
from schemachk.schema.builder import RESERVED, Parameter, Returns, assemble, is_legal_overload
from schemachk.schema.model import Argument, Schema
from schemachk.schema.table_parser import Declined, table_parser

MAX_SCHEMA_LENGTH = 100_000

_OUTLINE = re.compile(r"((?:([A-Za-z_]\w*)::)?([A-Za-z_]\w*)(?:\.([A-Za-z_]\w*))?)\(([^#]*)\) -> ([^#]*)", re.ASCII)
_NAMED = re.compile(r" ?([\w()!?\[\]]+) ([a-z_]\w*)(=.+)?", re.ASCII)
_PIECE = re.compile(r"(?:[^,(\[]+|\([^()]*\)|\[[^\[\]]*\])+")


@lru_cache(maxsize=16_384)
def parse_schema(text: str) -> Schema:
    """Read one schema, as any supported torch accepts or prints it. Raises `SchemaError`."""
    if not isinstance(text, str):
        raise TypeError(f"parse_schema takes a string, not {type(text).__name__}")
    if len(text) > MAX_SCHEMA_LENGTH:
        raise SchemaError(f"the schema is over the limit of {MAX_SCHEMA_LENGTH:,} characters", text[:80])
    for attempt in (_parse_by_pieces, _parse_whole):
        try:
            return attempt(text)
        except (Declined, SchemaError):
            continue
    from schemachk.schema.grammar import parse_with_lark

    return parse_with_lark(text)


def _parse_whole(text: str) -> Schema:
    schema: Schema = table_parser().parse(text, "schema")
    return schema


def _parse_by_pieces(text: str) -> Schema:
    """Parse each argument on its own, with a cache: nine in ten of torch's arguments are repeats.

    The split is only a guess. Where it fails, the whole text is parsed.
    """
    outline = _OUTLINE.fullmatch(text)
    if outline is None:
        raise Declined
    name, namespace, base, overload, parameters, returns = outline.groups("")
    pieces = _PIECE.findall(parameters)
    is_legal = RESERVED.isdisjoint((namespace, base, overload)) and is_legal_overload(overload)
    if not is_legal or ",".join(pieces) != parameters:
        raise Declined
    return assemble(name, [*map(_parameter, pieces)], _returns(returns))


@lru_cache(maxsize=16_384)
def _parameter(text: str) -> Parameter | str:
    """Arguments differ mostly in their names, so each type and default is parsed once, under one name."""
    named = _NAMED.fullmatch(text)
    if named is None or named[2] in RESERVED:
        return _parse_parameter(text)
    type_, name, default = named.groups("")
    template = _parse_parameter(f"{type_} x{default}")
    if not isinstance(template, Parameter):
        raise Declined
    parsed = template.positional
    return Parameter(
        Argument(name, parsed.type, parsed.default), Argument(name, parsed.type, parsed.default, True), name
    )


@lru_cache(maxsize=4096)
def _parse_parameter(text: str) -> Parameter | str:
    parameter: Parameter | str = table_parser().parse(text, "parameter")
    return parameter


@lru_cache(maxsize=4096)
def _returns(text: str) -> Returns:
    returns: Returns = table_parser().parse(text, "returns")
    return returns
