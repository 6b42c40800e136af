"""Compiled code: extension libraries, wheels and AOTInductor packages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from schemachk.formats.base import Format, ModelFile

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime


class Compiled(Format):
    names = ("extension", "aoti")
    priority = 3  # an AOTInductor package is also an export archive

    def recognises(self, file: ModelFile) -> bool:
        if not file.is_zip:
            return file.head.startswith(b"\x7fELF")
        is_model = any(map(file.has_member, ("bytecode.pkl", "constants.pkl", "archive_format")))
        return file.archive.mentions("data/aotinductor/") or (
            not is_model and file.archive.mentions(".dist-info/WHEEL")
        )

    def read(self, file: ModelFile) -> Requirements:
        from schemachk.artifacts.binaries import read_binary_archive, read_library
        from schemachk.formats.compiled.names import with_names

        return with_names(read_binary_archive(file.stream) if file.is_zip else read_library(file.stream))

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.compiled.names import HISTORY
        from schemachk.rules.binaries.judge import binary_findings

        return binary_findings(model.requirements, model.runtime, model.built_with, HISTORY)

    def reason_to_skip_in_folder(self, path: str) -> str | None:
        import re

        if re.search(r"\.(whl|so(\.[0-9.]+)?)\Z", path):
            return "is compiled code, which is checked only when it is named"
        return None
