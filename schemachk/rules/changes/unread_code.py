"""A change to code that cannot be read is never a pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from os.path import basename
from typing import NamedTuple

from schemachk.domain.operators import BlindSpot, Gap, OperatorSet
from schemachk.location import Location
from schemachk.results.diff import Breaks, ChangeFinding
from schemachk.rule import RuleSet


class UnreadCode(NamedTuple):
    """One piece of code that may declare operators and could not be read."""

    location: Location
    reason: str
    spot: BlindSpot


class UnreadFileChange(NamedTuple):
    """The unread code of one file that only OLD has (`old`), and that only NEW has (`new`)."""

    old: list[UnreadCode]
    new: list[UnreadCode]


unread_file_changes: RuleSet[UnreadFileChange, tuple[Location, str]] = RuleSet("diff")


@unread_file_changes.rule("unread-code-changed", "warning")
def unread_code_changed(change: UnreadFileChange) -> Iterator[tuple[Location, str]]:
    """Code that may declare operators changed, and it cannot be read.

    Any operator that it declares may be broken, so the exit status is 3. Examples are a schema in a template, a file
    with a syntax error, and a submodule that is not checked out. Unreadable code that did not change is not reported,
    and neither is one more computed schema in a file that can be read, since adding an operator breaks nobody.

    Example:
        - m.def("lookup_{{ kind }}(Tensor weights, Tensor indices) -> Tensor");
        + m.def("lookup_{{ kind }}(Tensor weights) -> Tensor");
    """
    unreadable_files = [code for code in change.new if code.spot.file is not None]
    if unreadable_files or (change.old and change.new):
        code = (unreadable_files or change.new)[0]
        yield code.location, f"cannot tell what this change breaks: {code.reason}"
    elif change.old:
        code = change.old[0]
        yield code.location, f"cannot tell what changed, because of the old version: {code.reason}"


def unread_code_findings(old: OperatorSet, new: OperatorSet, others: Sequence[ChangeFinding]) -> list[ChangeFinding]:
    """One finding for each file, unless one of the `others` already says what happened there."""
    old_code, new_code = _unread_code(old), _unread_code(new)
    reported_operators = {finding.operator for finding in others if finding.new_schema is None}
    reported_locations = {finding.location for finding in others if finding.new_schema is None}
    by_file: dict[str, UnreadFileChange] = {}

    def change_of(code: UnreadCode) -> UnreadFileChange:
        # By name alone, since two copies of a project are in different folders.
        return by_file.setdefault(basename(code.location.file), UnreadFileChange([], []))

    for code in _without(old_code, new_code):
        # torch would have refused the old schema, so no caller can depend on it.
        is_corrected_schema = code.spot.pattern in new and not code.spot.is_named
        if code.spot.pattern not in reported_operators and not is_corrected_schema:
            change_of(code).old.append(code)
    for code in _without(new_code, old_code):
        if code.location not in reported_locations:
            change_of(code).new.append(code)
    return [
        ChangeFinding(
            rule=rule.id,
            severity=rule.level,
            operator=None,
            message=message,
            fix="compare snapshots of the two builds, or check the change yourself and record that with `--accept`",
            location=location,
            detail=_identity(change),
            breaks=Breaks(),
            silently=Breaks(),
            may_break=Breaks(),
            witness=None,
            effect=None,
            old_schema=None,
            new_schema=None,
        )
        for change in by_file.values()
        for rule, (location, message) in unread_file_changes.apply(change)
    ]


def _unread_code(operators: OperatorSet) -> list[UnreadCode]:
    spots: list[tuple[Gap, BlindSpot | None]] = [(gap, operators.blind_spots.get(gap)) for gap in operators.gaps]
    return [
        UnreadCode(gap.location, gap.reason, spot) for gap, spot in spots if gap.location and spot and spot.fingerprint
    ]


def _without(pieces: list[UnreadCode], others: list[UnreadCode]) -> Iterator[UnreadCode]:
    """The pieces that have no equal among `others`. Each of those matches only one piece."""
    unmatched = Counter(code.spot.fingerprint for code in others)
    for code in pieces:
        unmatched[code.spot.fingerprint] -= 1
        if unmatched[code.spot.fingerprint] < 0:
            yield code


def _identity(change: UnreadFileChange) -> str:
    """Differs for the file's next change, so that an allow entry covers only this one."""
    from hashlib import sha256

    sides = [sorted(code.spot.fingerprint or "" for code in side) for side in change]
    return sha256(repr(sides).encode()).hexdigest()[:16]
