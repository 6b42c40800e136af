"""What the rules that are only for AOTInductor look at."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.domain.release_history import ReleaseHistory
from schemachk.domain.runtime import Build
from schemachk.formats.aoti.requirements import AotiRequirements
from schemachk.rules.models.findings import CheckRules

COMPILE_AGAIN = "compile the model again with the runtime's own release of torch"


class AotiModel(NamedTuple):
    """A compiled model, and the build of torch that must run it."""

    requirements: AotiRequirements
    build: Build
    history: ReleaseHistory

    def loads_on(self, version: str) -> bool | None:
        """Whether that release loads a package with this layout. None for a bare library, or if it was not measured."""
        layouts = self.history.facts(version).package_layouts or {}
        return layouts.get(self.requirements.layout or "")


aoti_models = CheckRules[AotiModel]("schemachk.formats.aoti.rules")
