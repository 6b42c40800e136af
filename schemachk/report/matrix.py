"""Models against every bundled release: where each runs, as ranges, and the cause at each edge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from schemachk.report.lines import BLANK, STYLES, Line, detail, headline, line
from schemachk.report.models import standing
from schemachk.results.check import CheckResult
from schemachk.text import ranges

_SHOWN = 3
_PHRASES = {"compatible": "runs on", "links": "links on", "unknown": "unknown on", "incompatible": "fails on"}


def matrix_lines(results: Sequence[CheckResult]) -> Iterator[Line]:
    """`results` holds each model's together, oldest release first."""
    for model, group in groupby(results, key=lambda result: result.model):
        yield from _model_lines(model, list(group))


def _model_lines(model: str, row: list[CheckResult]) -> Iterator[Line]:
    package, versions = row[0].runtime.partition("@")[0], [_version(result) for result in row]
    by_standing = {word: {_version(result) for result in row if standing(result) == word} for word in _PHRASES}
    best = next(word for word, held in by_standing.items() if held)
    reach = "runs on no bundled release of" if best == "incompatible" else _PHRASES[best]
    where = f" {ranges(versions, by_standing[best])}" * (best != "incompatible")
    yield line((model, "bold"), ": ", (f"{reach} {package}{where}", STYLES[best]), hang=4)

    runs = [list(run) for _, run in groupby(row, key=standing)]
    for index, run in enumerate(runs):
        word = standing(run[0])
        if word != "compatible":
            span = ranges(versions, {_version(result) for result in run})
            yield line((f"{_PHRASES[word]} {span}", STYLES[word]), indent=2)
            edges = _edges(run, has_older=index > 0, has_newer=index + 1 < len(runs))
            for result in edges:
                yield from _cause_lines(result, is_named=len(run) > 1)
    notes = [finding for result in row for finding in result.findings if result.verdict == "compatible"]
    yield from (headline(finding, indent=2) for finding in dict.fromkeys(notes))
    yield BLANK


def _edges(run: list[CheckResult], has_older: bool, has_newer: bool) -> list[CheckResult]:
    """The releases that border on another verdict; or, where all have one verdict, that which comes nearest."""
    edges = [run[0]] * has_older + [run[-1]] * has_newer
    distinct = {result.findings: result for result in reversed(edges)}
    return list(reversed(distinct.values())) or [min(reversed(run), key=_distance)]


def _distance(result: CheckResult) -> tuple[bool, int]:
    """A format that does not load is further off than a missing operator. Another build cures the string ABI."""
    causes = [finding for finding in result.findings if finding.rule != "string-abi" and finding.severity != "info"]
    return any(finding.operator is None for finding in causes), len(causes)


def _cause_lines(result: CheckResult, is_named: bool) -> Iterator[Line]:
    causes = [finding for finding in result.findings if finding.severity == result.findings[0].severity]
    for finding in causes[:_SHOWN]:
        subject = f" {finding.operator}" if finding.operator else ""
        release = f"{_version(result)}: " * is_named
        yield line((release, "dim"), finding.rule, (subject, "bold"), f": {finding.message}", indent=4, hang=2)
    if len(causes) > _SHOWN:
        yield line(f"and {len(causes) - _SHOWN:,} more, which --runtime {result.runtime} shows", indent=4, hang=2)
    if causes:
        yield detail("fix", causes[0].fix, indent=4)


def _version(result: CheckResult) -> str:
    return result.runtime.partition("@")[2]
