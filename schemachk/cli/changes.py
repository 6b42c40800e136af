"""What `diff` and `hook` share: their options, and how their findings become an outcome."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.cli.output import show
from schemachk.config.policy import Policy
from schemachk.report.changes import change_lines
from schemachk.report.lines import Line, gap_lines, line, tally
from schemachk.report.lint import lint_lines
from schemachk.results.diff import CONSUMERS, DEFAULT_CONSUMERS, DIRECTIONS, ChangeFinding
from schemachk.results.finding import Allowed, Finding, most_severe_first, reaches
from schemachk.text import count, listing

if TYPE_CHECKING:
    from schemachk.api.changes import Comparison
    from schemachk.domain.operators import Gap

# After a failed `git commit -a`, nothing is staged.
_HOW_TO_ACCEPT = (
    'If a break is intended, stage it, run `schemachk hook --accept "REASON"`, and stage the file that this writes.'
)


def add_change_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--direction",
        choices=(*DIRECTIONS, "both"),
        help="backward (the default): what was made for OLD runs on NEW; forward: what NEW saves runs on OLD",
    )
    parser.add_argument(
        "--for",
        dest="consumers",
        metavar="CONSUMER,...",
        help=f"whose breaks are errors, of {', '.join(CONSUMERS)} (default: {', '.join(DEFAULT_CONSUMERS)})",
    )
    parser.add_argument(
        "--accept", metavar="REASON", type=_reason, help="write an allow entry for each break to the configuration"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show every finding in full")
    add_finding_options(parser)


def add_target_option(parser: ArgumentParser) -> None:
    parser.add_argument("--target", metavar="RELEASE", help="such as torch@2.5 (default: the newest bundled release)")


def _reason(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("give a reason")
    return text


def chosen_scope(arguments: Namespace) -> tuple[str, Sequence[str] | None]:
    """The direction and the consumers. Flags win over the configuration."""
    settings = arguments.policy.settings
    consumers = settings.consumers if arguments.consumers is None else arguments.consumers
    return arguments.direction or settings.direction, consumers


def change_outcome(
    comparison: Comparison,
    others: Sequence[Finding],
    shown_gaps: Sequence[Gap],
    notes: Sequence[Line],
    arguments: Namespace,
    ending: str = "",
) -> Outcome:
    """`others` are findings of lint. `notes` come before the last line, and `ending` ends it."""
    from schemachk.rules.changes.catalogue import RULES
    from schemachk.rules.changes.unresolved import UNRESOLVED

    policy: Policy = arguments.policy
    findings = sorted(policy.apply([*comparison.findings, *others]), key=most_severe_first)
    policy.notice_stale([None, *RULES], comparison.new.operators.definitions)
    if arguments.accept:
        blocking = [
            f
            for f in findings
            if isinstance(f, ChangeFinding) and (f.rule == UNRESOLVED or reaches([f], arguments.fail_on))
        ]
        _accept(blocking, arguments.accept, policy)
        accepted = set(blocking)
        findings = [finding for finding in findings if finding not in accepted]
    gaps = comparison.new.operators.gaps
    scope = comparison.scope
    consumers = listing(scope.consumers) + " (and executorch, for its YAML)" * bool(scope.executorch)
    checked = f"{count(comparison.checked, 'operator')} checked{ending}, {listing(scope.directions)}, for {consumers}"
    totals = tally(findings, len(gaps))

    def lines() -> Iterator[Line]:
        yield from change_lines(
            [finding for finding in findings if isinstance(finding, ChangeFinding)], arguments.verbose
        )
        yield from lint_lines(
            [finding for finding in findings if not isinstance(finding, ChangeFinding)], arguments.verbose
        )
        yield from gap_lines(shown_gaps)
        yield from notes
        if arguments.command == "hook" and any(
            isinstance(f, ChangeFinding) and f.severity == "error" for f in findings
        ):
            yield line(_HOW_TO_ACCEPT)
        yield line(f"{checked}: ", (totals, "bold"))

    return Outcome(
        {"findings": findings, "checked": comparison.checked, "unresolved": gaps},
        lines,
        findings,
        has_unknown=any(finding.rule == UNRESOLVED for finding in findings),
        gaps=shown_gaps,
        summary=f"{checked}: {totals}",
    )


def _accept(findings: Sequence[Finding], reason: str, policy: Policy) -> None:
    if not findings:
        show([line("there is no break to accept")], sys.stderr)
        return
    from schemachk.config.accept import accept

    path = accept(findings, reason, policy.settings)
    policy.settings = policy.settings._replace(file=path)
    policy.allowed += [Allowed(finding, reason) for finding in findings]
    show([line(f"accepted {count(len(findings), 'break')} in {path}")], sys.stderr)
