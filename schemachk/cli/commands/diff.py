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
from schemachk.report.lines import Line, detail


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a SOURCE")
    parser.add_argument("new", metavar="NEW", help="a SOURCE")
    add_change_options(parser)


def run(arguments: Namespace) -> Outcome:
    comparison = compare_sources(arguments.old, arguments.new, *chosen_scope(arguments), arguments.policy.settings)
    return change_outcome(comparison, (), comparison.new.operators.gaps, list(_notes(comparison, arguments)), arguments)


def _notes(comparison: Comparison, arguments: Namespace) -> Iterator[Line]:
    sides = ((arguments.old, comparison.old), (arguments.new, comparison.new))
    for label, (source, runtime) in zip(("old", "new"), sides, strict=True):
        yield detail(label, source, f" ({runtime.build})" if runtime.build else "", indent=0)
    has_kernels = all(runtime.operators.kernels for _, runtime in sides)
    if not (has_kernels and all(runtime.operators.classes is not None for _, runtime in sides)):
        missing = "custom classes" if has_kernels else "kernels and custom classes"
        yield detail("not compared", f"{missing}, which a snapshot would record", indent=0)
