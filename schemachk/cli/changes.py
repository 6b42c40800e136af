"""What `diff` and `hook` share: their options, and how their findings become an outcome."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.cli.output import show
from schemachk.config.policy import Policy
from schemachk.errors import Error
from schemachk.report.lines import Line, gap_lines, line, tally
from schemachk.results.diff import CONSUMERS, DEFAULT_CONSUMERS, DIRECTIONS, ChangeFinding
from schemachk.results.finding import Allowed, Finding, most_severe_first, reaches
from schemachk.text import count, listing

if TYPE_CHECKING:
    from schemachk.api.changes import Comparison
    from schemachk.domain.operators import Gap
    from schemachk.location import Location

# It says to stage the break, because after a failed `git commit -a` nothing is staged.
_HOW_TO_ACCEPT = (
    'If a break is intended, stage it, run `schemachk hook --accept "REASON"`, and stage the file that this writes.'
)
_FORWARD = "Forward means that a call written for OLD is saved or built under NEW, and then runs on OLD."
_MAX_SOURCE_LINE = 160
_NOT_ACCEPTED = "--accept covers changes of operators. The calls, kernels and declarations above must be corrected."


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
        help=f"the consumers whose breaks are errors: {', '.join(CONSUMERS)} (default: {', '.join(DEFAULT_CONSUMERS)})",
    )
    parser.add_argument(
        "--accept", metavar="REASON", type=_reason, help="write an allow entry for each break to the configuration"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show every finding in full")
    add_finding_options(parser)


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
    lint_findings: Sequence[Finding],
    shown_gaps: Sequence[Gap],
    notes: Sequence[Line],
    arguments: Namespace,
    compared: str = "",
    is_partial: bool = False,
    read_lines: Callable[[Sequence[Finding]], Mapping[Location, str]] | None = None,
) -> Outcome:
    """`notes` are printed above the summary line. `compared` is the part of that line that names the two sides.

    `is_partial` means that some findings were left out, so an allow entry that covers none may still be needed.
    `read_lines` gives the source line of each of the findings, where that is known.
    """
    from schemachk.api.changes import is_undecided

    policy: Policy = arguments.policy
    findings = sorted(policy.apply([*comparison.findings, *lint_findings]), key=most_severe_first)
    if not is_partial:
        _notice_stale_entries(policy, comparison)
    if arguments.accept:
        findings = _accept_breaks(findings, arguments)
    changes = [finding for finding in findings if isinstance(finding, ChangeFinding)]
    mistakes = [finding for finding in findings if not isinstance(finding, ChangeFinding)]
    gaps = comparison.new.operators.gaps
    checked = f"{count(comparison.checked, 'operator')} checked{compared} {_describe_scope(comparison)}"
    totals = tally(findings, len(gaps))

    def lines() -> Iterator[Line]:
        from schemachk.report.changes import change_lines
        from schemachk.report.lint import lint_lines

        reported_calls = {(finding.operator, finding.location) for finding in mistakes}
        # What the user's own code calls matters to them, even if it is internal to torch.
        public_first = comparison.scope.is_between_releases and not is_partial
        yield from change_lines(changes, arguments.verbose, public_first, reported_calls)
        yield from lint_lines(mistakes, arguments.verbose, read_lines(mistakes) if read_lines else {})
        yield from gap_lines(shown_gaps)
        yield from notes
        if any(direction == "forward" for finding in changes for direction, _ in finding.chosen_faults):
            yield line(_FORWARD)
        if arguments.command == "hook" and reaches(changes, "error"):
            yield line(_HOW_TO_ACCEPT)
        if arguments.accept and reaches(mistakes, arguments.fail_on):
            yield line(_NOT_ACCEPTED)
        yield line((totals, "bold"), f"; {checked}", hang=4)

    return Outcome(
        {"findings": findings, "checked": comparison.checked, "unresolved": gaps},
        lines,
        findings,
        has_unknown=any(map(is_undecided, changes)),
        gaps=shown_gaps,
        summary=f"{totals}; {checked}",
    )


def source_lines(findings: Sequence[Finding], read: Callable[[str], str]) -> dict[Location, str]:
    """The source line of each finding, unless it is too long to help. `read` gives the text of a file."""
    rows_of = cache(lambda path: read(path).split("\n"))
    lines = {}
    for location in (finding.location for finding in findings):
        if location and location.line:
            with suppress(Error, IndexError):
                lines[location] = rows_of(location.file)[location.line - 1].strip()
    return {location: text for location, text in lines.items() if 0 < len(text) <= _MAX_SOURCE_LINE}


def _describe_scope(comparison: Comparison) -> str:
    scope = comparison.scope
    description = f"for {listing(scope.directions)} compatibility with {listing(scope.consumers)}"
    return f"{description} (and executorch, for its YAML)" if scope.executorch else description


def _notice_stale_entries(policy: Policy, comparison: Comparison) -> None:
    """An entry that covers nothing here may be needed against an older baseline, so that alone is no reason to warn."""
    unused = list(policy.unused_entries().values())
    if not unused:
        return
    from schemachk.api.explain import rules_of
    from schemachk.config.stale_entries import PresentOperators
    from schemachk.rules.changes.operators import operator_removed

    rules = {None, *(rule.id for rule in rules_of("diff"))}
    present = PresentOperators(comparison.new.operators, unused)
    for entry in unused:
        if entry.rule in rules and present.contradict(entry, [operator_removed.id]):
            policy.warn_stale(entry, "it does not describe the operator as it is now")
        elif entry.rule is None and present.has_namespace_of(entry) and not present.has_match(entry):
            policy.warn(f"the allow entry for `{entry.operator}` matches no operator, and may be stale", entry.location)


def _accept_breaks(findings: Sequence[Finding], arguments: Namespace) -> list[Finding]:
    """Writes an allow entry for each change that would fail the run. Returns the other findings."""
    from schemachk.api.changes import is_undecided
    from schemachk.config.accept import accept

    policy: Policy = arguments.policy
    changes = [finding for finding in findings if isinstance(finding, ChangeFinding)]
    breaks = [finding for finding in changes if is_undecided(finding) or reaches([finding], arguments.fail_on)]
    if not breaks:
        show([line("there is no break to accept")], sys.stderr)
        return list(findings)
    path = accept(breaks, arguments.accept, policy.settings)
    policy.settings = policy.settings._replace(file=path)
    policy.allowed += [Allowed(finding, arguments.accept) for finding in breaks]
    next_step = "; stage that file with `git add`" if arguments.command == "hook" else ""
    show([line(f"added {count(len(breaks), 'break')} to the allow list in {path}{next_step}")], sys.stderr)
    accepted = set(breaks)
    return [finding for finding in findings if finding not in accepted]
