"""What `lint` reports about a declaration."""

from __future__ import annotations

from dataclasses import dataclass, field

from schemachk.errors import SchemaError
from schemachk.results.finding import NOT_IN_JSON, Finding


@dataclass(frozen=True, kw_only=True)
class LintFinding(Finding):
    """A finding of `lint`. `schema` is the text as written, or None if the finding has no declaration."""

    schema: str | None
    # Set if the schema cannot be parsed, so that a report can point at the mistake.
    syntax_error: SchemaError | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)

    @property
    def is_about_a_use(self) -> bool:
        """Whether it is about a call or a kernel, and not about how the operator is declared."""
        return self.schema is None

    @property
    def present_schema(self) -> str | None:
        return self.schema
