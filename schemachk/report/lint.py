"""The text report of `lint`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from schemachk.report.changes import MIN_GROUP_SIZE, hidden_notes
from schemachk.report.lines import BLANK, Line, detail, headline
from schemachk.results.finding import Finding


def lint_lines(findings: Sequence[Finding], verbose: bool) -> Iterator[Line]:
    """Without `verbose`, a rule with many notes gets only a count of them."""
    notes = Counter(finding.rule for finding in findings if finding.severity == "info" and not verbose)
    hidden = {rule: number for rule, number in notes.items() if number >= MIN_GROUP_SIZE}
    for finding in findings:
        if finding.severity != "info" or finding.rule not in hidden:
            yield from (headline(finding), detail("fix", finding.fix), BLANK)
    yield from hidden_notes(hidden)
