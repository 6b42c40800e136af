"""Show when each overload of an operator came, changed and went.

example:
  schemachk history aten::scaled_dot_product_attention
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby

from schemachk.api.history import History, history
from schemachk.cli.outcome import Outcome, add_format_option
from schemachk.report.lines import BLANK, Line, detail, line
from schemachk.runtimes.history import Period
from schemachk.runtimes.releases import minors
from schemachk.text import count, ranges

_STYLES = {"present": "", "added": "green", "changed": "yellow", "removed": "red"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("operator", metavar="OPERATOR", help="such as aten::add, or aten::add.out for one overload")
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    found = history(arguments.operator)
    return Outcome({"history": found.torch, "executorch": found.executorch}, lambda: _lines(found))


def _lines(found: History) -> Iterator[Line]:
    torch, edge = minors("torch"), minors("executorch")
    overloads = {name: list(group) for name, group in groupby(found.torch, key=lambda period: period.operator)}
    names = sorted({period.operator for side in found for period in side})
    for name in names:
        yield line((name, "bold"))
        for release, event, schema in _events(overloads.get(name, []), torch):
            yield line((f"{release:5} {event:7}", _STYLES[event]), schema.replace(name, " ", 1), indent=2, hang=14)
        kernels = {minor for period in found.executorch if period.operator == name for minor in _span(period, edge)}
        if kernels:
            yield detail("ExecuTorch kernel", ranges(edge, kernels))
        yield BLANK
    yield line(f"{count(len(names), 'overload')}, in the wheels of torch {torch[0]} to {torch[-1]}")


def _events(periods: Sequence[Period], releases: list[str]) -> Iterator[tuple[str, str, str]]:
    """The oldest release cannot say when what it has came."""
    schemas = {release: period.schema for period in periods for release in _span(period, releases)}
    before = ""
    for release in releases:
        if (now := schemas.get(release, "")) != before:
            arrival = "present" if release == releases[0] else "added"
            yield release, "removed" if not now else "changed" if before else arrival, now
            before = now


def _span(period: Period, releases: list[str]) -> list[str]:
    return releases[releases.index(period.first) : releases.index(period.last) + 1 if period.last else None]
