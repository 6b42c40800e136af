"""What `conform` prints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from typing import TextIO

from schemachk.report.lines import BLANK, STYLES, Line, Span, badge, code, detail, headline, line, tally
from schemachk.results.conform import KernelFinding, OperatorResult
from schemachk.schema.model import namespace_of
from schemachk.text import count, listing

_MOST_SCRIPTS = 20
_MOST_ROWS = 200
_MOST_NAMES = 3
_WIDEST_NAME = 44
_VERDICTS = ("passed", "failed", "unknown")


def progress(total: int, stream: TextIO) -> AbstractContextManager[Callable[[OperatorResult], None]]:
    """Gives the function to call with each result. Only a terminal gets a bar."""
    if not stream.isatty():
        return nullcontext(lambda _: None)
    from schemachk.report.progress import progress_bar

    return progress_bar(total, stream)


def operator_document(result: OperatorResult) -> dict[str, object]:
    reason, help = result.unknown_reason or (None, None)
    fields = ("name", "verdict", "calls", "devices", "not_run")
    return {**{field: getattr(result, field) for field in fields}, "reason": reason, "help": help}


def report_lines(results: Sequence[OperatorResult], findings: Sequence[KernelFinding]) -> Iterator[Line]:
    yield from defect_lines(findings)
    yield from _notes([finding for finding in findings if finding.severity == "info"])
    yield from _unknown_operators(results)
    yield from _table(results) if len(results) <= _MOST_ROWS else _totals(results)
    yield line((summary(results), "bold"))


def defect_lines(findings: Sequence[KernelFinding]) -> Iterator[Line]:
    defects = [finding for finding in findings if finding.severity != "info"]
    for finding in defects:
        if not finding.is_outside_contract:
            yield from _defect(finding, has_script=len(defects) <= _MOST_SCRIPTS)
    if malformed := [finding for finding in defects if finding.is_outside_contract]:
        yield from (line(("Seen only on malformed input, which the kernel should refuse:", "bold")), BLANK)
    for finding in malformed:
        yield from _defect(finding, has_script=len(defects) <= _MOST_SCRIPTS)
    if len(defects) > _MOST_SCRIPTS:
        yield from (line("For the script that shows a finding, name its operator or use `--format json`."), BLANK)


def summary(results: Sequence[OperatorResult]) -> str:
    verdicts = Counter[str](result.verdict for result in results)
    totals = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in _VERDICTS if verdicts[verdict])
    calls = count(sum(result.calls for result in results), "valid call")
    findings = tally(finding for result in results for finding in result.findings)
    return f"{count(len(results), 'operator')}, {calls}: {totals + '; ' if totals else ''}{findings}"


def _defect(finding: KernelFinding, has_script: bool) -> Iterator[Line]:
    yield headline(finding)
    device = "" if finding.device == "cpu" else f" on {finding.device}"
    yield detail("call", (finding.call, "cyan"), device)
    yield detail("fix", finding.fix)
    if has_script:
        yield line(("repro:", "dim"), indent=2)
        yield from code(finding.repro, indent=4)
    yield BLANK


def _notes(notes: Sequence[KernelFinding]) -> Iterator[Line]:
    """Many correct operators have these, so each rule gets one line."""
    for rule, group in groupby(sorted(notes, key=lambda note: note.rule), key=lambda note: note.rule):
        first, *others = group
        names = [note.operator or "" for note in (first, *others)]
        if len(names) > _MOST_NAMES:
            names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1:,} more"]
        yield line(badge("info"), f" {rule} ", (listing(names), "bold"), hang=4) if others else headline(first)
        yield from (detail("fix", first.fix), BLANK)


def _unknown_operators(results: Sequence[OperatorResult]) -> Iterator[Line]:
    """Operators with the same reason share a line, and reasons with the same help share that."""
    unknown = sorted(
        (result.unknown_reason.help, result.unknown_reason.reason, result.name)
        for result in results
        if result.unknown_reason and result.verdict == "unknown"
    )
    for help, helped in groupby(unknown, key=lambda row: row[0]):
        for reason, alike in groupby(helped, key=lambda row: row[1]):
            names = [name for *_, name in alike]
            subject = listing(names) if len(names) <= _MOST_NAMES else count(len(names), "operator")
            yield line(badge("unknown"), " ", (subject, "bold"), f": {reason}", hang=4)
        yield from (detail("help", help), BLANK)


def _devices(results: Sequence[OperatorResult]) -> list[str]:
    devices = {device for result in results for device in (*result.devices, *result.not_run)}
    return sorted(devices, key=lambda device: (device != "cpu", device == "meta", device))


def _table(results: Sequence[OperatorResult]) -> Iterator[Line]:
    devices = _devices(results)
    rows = [
        [(r.name, ""), badge(r.verdict), (f"{r.calls:5,}", ""), *(_cell(r, device) for device in devices)]
        for r in results
    ]
    return _columns(["operator", "verdict", "calls", *devices], rows)


def _cell(result: OperatorResult, device: str) -> Span:
    if device in result.not_run:
        return "not run", STYLES["unknown"]
    return ("ran", "") if device in result.devices else ("-", "dim")


def _totals(results: Sequence[OperatorResult]) -> Iterator[Line]:
    """For each namespace, how many operators have each verdict, and how many ran on each device that has a kernel."""
    devices, rows = _devices(results), []
    for namespace, group in groupby(results, key=lambda result: namespace_of(result.name)):
        members = list(group)
        cells = [f"{namespace}::*", *(f"{sum(r.verdict == verdict for r in members):,}" for verdict in _VERDICTS)]
        for device in devices:
            ran, not_run = sum(device in r.devices for r in members), sum(device in r.not_run for r in members)
            cells.append(f"{ran:,} of {ran + not_run:,} ran")
        rows.append([(cell, "") for cell in cells])
    return _columns(["operators", *_VERDICTS, *devices], rows)


def _columns(titles: Sequence[str], rows: Sequence[Sequence[Span]]) -> Iterator[Line]:
    if not rows:
        return
    table = [[(title, "dim") for title in titles], *rows]
    widths = [min(_WIDEST_NAME, max(len(text) for text, _ in column)) for column in zip(*table, strict=True)]
    for *cells, last in table:
        yield line(
            *((f"{text:{width}}  ", style) for (text, style), width in zip(cells, widths, strict=False)),
            last,
            hang=None,
        )
    yield BLANK
