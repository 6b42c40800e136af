"""The labelled facts under a finding. Each report shows them in its own way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.results.diff import Audience, CallFault, ChangeFinding, Consumer
from schemachk.results.finding import SEVERITIES, Finding, Proof
from schemachk.text import listing

_MODELS: dict[Consumer, str] = {
    "torchscript": "TorchScript (.pt)",
    "lite": "lite (.ptl)",
    "export": "export (.pt2)",
    "executorch": "ExecuTorch (.pte)",
}
# A longer call is shown with only the arguments that matter.
_MAX_WHOLE_CALL = 72


class Detail(NamedTuple):
    """One fact, shown as `label: code text`. `code` is a schema or a call, and `text` is English."""

    label: str
    code: str = ""
    text: str = ""

    def __str__(self) -> str:
        return f"{self.label}: {' '.join(part for part in (self.code, self.text) if part)}"


def is_only_a_note(finding: Finding) -> bool:
    """False for a failure that the user lowered to `info`, and for a note that the user raised."""
    return finding.severity == "info" and finding.proves is Proof.NOTE


def is_internal(operator: str | None) -> bool:
    """Whether users of torch are unlikely to call it. `aten::__and__` is public."""
    namespace, _, name = (operator or "aten::").partition(".")[0].partition("::")
    is_private = name.startswith("_") and not name.endswith("__")
    return namespace != "aten" or is_private or name.endswith("_backward")


def urgency(finding: ChangeFinding) -> tuple[int, bool]:
    """Sorts by severity. Within one severity, silent breaks come first."""
    return SEVERITIES.index(finding.severity), not any(map(is_silent, finding.chosen_faults.values()))


def consequences(finding: ChangeFinding, in_full: bool = False) -> Iterator[Detail]:
    """Which of the chosen consumers a change breaks, calls that show it, and the fix."""
    yield from who_breaks(finding)
    yield from calls(finding, in_full)
    if in_full or not is_only_a_note(finding):
        yield Detail("fix", text=finding.fix)


def who_breaks(finding: ChangeFinding) -> Iterator[Detail]:
    if finding.witness and not finding.chosen_faults:
        yield Detail("breaks", text="only consumers or directions that you did not choose")
    for direction in finding.directions:
        by_label: dict[str, list[Consumer]] = {"silently breaks": [], "breaks": [], "may break": []}
        for (way, consumer), fault in finding.chosen_faults.items():
            if way == direction and consumer in getattr(finding.may_break, way):
                by_label["may break"].append(consumer)
            elif way == direction:
                by_label["silently breaks" if is_silent(fault) else "breaks"].append(consumer)
        suffix = "" if finding.directions == ("backward",) else f" {direction}"
        yield from (
            Detail(label + suffix, text=_names(consumers)) for label, consumers in by_label.items() if consumers
        )


def is_silent(fault: CallFault) -> bool:
    return fault.is_silent and not fault.is_hidden


def calls(finding: ChangeFinding, in_full: bool = False) -> Iterator[Detail]:
    """The first chosen consumer's call. If that one raises and another consumer's does not, that call too."""
    faults = [entry for entry in finding.chosen_faults.items() if not entry[1].is_hidden]
    shown = (faults or list(finding.chosen_faults.items()))[:1]
    if faults and not faults[0][1].is_silent:
        shown += [entry for entry in faults if entry[1].is_silent][:1]
    for audience, fault in shown:
        call = fault.witness if in_full else _shortened(fault.witness, finding.detail)
        condition = ", once the call is updated for the other changes" if fault.is_hidden else ""
        yield Detail(_call_label(audience), call, fault.effect + condition)


def _call_label(audience: Audience) -> str:
    """A call is written in Python for every consumer, so the label says whose call it is."""
    direction, consumer = audience
    if consumer == "python":
        return "call"
    label = "compiled call" if consumer == "cpp" else f"call saved in {_MODELS[consumer]}"
    return label if direction == "backward" else f"{label}, forward"


def _shortened(call: str, argument: str | None) -> str:
    """Keeps the first and the last value, the value of `argument`, and each literal."""
    function, _, rest = call.partition("(")
    values = rest.removesuffix(")").split(", ")
    if len(call) <= _MAX_WHOLE_CALL or len(values) <= 5:
        return call
    kept: list[str] = []
    for index, value in enumerate(values):
        name = value.rpartition("=")[2]
        is_literal = not name.isidentifier() or name in ("None", "True")
        if index in (0, len(values) - 1) or name == argument or is_literal:
            kept.append(value)
        elif kept[-1] != "...":
            kept.append("...")
    return f"{function}({', '.join(kept)})"


def _names(consumers: Sequence[Consumer]) -> str:
    models = [_MODELS[consumer] for consumer in consumers if consumer in _MODELS]
    groups = ["Python calls"] if "python" in consumers else []
    if models:
        groups.append(f"{listing(models)} models")
    if "cpp" in consumers:
        groups.append("compiled C++ (cpp) callers")
    return "; ".join(groups)
