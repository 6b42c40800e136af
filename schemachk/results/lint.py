"""What `lint` reports about a declaration."""

from __future__ import annotations

from dataclasses import dataclass

from schemachk.results.finding import Finding


@dataclass(frozen=True, kw_only=True)
class LintFinding(Finding):
    """A finding of `lint`. `schema` is the text as written, or None if the finding has no declaration."""

    schema: str | None

    @property
    def is_about_a_use(self) -> bool:
        """Whether it is about a call or a kernel, and not about how the operator is declared."""
        return self.schema is None

    @property
    def present_schema(self) -> str | None:
        return self.schema
