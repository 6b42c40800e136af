"""What the rules that are only for exported programs look at."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.domain.release_history import ReleaseFacts
from schemachk.domain.runtime import ExportLoader
from schemachk.formats.export.requirements import ExportRequirements
from schemachk.rules.models.findings import CheckRules
from schemachk.rules.models.subjects import ModelOnRuntime

EXPORT_AGAIN = "export the model with the runtime's own release and libraries"
NESTED_PATHS = "the paths that the file records for modules inside nested containers, such as two `Sequential`s"

_RULES = "schemachk.formats.export.rules"

programs = CheckRules[ModelOnRuntime[ExportRequirements]](_RULES)


class ProgramOnLoader(NamedTuple):
    """An exported program, and a runtime that describes its export loader.

    `is_parsed` is true if the loader accepts the file's layout and versions, and so goes on to parse its JSON.
    """

    program: ExportRequirements
    loader: ExportLoader
    release: ReleaseFacts | None
    is_parsed: bool


programs_on_loaders = CheckRules[ProgramOnLoader](_RULES)
