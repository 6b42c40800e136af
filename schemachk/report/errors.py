"""Shows why a job could not be done."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.errors import Error, SchemaError
from schemachk.report.lines import Line, badge, detail, line

_CONTEXT = 60


def error_lines(error: Error, severity: str = "error") -> Iterator[Line]:
    """One line; and for a mistake in a schema, that line of it with the mistake marked."""
    if error.location is not None:
        yield line(f"{error.location}: ", badge(severity), f": {error.message}", hang=None)
    else:
        yield line(badge(severity), f": {error}", hang=None)
    if isinstance(error, SchemaError) and error.text:
        row = error.text[error.offset - error.column + 1 :].partition("\n")[0].replace("\t", " ")
        start = max(0, error.column - 1 - _CONTEXT)
        before = line("..." * bool(start) + row[start : error.column - 1])
        after = row[error.column - 1 :]
        yield line(str(before), after[: 2 * _CONTEXT], "..." * (len(after) > 2 * _CONTEXT), indent=2, hang=None)
        yield line(("^" * min(max(1, error.length), _CONTEXT), "bold red"), indent=2 + len(str(before)), hang=None)
        if error.help:
            yield detail("help", error.help)
