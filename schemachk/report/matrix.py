"""The report of `check` on all bundled releases: where each model runs, and why it stops running at each boundary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from schemachk.report.lines import BLANK, Line, detail, headline, line
from schemachk.report.models import (
    FAILURE_ACCEPTED,
    STATUS_STYLES,
    UNKNOWN_ACCEPTED,
    UNKNOWN_AND_FAILURE_ACCEPTED,
    status_of,
)
from schemachk.results.check import CheckResult, ModelFinding
from schemachk.text import ranges

_CAUSES_SHOWN = 3
_BEST_FIRST = ("compatible", "unknown", "incompatible")
# The words for each status, from the best to the worst.
_PHRASES = {
    "compatible": "runs on",
    UNKNOWN_ACCEPTED: "unknown accepted on",
    FAILURE_ACCEPTED: "failure accepted on",
    "links": "links on",
    "unknown": "unknown on",
    UNKNOWN_AND_FAILURE_ACCEPTED: "unknown with a failure accepted on",
    "incompatible": "fails on",
}


def matrix_lines(results: Sequence[CheckResult]) -> Iterator[Line]:
    """`results` is grouped by model, with the oldest release first."""
    for model, group in groupby(results, key=lambda result: result.model):
        yield from _model_lines(model, list(group))


def ranges_with_causes(results: list[CheckResult]) -> list[tuple[str, ModelFinding | None]]:
    """For the results of one model: where it runs, with each span of releases that is worse, and each cause there."""
    best, summary = _best_status(results)
    versions = [_version(result) for result in results]
    spans = [(status, list(span)) for status, span in groupby(results, key=status_of)]
    found: list[tuple[str, ModelFinding | None]] = []
    for index, (status, span) in enumerate(spans):
        if status != best:
            where = ranges(versions, {_version(result) for result in span})
            for result in _results_to_explain(span, has_older=index > 0, has_newer=index + 1 < len(spans)):
                release = f"; on {_version(result)}" if len(span) > 1 else ""
                words = f"{summary}, and {_PHRASES[status]} {where}{release}"
                found += [(words, cause) for cause in _causes(result)[:_CAUSES_SHOWN]]
    return found or [(summary, None)]


def _best_status(results: list[CheckResult]) -> tuple[str, str]:
    """The best status of a model on any release, and words that say where it has it."""
    package, versions = results[0].runtime.partition("@")[0], [_version(result) for result in results]
    statuses = {_version(result): status_of(result) for result in results}
    best = min(statuses.values(), key=list(_PHRASES).index)
    if best == "incompatible":
        return best, f"runs on no bundled release of {package}"
    best_versions = {version for version, status in statuses.items() if status == best}
    return best, f"{_PHRASES[best]} {package} {ranges(versions, best_versions)}"


def _model_lines(model: str, results: list[CheckResult]) -> Iterator[Line]:
    best, summary = _best_status(results)
    versions = [_version(result) for result in results]
    yield line((model, "bold"), ": ", (summary, STATUS_STYLES[best]), hang=4)

    spans = [(status, list(span)) for status, span in groupby(results, key=status_of)]
    for index, (status, span) in enumerate(spans):
        if status != "compatible":
            where = ranges(versions, {_version(result) for result in span})
            yield line((f"{_PHRASES[status]} {where}", STATUS_STYLES[status]), indent=2)
            for result in _results_to_explain(span, has_older=index > 0, has_newer=index + 1 < len(spans)):
                yield from _cause_lines(result, shows_release=len(span) > 1)
    notes = [
        finding for status, span in spans if status == "compatible" for result in span for finding in result.findings
    ]
    yield from (headline(finding, indent=2) for finding in dict.fromkeys(notes))
    yield BLANK


def _results_to_explain(span: list[CheckResult], has_older: bool, has_newer: bool) -> list[CheckResult]:
    """The releases of the span that are next to another status. If there is no other, the one closest to running."""
    oldest, newest = span[0], span[-1]
    if has_older and has_newer and _causes(oldest) != _causes(newest):
        return [oldest, newest]
    if has_older:
        return [oldest]
    return [newest] if has_newer else [_closest_to_running(span)]


def best_result(results: Sequence[CheckResult]) -> CheckResult:
    """The newest release on which one model has its best verdict. One on which nothing was accepted is better."""
    best = min(reversed(results), key=lambda result: (_BEST_FIRST.index(result.verdict), bool(result.accepted)))
    return _closest_to_running(results) if best.verdict == "incompatible" else best


def _closest_to_running(failures: Sequence[CheckResult]) -> CheckResult:
    """The release on which a model has the least that is wrong. Of equal ones, it is the newest."""
    return min(reversed(failures), key=_distance_from_running)


def _distance_from_running(result: CheckResult) -> tuple[bool, bool, int]:
    """A format that does not load is worse than a missing operator. What another build cures does not count."""
    causes = [finding for finding in result.findings if not finding.depends_on_build and finding.severity != "info"]
    is_unreadable = any(finding.is_about_format for finding in causes)
    return is_unreadable, any(finding.operator is None for finding in causes), len(causes)


def _causes(result: CheckResult) -> list[ModelFinding]:
    """The findings behind the status of a result that is not plainly compatible."""
    if result.verdict == "incompatible":
        return [finding for finding in result.findings if finding.severity == "error"]
    warnings = [finding for finding in result.findings if finding.severity == "warning"]
    return list(dict.fromkeys([*warnings, *result.accepted]))


def _cause_lines(result: CheckResult, shows_release: bool) -> Iterator[Line]:
    causes = _causes(result)
    release = f"{_version(result)}: " if shows_release else ""
    for fix, same_fix in groupby(causes[:_CAUSES_SHOWN], key=lambda finding: finding.fix):
        for finding in same_fix:
            subject = f" {finding.operator}" if finding.operator else ""
            yield line((release, "dim"), finding.rule, (subject, "bold"), f": {finding.message}", indent=4, hang=2)
        yield detail("fix", fix, indent=4)
    if len(causes) > _CAUSES_SHOWN:
        yield line(
            f"and {len(causes) - _CAUSES_SHOWN:,} more, which --runtime {result.runtime} shows", indent=4, hang=2
        )


def _version(result: CheckResult) -> str:
    return result.runtime.partition("@")[2]
