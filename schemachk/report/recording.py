"""The text report of `record`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from schemachk.report.lines import STYLES, Line, line
from schemachk.text import count


def recording_lines(calls: Mapping[str, int], skipped: Mapping[str, str], path: str) -> Iterator[Line]:
    """`calls` has the number that were kept of each operator."""
    for name, reason in skipped.items():
        yield line(("not recorded", STYLES["unknown"]), " ", (name, "bold"), f": {reason}", hang=4)
    yield line(f"wrote {count(sum(calls.values()), 'call')} of {count(len(calls), 'operator')} to {path}")
