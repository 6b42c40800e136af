"""What `lint` reports about a declaration."""

from __future__ import annotations

from dataclasses import dataclass

from schemachk.results.finding import Finding


@dataclass(frozen=True, kw_only=True)
class LintFinding(Finding):
    """A finding of `lint`. `schema` is the text as written, or None if the finding is about a kernel."""

    schema: str | None

    @property
    def present_schema(self) -> str | None:
        return self.schema
