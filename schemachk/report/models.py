"""What `inspect` and `check` print."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from schemachk.domain.requirements import ModelInput, Requirements, short_class_name
from schemachk.report.lines import BLANK, STYLES, Line, detail, gap_lines, headline, line
from schemachk.results.check import CheckResult, ModelFinding
from schemachk.results.finding import Proof
from schemachk.text import count, listing

FAILURE_ACCEPTED = "failure accepted"
UNKNOWN_ACCEPTED = "unknown accepted"
UNKNOWN_AND_FAILURE_ACCEPTED = "unknown with a failure accepted"
STATUS_STYLES = STYLES | dict.fromkeys(
    (FAILURE_ACCEPTED, UNKNOWN_ACCEPTED, UNKNOWN_AND_FAILURE_ACCEPTED), STYLES["unknown"]
)

_MAX_METHODS = 5

_LABELS = {"stable_abi": "uses only the stable C ABI", "schemas": "schemas found in it, which may not be all"}


def model_document(file: str, requirements: Requirements) -> dict[str, object]:
    fields = ("format", "bytecode_version", "operator_version", "delegates", "classes", "operators")
    return {
        "file": file,
        **{name: getattr(requirements, name) for name in fields},
        "versions": requirements.versions,
        **{name: getattr(requirements, name) for name in ("inputs", "dtypes", "devices")},
        **requirements.particulars(),
        "unresolved": requirements.gaps,
    }


def result_document(result: CheckResult) -> dict[str, object]:
    return {"model": result.model, "runtime": result.runtime, "verdict": result.verdict, "findings": result.findings}


def model_lines(file: str, requirements: Requirements) -> Iterator[Line]:
    facts = [requirements.format, *(f"{kind} version {version}" for kind, version in requirements.versions.items())]
    yield line((file, "bold"), f": {', '.join(facts)}", hang=4)
    classes = [short_class_name(name) for name in requirements.classes]
    lists = {"custom classes": classes, "delegates": requirements.delegates}
    for label, values in (lists | {"dtypes": requirements.dtypes, "devices": requirements.devices}).items():
        if values:
            yield detail(label, ", ".join(values))
    yield from _particular_lines(requirements.particulars())
    yield from _input_lines(requirements.inputs)
    names = {use.name for use in requirements.operators}
    yield line((f"{count(len(names), 'operator')}:" if names else "no operators", "dim"), indent=2)
    width = max((len(use.name) for use in requirements.operators), default=0)
    for name, num_args in requirements.operators:
        yield line(name if num_args is None else f"{name:{width}}  {count(num_args, 'argument')}", indent=4)
    yield from gap_lines(requirements.gaps)
    yield BLANK


def _input_lines(inputs: Sequence[ModelInput]) -> Iterator[Line]:
    for method, group in groupby(inputs, key=lambda each: each.method):
        yield line((f"inputs of {method}:", "dim"), indent=2)
        yield from (line(f"{each.name}: {_describe_input(each)}", indent=4, hang=2) for each in group)


def _describe_input(value: ModelInput) -> str:
    """Such as `float32[1, 3, <=224, <=224], dim order [0, 2, 3, 1], on cuda`."""
    shape = "" if value.shape is None else f"[{', '.join(map(str, value.shape))}]"
    parts = [f"{value.dtype or value.type}{shape}"]
    if value.dim_order is not None:
        parts.append(f"dim order {list(value.dim_order)}")
    if value.device not in (None, "cpu"):
        parts.append(f"on {value.device}")
    return ", ".join(parts)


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


def status_of(result: CheckResult) -> str:
    """The verdict as the reports word it, which is one of `STATUS_STYLES`.

    A verdict that the configuration improved says what was accepted. A library `links` if it is unknown only because it
    uses the C++ API.
    """
    if result.verdict == "incompatible":
        return result.verdict
    accepted = {finding.proves for finding in result.accepted}
    if Proof.FAILURE in accepted:
        return FAILURE_ACCEPTED if result.verdict == "compatible" else UNKNOWN_AND_FAILURE_ACCEPTED
    if result.verdict == "compatible":
        return UNKNOWN_ACCEPTED if accepted else result.verdict
    words = {finding.unknown_as or result.verdict for finding in result.findings if finding.severity != "info"}
    return words.pop() if len(words) == 1 else result.verdict


def totals(results: Iterable[CheckResult]) -> str:
    """`2 compatible, 1 failure accepted`."""
    statuses = Counter(status_of(result) if result.accepted else result.verdict for result in results)
    return ", ".join(f"{number:,} {status}" for status, number in sorted(statuses.items()))


def describe_accepted(result: CheckResult) -> str:
    """A sentence that says what the configuration accepted, or nothing."""
    parts = []
    for proof, noun in ((Proof.FAILURE, "failure"), (Proof.UNDECIDED, "undecided finding")):
        if rules := [finding.rule for finding in result.accepted if finding.proves is proof]:
            parts.append(f"{count(len(rules), noun)} ({', '.join(sorted(set(rules)))})")
    return f"the configuration accepted {listing(parts)}" if parts else ""


def result_lines(results: Iterable[CheckResult]) -> Iterator[Line]:
    for result in results:
        status = status_of(result)
        yield line((result.model, "bold"), f" on {result.runtime}: ", (status, STATUS_STYLES[status]), hang=4)
        yield from finding_lines(result.findings)
        if accepted := describe_accepted(result):
            yield line(accepted, indent=2, hang=2)
        if result.findings or accepted:
            yield BLANK


def finding_lines(findings: Sequence[ModelFinding]) -> Iterator[Line]:
    for finding, following in zip(findings, [*findings[1:], None], strict=False):
        yield headline(finding, indent=2)
        # Findings that share their advice give it once, after the last of them.
        if following is None or (_stage(following), following.fix) != (_stage(finding), finding.fix):
            if stage := _stage(finding):
                yield detail("fails", stage, indent=4)
            yield detail("fix", finding.fix, indent=4)


def skipped_lines(reasons: Mapping[str, str]) -> Iterator[Line]:
    return (detail("skipped", f"{path} {reason}", indent=0) for path, reason in reasons.items())


def _stage(finding: ModelFinding) -> str:
    """When the model fails, in words. Empty for a finding that is not a failure."""
    methods = [f"`{name}`" for name in finding.methods[:_MAX_METHODS]]
    if len(finding.methods) > _MAX_METHODS:
        methods.append(f"{len(finding.methods) - _MAX_METHODS:,} more")
    if finding.fails_at == "call":
        return f"only when {listing(methods, 'or') or 'it'} is called"
    if finding.fails_at == "load":
        return f"at load, because of {listing(methods)}" if methods else "at load"
    return ""
