"""Models compiled by AOTInductor: a `.pt2` package, or its shared library alone.

The model is a shared library, so this format is built on `extension`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from schemachk.formats.aoti.markers import MODEL_FOLDER, RUN_FUNCTION
from schemachk.formats.base import Format, ModelFile
from schemachk.formats.extension import WHEEL_MARKER

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime


class Aoti(Format):
    names = ("aoti",)
    suffixes = (".pt2",)
    priority = 3  # a package is also an export archive

    def recognises(self, file: ModelFile) -> bool:
        if file.is_zip:
            return file.archive.mentions(MODEL_FOLDER) and not file.archive.mentions(WHEEL_MARKER)
        return file.is_shared_library and RUN_FUNCTION in file.shared_library.exports

    def read(self, file: ModelFile) -> Requirements:
        from schemachk.formats.aoti.reader import read_bare_library, read_package

        if file.is_zip:
            return read_package(file.stream)
        path = getattr(file.stream, "name", None)
        return read_bare_library(file.shared_library, path if isinstance(path, str) else None)

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.aoti.check import check_aoti_model
        from schemachk.formats.extension.check import on_own_platform

        return check_aoti_model(on_own_platform(model))
