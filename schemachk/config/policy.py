"""Applies a project's rule levels and allow list to findings."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from schemachk.config.settings import AllowEntry, Settings
from schemachk.errors import Error
from schemachk.location import Location
from schemachk.results.finding import Allowed, Finding, Severity

if TYPE_CHECKING:
    from schemachk.config.allow_list import AllowList, EntryGroup

AnyFinding = TypeVar("AnyFinding", bound=Finding)


class Policy:
    """The configuration as it applies to one run. `allowed` and `notices` collect what the report must mention."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.allowed: list[Allowed] = []
        self.notices: list[Error] = []
        self._used: set[EntryGroup] = set()

    @cached_property
    def _allow_list(self) -> AllowList:
        from schemachk.config.allow_list import AllowList  # most runs have no entries

        return AllowList(self.settings.allow)

    def apply(self, findings: Iterable[AnyFinding]) -> list[AnyFinding]:
        """The findings that count, in their order, each at its configured level."""
        if not self.settings.levels and not self.settings.allow:
            return list(findings)
        kept = []
        for finding in findings:
            level = self.settings.levels.get(finding.rule, finding.severity)
            if entry := self._allowing(finding):
                self.allowed.append(Allowed(finding, entry.reason))
            elif level != "off":
                kept.append(_at_level(finding, level))
        return kept

    def notice_stale(self, rules: Collection[str | None], operators: Collection[str]) -> None:
        """Warn of each entry for one of `rules` that covered no finding.

        A pattern without a rule declares operators unstable, so it is in use for as long as it matches one of them.
        """
        unused = [entry for entry in self.unused_entries().values() if entry.rule in rules]
        patterns = self._allow_list.patterns_in_use(operators) if any(map(_declares_unstable, unused)) else set()
        for entry in unused:
            if not (_declares_unstable(entry) and entry.operator in patterns):
                self.warn_stale(entry, "it covers no finding here")

    def unused_entries(self) -> dict[int, AllowEntry]:
        """The entries that have covered no finding so far, by their index in the configuration."""
        if not self.settings.allow:
            return {}
        used = {index for group in self._used for index in group.indices}
        return {index: entry for index, entry in enumerate(self._allow_list.entries) if index not in used}

    def warn_stale(self, entry: AllowEntry, cause: str) -> None:
        self._notice(entry, f"is stale: {cause}; `schemachk prune` removes stale entries")

    def _allowing(self, finding: Finding) -> AllowEntry | None:
        """The first entry that covers the finding and has not expired. If all have expired, each gets one warning."""
        entries = self._allow_list.entries
        groups = self._allow_list.covering(finding)
        newly_used = [group for group in groups if group not in self._used]
        self._used.update(newly_used)
        current = [group.first_current for group in groups if group.first_current is not None]
        if current:
            return entries[min(current)]
        for index in sorted(index for group in newly_used for index in group.indices):
            self._notice(entries[index], f"expired on {entries[index].until}, so its finding is back")
        return None

    def _notice(self, entry: AllowEntry, state: str) -> None:
        self.warn(f"the allow entry for `{entry.operator}` {state}", entry.location)

    def warn(self, message: str, location: Location | None = None) -> None:
        self.notices.append(Error(message, location))


def _declares_unstable(entry: AllowEntry) -> bool:
    return entry.rule is None and entry.schema is None and entry.detail is None


def _at_level(finding: AnyFinding, level: Severity) -> AnyFinding:
    if level == finding.severity:
        return finding
    return replace(finding, severity=level, original_severity=finding.severity)
