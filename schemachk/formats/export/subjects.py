"""What the rules that are only for exported programs look at."""

from typing import NamedTuple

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
    `lacks_required_inputs` is true if the file has no example inputs, and this release requires them.
    """

    program: ExportRequirements
    loader: ExportLoader
    is_parsed: bool
    lacks_required_inputs: bool


programs_on_loaders = CheckRules[ProgramOnLoader](_RULES)
