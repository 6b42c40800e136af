"""Show when each overload of an operator was added, changed and removed.

example:
  schemachk history aten::scaled_dot_product_attention
  schemachk history torch.nn.functional.rms_norm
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
from schemachk.text import count, listing, ranges

_STYLES = {"present": "", "added": "green", "changed": "yellow", "removed": "red"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "operator", metavar="OPERATOR", help="such as aten::add, torch.add, or aten::add.out for one overload"
    )
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    found = history(arguments.operator)
    return Outcome({"history": found.torch, "executorch": found.executorch}, lambda: _lines(found))


def _lines(found: History) -> Iterator[Line]:
    torch_releases, executorch_releases = minors("torch"), minors("executorch")
    overloads = {name: list(group) for name, group in groupby(found.torch, key=lambda period: period.operator)}
    names = sorted(found.operators())
    for name in names:
        yield line((name, "bold"))
        for release, event, schema in _events(overloads.get(name, []), torch_releases):
            yield line((f"{release:5} {event:7}", _STYLES[event]), schema.replace(name, " ", 1), indent=2, hang=14)
        with_kernel: set[str] = set()
        for period in found.executorch:
            if period.operator == name:
                with_kernel.update(_releases_in(period, executorch_releases))
        if with_kernel:
            yield detail("ExecuTorch kernel", ranges(executorch_releases, with_kernel))
        yield BLANK
    if not found.executorch and found.other_kernels:
        yield detail("ExecuTorch", f"it has kernels only for other overloads: {listing(found.other_kernels)}", indent=0)
    elif not found.executorch:
        yield detail("ExecuTorch", "no bundled release has a kernel; exporting may replace the operator", indent=0)
    yield line(f"{count(len(names), 'overload')}, in the wheels of torch {torch_releases[0]} to {torch_releases[-1]}")


def _events(periods: Sequence[Period], releases: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each release in which the overload changed, with what happened and the new schema."""
    schemas = {release: period.schema for period in periods for release in _releases_in(period, releases)}
    previous = ""
    for release in releases:
        schema = schemas.get(release, "")
        if schema == previous:
            continue
        if not schema:
            event = "removed"
        elif previous:
            event = "changed"
        elif release == releases[0]:
            event = "present"  # it may have been added long before the oldest bundled release
        else:
            event = "added"
        yield release, event, schema
        previous = schema


def _releases_in(period: Period, releases: list[str]) -> list[str]:
    end = releases.index(period.last) + 1 if period.last else None
    return releases[releases.index(period.first) : end]
