"""ExecuTorch programs: `.pte` files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from schemachk.formats.base import Format, ModelFile

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime


class ExecuTorch(Format):
    names = ("executorch",)
    suffixes = (".pte",)

    def recognises(self, file: ModelFile) -> bool:
        identifier = file.flatbuffer_identifier
        return identifier.startswith(b"ET") and identifier[2:].isdigit()

    def read(self, file: ModelFile) -> Requirements:
        from schemachk.formats.executorch.reader import read_executorch

        return read_executorch(file.stream, version=int(file.flatbuffer_identifier[2:]))

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.executorch.check import check_program

        return check_program(model)
