"""What `lint` reports about a declaration."""

from __future__ import annotations

from dataclasses import dataclass

from schemachk.results.finding import Finding


@dataclass(frozen=True, kw_only=True)
class LintFinding(Finding):
    """A finding of `lint`. `schema` is as written, and None for a kernel."""

    schema: str | None

    @property
    def present_schema(self) -> str | None:
        return self.schema
