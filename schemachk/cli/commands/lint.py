"""Find mistakes in the way operators are declared, implemented and called.

example:
  schemachk lint csrc mylib --target torch@2.5
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence

from schemachk.api.explain import rules_of
from schemachk.api.lint import lint
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.cli.targets import add_target_option, chosen_targets
from schemachk.config.policy import Policy
from schemachk.domain.release_numbers import numeric_order
from schemachk.errors import Error
from schemachk.files import read_text
from schemachk.loading.parse import parse_source
from schemachk.loading.source import CodeOnDisk, Source
from schemachk.report.lines import Line, gap_lines, line, tally
from schemachk.report.lint import lint_lines
from schemachk.text import count, listing


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="default: the configured `sources`")
    add_target_option(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="show every finding")
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    policy: Policy = arguments.policy
    settings = policy.settings
    if not arguments.sources and not settings.sources:
        raise Error("give a SOURCE, such as `.`, or set `sources` in the configuration")
    sources = [parse_source(text) for text in arguments.sources or [settings.folder]]
    targets = chosen_targets(arguments, _project_folder(sources, settings.folder))
    result = lint(sources, targets, settings)
    findings = policy.apply(result.findings)
    policy.notice_stale([rule.id for rule in rules_of("lint")], ())
    calls = f" and {count(result.calls, 'call site')}" if result.calls else ""
    releases = listing(target.name for target in sorted(targets, key=lambda target: numeric_order(target.version)))
    checked = f"{count(result.checked, 'operator')}{calls} checked for {releases}"
    totals = tally(findings, len(result.gaps))

    def lines() -> Iterator[Line]:
        from schemachk.cli.changes import source_lines

        is_on_disk = all(isinstance(source, CodeOnDisk) for source in sources)
        shown = [finding for finding in findings if finding.is_about_a_use and is_on_disk]
        yield from lint_lines(findings, arguments.verbose, source_lines(shown, read_text))
        yield from gap_lines(result.gaps)
        yield line((totals, "bold"), f"; {checked}", hang=4)

    document = {"findings": findings, "checked": result.checked, "unresolved": result.gaps}
    return Outcome(document, lines, findings, gaps=result.gaps, summary=f"{totals}; {checked}")


def _project_folder(sources: Sequence[Source], default: str) -> str:
    """The folder of the first SOURCE that is code on disk."""
    path = next((source.label for source in sources if isinstance(source, CodeOnDisk)), default)
    return path if os.path.isdir(path) else os.path.dirname(path) or os.curdir
