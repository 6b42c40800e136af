"""Find mistakes in the way operators are declared.

example:
  schemachk lint csrc mylib --target torch@2.5
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.lint import lint
from schemachk.cli.changes import add_target_option
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.config.policy import Policy
from schemachk.errors import Error
from schemachk.report.lines import Line, gap_lines, line, tally
from schemachk.report.lint import lint_lines
from schemachk.rules.lint.catalogue import RULES
from schemachk.text import count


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
    review = lint(arguments.sources or [settings.folder], arguments.target or settings.target, settings)
    findings = policy.apply(review.findings)
    policy.notice_stale(RULES, ())
    checked = f"{count(review.checked, 'operator')} checked for {review.target.name}"
    totals = tally(findings, len(review.gaps))

    def lines() -> Iterator[Line]:
        yield from lint_lines(findings, arguments.verbose)
        yield from gap_lines(review.gaps)
        yield line(f"{checked}: ", (totals, "bold"))

    document = {"findings": findings, "checked": review.checked, "unresolved": review.gaps}
    return Outcome(document, lines, findings, gaps=review.gaps, summary=f"{checked}: {totals}")
