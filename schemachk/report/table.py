"""The report of `check` on a range or a folder of runtimes: one table of models by runtimes, and then each cause."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from schemachk.report.lines import BLANK, Line, Span, detail, line, visible
from schemachk.report.models import STATUS_STYLES, describe_accepted, finding_lines, status_of
from schemachk.results.check import CheckResult, ModelFinding
from schemachk.text import ranges

_CELLS = {"compatible": "yes", "incompatible": "no", "unknown": "?", "links": "links"}
_ACCEPTED = "*"
_GAP = "  "
_MAX_SEPARATE_RELEASES = 8


def table_lines(results: Sequence[CheckResult], is_one_range: bool = False) -> Iterator[Line]:
    """`results` has every model with every runtime. `is_one_range` says that those are consecutive releases."""
    by_model: dict[str, list[CheckResult]] = defaultdict(list)
    for result in results:
        by_model[result.model].append(result)
    corner, labels = _labels(list(dict.fromkeys(result.runtime for result in results)))
    rows = [[(corner, "dim"), *((label, "bold") for label in labels.values())]]
    rows += [[(model, "bold"), *map(_cell, own)] for model, own in by_model.items()]
    if len(labels) > _MAX_SEPARATE_RELEASES and is_one_range:
        rows = _with_equal_columns_merged(rows)
    widths = [max(len(visible(text)) for text, _ in column) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = [(visible(text).ljust(width) + _GAP, style) for (text, style), width in zip(row, widths, strict=True)]
        yield line(*padded[:-1], row[-1], hang=None)
    if any(result.accepted for result in results):
        yield detail(_ACCEPTED, "the configuration accepted a finding", indent=0)
    yield BLANK
    for model, own in by_model.items():
        yield from _cause_lines(model, own, corner, labels)


def _with_equal_columns_merged(rows: list[list[Span]]) -> list[list[Span]]:
    """Neighbouring releases with the same verdicts share a column, such as `2.5-2.16`."""
    names, *columns = zip(*rows, strict=True)
    merged = []
    for cells, group in groupby(columns, key=lambda column: column[1:]):
        labels = [column[0][0] for column in group]
        merged.append((("-".join(dict.fromkeys((labels[0], labels[-1]))), "bold"), *cells))
    return [list(row) for row in zip(names, *merged, strict=True)]


def _labels(sources: list[str]) -> tuple[str, dict[str, str]]:
    """What all the sources share, such as `torch`, and a short name for each."""
    for shared, names in (
        ({source.partition("@")[0] for source in sources}, [source.partition("@")[2] for source in sources]),
        (set(map(os.path.dirname, sources)), [_stem(source) for source in sources]),
    ):
        if len(shared) == 1 and all(names) and len(set(names)) == len(names):
            return shared.pop(), dict(zip(sources, names, strict=True))
    return "", {source: source for source in sources}


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".gz").removesuffix(".json")


def _cell(result: CheckResult) -> Span:
    status = status_of(result)
    word = _CELLS.get(status) or _CELLS[result.verdict]
    return word + _ACCEPTED if result.accepted else word, STATUS_STYLES[status]


def _cause_lines(model: str, results: list[CheckResult], shared: str, labels: dict[str, str]) -> Iterator[Line]:
    """Each finding once, under the runtimes that have it."""
    runtimes_of: dict[ModelFinding | str, list[str]] = defaultdict(list)
    for result in results:
        causes: list[ModelFinding | str] = [*result.findings, describe_accepted(result)]
        for cause in filter(None, dict.fromkeys(causes)):
            runtimes_of[cause].append(labels[result.runtime])
    groups: dict[tuple[str, ...], list[ModelFinding | str]] = defaultdict(list)
    for cause, runtimes in runtimes_of.items():
        groups[tuple(runtimes)].append(cause)
    for names, causes in groups.items():
        where = f"{shared} {ranges(labels.values(), names)}".strip()
        yield line((model, "bold"), f" on {where}:", hang=4)
        yield from finding_lines([cause for cause in causes if not isinstance(cause, str)])
        yield from (line(cause, indent=2, hang=2) for cause in causes if isinstance(cause, str))
        yield BLANK
