"""Find mistakes in the way operators are declared.

example:
  schemachk lint csrc mylib --target torch@2.5
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.explain import rules_of
from schemachk.api.lint import lint
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.cli.targets import add_target_option, chosen_targets
from schemachk.config.policy import Policy
from schemachk.errors import Error
from schemachk.loading.parse import parse_source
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
    targets = chosen_targets(arguments)
    result = lint([parse_source(text) for text in arguments.sources or [settings.folder]], targets, settings)
    findings = policy.apply(result.findings)
    policy.notice_stale([rule.id for rule in rules_of("lint")], ())
    checked = f"{count(result.checked, 'operator')} checked for {listing(target.name for target in targets)}"
    totals = tally(findings, len(result.gaps))

    def lines() -> Iterator[Line]:
        yield from lint_lines(findings, arguments.verbose)
        yield from gap_lines(result.gaps)
        yield line(f"{checked}: ", (totals, "bold"))

    document = {"findings": findings, "checked": result.checked, "unresolved": result.gaps}
    return Outcome(document, lines, findings, gaps=result.gaps, summary=f"{checked}: {totals}")
