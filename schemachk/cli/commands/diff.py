"""Say what a change of operators breaks, for whom, and how to fix it.

examples:
  schemachk diff git:main... .
  schemachk diff torch@2.5 torch@2.13
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.changes import Comparison, compare_sources
from schemachk.cli.changes import add_change_options, change_outcome, chosen_scope
from schemachk.cli.outcome import Outcome
from schemachk.errors import Error
from schemachk.loading.parse import parse_pair, split_range
from schemachk.loading.source import Source
from schemachk.report.lines import Line, detail


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a SOURCE, or alone a git range such as main...HEAD")
    parser.add_argument("new", metavar="NEW", nargs="?", help="a SOURCE")
    add_change_options(parser)


def run(arguments: Namespace) -> Outcome:
    texts = split_range(arguments.old) if arguments.new is None else (arguments.old, arguments.new)
    if texts is None:
        raise Error("give both OLD and NEW, as in `schemachk diff git:HEAD .`; see `schemachk diff --help`")
    old, new = parse_pair(*texts)
    comparison = compare_sources(old, new, *chosen_scope(arguments), arguments.policy.settings)
    notes = list(_notes(comparison, old, new))
    return change_outcome(comparison, (), comparison.new.operators.gaps, notes, arguments)


def _notes(comparison: Comparison, old: Source, new: Source) -> Iterator[Line]:
    """What was compared, and what could not be."""
    for side, source, runtime in (("old", old, comparison.old), ("new", new, comparison.new)):
        yield detail(side, source.label, f" ({runtime.build})" if runtime.build else "", indent=0)
    sides = comparison.old.operators, comparison.new.operators
    if not all(operators.kernels for operators in sides):
        yield detail("not compared", "kernels and custom classes, which a snapshot would record", indent=0)
    elif any(operators.classes is None for operators in sides):
        yield detail("not compared", "custom classes, which a snapshot would record", indent=0)
