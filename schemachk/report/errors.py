"""Shows why a job could not be done."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.errors import Error, SchemaError
from schemachk.report.lines import Line, badge, detail, line, visible

# How much of a long schema is shown around the mistake.
_CHARACTERS_BEFORE = 60
_CHARACTERS_AFTER = 120
_MAX_CARETS = 60


def error_lines(error: Error, severity: str = "error") -> Iterator[Line]:
    """One line. For a mistake in a schema, the schema follows with the mistake underlined."""
    if error.location is not None:
        yield line(f"{error.location}: ", badge(severity), f": {error.message}", hang=2)
    else:
        yield line(badge(severity), f": {error}", hang=2)
    if isinstance(error, SchemaError) and error.text:
        yield from _underlined(error)
        if error.help:
            yield detail("help", error.help)


def _underlined(error: SchemaError) -> Iterator[Line]:
    position = error.column - 1
    row = error.text[error.offset - position :].partition("\n")[0].replace("\t", " ")
    before, after = row[:position], row[position:]
    if len(before) > _CHARACTERS_BEFORE:
        before = f"...{before[-_CHARACTERS_BEFORE:]}"
    if len(after) > _CHARACTERS_AFTER:
        after = f"{after[:_CHARACTERS_AFTER]}..."
    carets = "^" * min(max(1, error.length), _MAX_CARETS)
    yield line(before, after, indent=2, hang=None)
    yield line((carets, "bold red"), indent=2 + len(visible(before)), hang=None)
