"""Show the structure of a schema.

example:
  schemachk parse 'demo::crop(Tensor x, int[2] size=224) -> Tensor'
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.cli.outcome import Outcome, add_format_option
from schemachk.report.lines import BLANK, Line
from schemachk.report.schemas import schema_document, schema_lines
from schemachk.schema.parser import parse_schema


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("schemas", nargs="+", metavar="SCHEMA", help="an operator schema, in quotes")
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    schemas = [parse_schema(text) for text in arguments.schemas]

    def lines() -> Iterator[Line]:
        for number, schema in enumerate(schemas):
            if number > 0:
                yield BLANK
            yield from schema_lines(schema)

    return Outcome({"schemas": [schema_document(schema) for schema in schemas]}, lines)
