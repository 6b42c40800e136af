"""Say what a change of operators breaks, for whom, and how to fix it.

example:
  schemachk diff torch@2.5 torch@2.13
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.changes import DEFAULT_CONSUMERS, Comparison, choose_scope, compare_sources
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.findings import CONSUMERS, DIRECTIONS
from schemachk.report.changes import change_lines
from schemachk.report.lines import Line, detail, gap_lines, line, tally
from schemachk.wording import count, listing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a SOURCE")
    parser.add_argument("new", metavar="NEW", help="a SOURCE")
    parser.add_argument(
        "--direction",
        choices=(*DIRECTIONS, "both"),
        default="backward",
        help="backward (the default): what was made for OLD runs on NEW; forward: what NEW saves runs on OLD",
    )
    parser.add_argument(
        "--for",
        dest="consumers",
        metavar="CONSUMER,...",
        help=f"whose breaks are errors, of {', '.join(CONSUMERS)} (default: {', '.join(DEFAULT_CONSUMERS)})",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show every finding in full")
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    scope = choose_scope(arguments.direction, arguments.consumers)
    comparison = compare_sources(arguments.old, arguments.new, scope)
    gaps = comparison.new.operators.gaps
    document = {"findings": comparison.findings, "checked": comparison.checked, "unresolved": gaps}

    def lines() -> Iterator[Line]:
        yield from change_lines(comparison.findings, arguments.verbose)
        yield from gap_lines(gaps)
        yield from _summary(comparison, arguments)

    return Outcome(document, lines, comparison.findings)


def _summary(comparison: Comparison, arguments: Namespace) -> Iterator[Line]:
    sides = ((arguments.old, comparison.old), (arguments.new, comparison.new))
    for label, (source, runtime) in zip(("old", "new"), sides, strict=True):
        yield detail(label, source, f" ({runtime.build})" if runtime.build else "", indent=0)
    if not all(runtime.operators.kernels and runtime.operators.classes is not None for _, runtime in sides):
        yield detail("not compared", "kernels and custom classes, which a snapshot would record", indent=0)
    consumers, directions = comparison.scope
    checked = f"{count(comparison.checked, 'operator')} checked, {listing(directions)}, for {listing(consumers)}"
    yield line(f"{checked}: ", (tally(comparison.findings), "bold"))
