"""Applies a project's rule levels and allow list to findings."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from typing import TypeVar

from schemachk.config.settings import Allowance, Settings
from schemachk.errors import Error, SchemaError
from schemachk.location import Location
from schemachk.results.finding import Allowed, Finding, Severity

AnyFinding = TypeVar("AnyFinding", bound=Finding)


class Policy:
    """Serves one run, and remembers what it has let through: `allowed` and `notices` go into the report."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.allowed: list[Allowed] = []
        self.notices: list[Error] = []
        self._matched: set[Allowance] = set()

    def apply(self, findings: Iterable[AnyFinding]) -> list[AnyFinding]:
        """The findings that count, in their order, each at its configured level."""
        kept = []
        for finding in findings:
            level = self.settings.levels.get(finding.rule, finding.severity)
            entries = [entry for entry in self.settings.allow if _covers(entry, finding)]
            current = [entry for entry in entries if entry.until is None or date.today() <= entry.until]
            for entry in entries:
                if not current and entry not in self._matched:
                    self._notice(entry, f"expired on {entry.until}, so its finding is back")
            self._matched.update(entries)
            if current:
                self.allowed.append(Allowed(finding, current[0].reason))
            elif level != "off":
                kept.append(_at_level(finding, level))
        return kept

    def notice_stale(self, rules: Collection[str | None], operators: Collection[str]) -> None:
        """Warn of each entry for one of `rules` that covered nothing.

        A pattern without a rule marks operators as unstable, and is of use for as long as it matches one.
        """
        for entry in self.settings.allow:
            if entry.rule in rules and entry not in self._matched and not any(_unstable(entry, operators)):
                self._notice(entry, "is stale: it covers no finding here")

    def _notice(self, entry: Allowance, state: str) -> None:
        self.warn(f"the allow entry for `{entry.operator}` {state}", entry.location)

    def warn(self, message: str, location: Location | None = None) -> None:
        self.notices.append(Error(message, location))


def _at_level(finding: AnyFinding, level: Severity) -> AnyFinding:
    if level == finding.severity:
        return finding
    return replace(finding, severity=level, original_severity=finding.severity)


def _unstable(entry: Allowance, operators: Iterable[str]) -> Iterator[str]:
    if entry.rule is None and entry.schema is None:
        yield from (name for name in operators if name != entry.operator and fnmatchcase(name, entry.operator))


def _covers(entry: Allowance, finding: Finding) -> bool:
    if entry.rule not in (None, finding.rule) or entry.message not in (None, finding.message):
        return False
    if not fnmatchcase(finding.operator or "", entry.operator):
        return False
    present = finding.present_schema
    if entry.schema is None or entry.schema == present:
        return True
    from schemachk.schema.parser import parse_schema

    try:
        return present is not None and parse_schema(entry.schema) == parse_schema(present)
    except SchemaError:
        return False
