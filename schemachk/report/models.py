"""What `inspect` and `check` print."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from schemachk.domain.requirements import Requirements
from schemachk.report.lines import BLANK, Line, badge, detail, gap_lines, headline, line
from schemachk.results.check import CheckResult, ModelFinding
from schemachk.schema.types import CLASS_PREFIX
from schemachk.text import count, listing

_MAX_METHODS = 5

_LABELS = {"stable_abi": "uses only the stable C ABI", "schemas": "schemas found in it, which may not be all"}


def model_document(file: str, needs: Requirements) -> dict[str, object]:
    fields = ("format", "bytecode_version", "operator_version", "delegates", "classes", "operators")
    return {
        "file": file,
        **{name: getattr(needs, name) for name in fields},
        "versions": needs.versions,
        **needs.particulars(),
        "unresolved": needs.gaps,
    }


def model_lines(file: str, needs: Requirements) -> Iterator[Line]:
    facts = [needs.format, *(f"{kind} version {version}" for kind, version in needs.versions.items())]
    yield line((file, "bold"), f": {', '.join(facts)}", hang=4)
    classes = [name.removeprefix(CLASS_PREFIX).replace(".", "::") for name in needs.classes]
    for label, names in (("custom classes", classes), ("delegates", needs.delegates)):
        if names:
            yield detail(label, ", ".join(names))
    yield from _particular_lines(needs.particulars())
    yield line((f"{count(len({use.name for use in needs.operators}), 'operator')}:", "dim"), indent=2)
    width = max((len(use.name) for use in needs.operators), default=0)
    for name, num_args in needs.operators:
        yield line(name if num_args is None else f"{name:{width}}  {count(num_args, 'argument')}", indent=4)
    yield from gap_lines(needs.gaps)
    yield BLANK


def _particular_lines(particulars: dict[str, object]) -> Iterator[Line]:
    for key, value in particulars.items():
        label = _LABELS.get(key, key.replace("_", " "))
        if key == "schemas" and isinstance(value, list) and value:
            yield line((f"{label}:", "dim"), indent=2)
            yield from (line(schema, indent=4, hang=2) for schema in value)
        elif isinstance(value, bool):
            yield detail(label, "yes" if value else "no")
        elif value:
            yield detail(label, ", ".join(value) if isinstance(value, list) else str(value))


def standing(result: CheckResult) -> str:
    """The verdict; or `links`, for a library that is unknown only because it uses the C++ API."""
    doubts = {finding.rule for finding in result.findings if finding.severity != "info"}
    return "links" if result.verdict == "unknown" and doubts == {"unstable-abi"} else result.verdict


def result_lines(results: Iterable[CheckResult]) -> Iterator[Line]:
    for result in results:
        yield line((result.model, "bold"), f" on {result.runtime}: ", badge(standing(result)), hang=4)
        yield from finding_lines(result.findings)
        yield from [BLANK] * bool(result.findings)


def finding_lines(findings: Sequence[ModelFinding]) -> Iterator[Line]:
    for finding, following in zip(findings, [*findings[1:], None], strict=False):
        yield headline(finding, indent=2)
        # Findings that share their advice give it once, after the last of them.
        if following is None or (_stage(following), following.fix) != (_stage(finding), finding.fix):
            yield from [detail("fails", _stage(finding), indent=4)] * bool(_stage(finding))
            yield detail("fix", finding.fix, indent=4)


def skipped_lines(paths: Iterable[str]) -> Iterator[Line]:
    return (detail("skipped", f"{path} holds weights and no operators", indent=0) for path in paths)


def _stage(finding: ModelFinding) -> str:
    shown, others = finding.methods[:_MAX_METHODS], len(finding.methods) - _MAX_METHODS
    methods = [*(f"`{name}`" for name in shown), *[f"{others:,} more"] * (others > 0)]
    if finding.fails_at == "call":
        return f"only when {listing(methods, 'or') or 'it'} is called"
    if finding.fails_at == "load":
        return "at load" + f", because of {listing(methods)}" * bool(methods)
    return ""
