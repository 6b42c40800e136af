"""Shows the structure of a schema."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.report.lines import Line, line
from schemachk.schema.model import Argument, Return, Schema
from schemachk.schema.types import NamedType, walk
from schemachk.text import listing

_ELLIPSIS_ROW = ("...", "", "any number of further values")


def schema_document(schema: Schema) -> dict[str, object]:
    def common_fields(part: Argument | Return) -> dict[str, object]:
        alias = part.alias and {"before": sorted(part.alias.before), "after": sorted(part.alias.after)}
        return {"name": part.name, "type": str(part.type), "alias": alias, "is_write": part.is_write}

    arguments = [
        common_fields(argument)
        | {
            "has_default": argument.default is not None,
            "default": argument.default and str(argument.default),
            "kwarg_only": argument.kwarg_only,
            "is_out": argument.is_out,
        }
        for argument in schema.arguments
    ]
    return {
        "name": schema.name,
        "text": str(schema),
        "arguments": arguments,
        "returns": [common_fields(result) for result in schema.returns],
        "is_vararg": schema.is_vararg,
        "is_varret": schema.is_varret,
    }


def schema_lines(schema: Schema) -> Iterator[Line]:
    arguments = [(argument.name, str(argument.type), _notes(argument)) for argument in schema.arguments]
    results = [(result.name or "-", str(result.type), _notes(result)) for result in schema.returns]
    if schema.is_vararg:
        arguments.append(_ELLIPSIS_ROW)
    if schema.is_varret:
        results.append(_ELLIPSIS_ROW)
    name_width = max((len(name) for name, _, _ in arguments + results), default=0)
    type_width = max((len(type_) for _, type_, _ in arguments + results), default=0)
    yield line((str(schema), "bold"), hang=4)
    for title, rows in (("arguments", arguments), ("returns", results)):
        yield line((f"{title}:", "dim"), "" if rows else " none", indent=2)
        for name, type_, notes in rows:
            cells = f"{type_:{type_width}}  " if notes else type_
            yield line(f"{name:{name_width}}  ", (cells, "cyan"), notes, indent=4, hang=name_width + type_width + 4)


def _notes(part: Argument | Return) -> str:
    notes = []
    if isinstance(part, Argument):
        if part.default is not None:
            notes.append(f"default {part.default}")
        if part.kwarg_only:
            notes.append("keyword-only")
        if part.is_out:
            notes.append("out argument")
    if part.is_write:
        notes.append("written")
    if part.alias and part.alias.before:
        notes.append(f"in alias set {listing(sorted(part.alias.before))}")
        if part.alias.after != part.alias.before:
            notes.append(f"then in {listing(sorted(part.alias.after))}")
    variables = (inner.name for inner in walk(part.type) if isinstance(inner, NamedType) and inner.is_variable)
    return ", ".join(notes + [f"`{name}` is a type variable" for name in dict.fromkeys(variables)])
