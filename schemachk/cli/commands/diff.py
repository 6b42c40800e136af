"""Say what a change of operators breaks, for whom, and how to fix it.

examples:
  schemachk diff git:main... .
  schemachk diff torch@2.5 torch@2.13
  schemachk diff torch@2.5 torch@2.13 --used-by src --used-by models
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from schemachk.api.changes import Comparison, compare_sources
from schemachk.cli.changes import add_change_options, change_outcome, chosen_scope, source_lines
from schemachk.cli.outcome import Outcome
from schemachk.domain.operators import OperatorSet
from schemachk.errors import Error
from schemachk.files import read_text
from schemachk.loading.parse import parse_pair, split_range
from schemachk.loading.source import CodeOnDisk, Source
from schemachk.report.lines import Line, detail, line
from schemachk.schema.types import CLASS_PREFIX
from schemachk.text import count, listing

_USED_BY_HINT = "To see only what affects your Python code or saved models, add `--used-by PATH`."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a SOURCE, or alone a git range such as main...HEAD")
    parser.add_argument("new", metavar="NEW", nargs="?", help="a SOURCE")
    parser.add_argument(
        "--used-by",
        action="append",
        default=[],
        metavar="PATH",
        help="report only the changes that affect this Python source, saved model or folder of both (repeatable)",
    )
    add_change_options(parser)


def run(arguments: Namespace) -> Outcome:
    texts = split_range(arguments.old) if arguments.new is None else (arguments.old, arguments.new)
    if texts is None:
        raise Error("give both OLD and NEW, as in `schemachk diff git:HEAD .`; see `schemachk diff --help`")
    old, new = parse_pair(*texts)
    if arguments.used_by:
        return _run_for_uses(old, new, arguments)._replace(checked=new.label)
    comparison = compare_sources(old, new, *chosen_scope(arguments), arguments.policy.settings)
    notes = list(_notes(comparison, old, new, arguments.verbose))
    if comparison.scope.is_between_releases and comparison.findings:
        notes.append(line(_USED_BY_HINT))
    gaps = comparison.new.operators.gaps
    read_lines = partial(source_lines, read=read_text) if isinstance(new, CodeOnDisk) else None
    outcome = change_outcome(comparison, comparison.left_behind, gaps, notes, arguments, read_lines=read_lines)
    return outcome._replace(checked=new.label)


def _run_for_uses(old: Source, new: Source, arguments: Namespace) -> Outcome:
    """Unless the user chose the consumers, each kind of model that was found counts."""
    from schemachk.api.used_by import read_usage, restrict

    settings, (direction, consumers) = arguments.policy.settings, chosen_scope(arguments)
    usage = read_usage(arguments.used_by, settings)
    comparison = compare_sources(old, new, direction, consumers or sorted(usage.consumers) or None, settings)
    used = restrict(comparison, usage)
    read = f"{count(usage.python_files, 'Python file')} and {count(usage.models, 'saved model')}"
    rest = f"{count(used.unreached, 'other change')} did not affect the {count(len(usage.uses), 'use')} in {read}"
    notes = [*_notes(comparison, old, new, arguments.verbose), line(rest)]
    gaps = [*comparison.new.operators.gaps, *used.gaps]
    outcome = change_outcome(used.comparison, (), gaps, notes, arguments, is_partial=True)
    document = {**outcome.document, "unresolved": gaps, "unreached": used.unreached}
    return outcome._replace(document=document, has_unknown=outcome.has_unknown or bool(used.gaps))


def _notes(comparison: Comparison, old: Source, new: Source, verbose: bool) -> Iterator[Line]:
    """Which builds were compared, and what could not be."""
    for side, source, runtime in (("old", old, comparison.old), ("new", new, comparison.new)):
        if runtime.build:
            yield detail(side, f"{source.label} ({runtime.build})", indent=0)
    sides = comparison.old.operators, comparison.new.operators
    missing = []
    if not all(side.kernels for side in sides) and (verbose or any(side.kernels for side in sides)):
        missing.append("kernels")
    if any(side.classes is None for side in sides) and (verbose or any(map(_has_classes, sides))):
        missing.append("custom classes")
    if missing:
        yield detail("not compared", f"{listing(missing)}, which a snapshot would record", indent=0)


def _has_classes(operators: OperatorSet) -> bool:
    return bool(operators.classes) or any(CLASS_PREFIX in operator.text for operator in operators)
