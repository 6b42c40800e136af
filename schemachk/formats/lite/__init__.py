"""Models for the lite interpreter of PyTorch Mobile: `.ptl` files, as a zip or as a flatbuffer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from schemachk.formats.base import Format, ModelFile

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime

_BYTECODE = "bytecode.pkl"


class Lite(Format):
    names = ("lite-zip", "lite-flatbuffer")
    names_with_debug_records = ("lite-zip",)
    suffixes = (".ptl",)
    marker_members = (_BYTECODE,)
    priority = 2  # the zip also holds a whole TorchScript model

    def recognises(self, file: ModelFile) -> bool:
        return file.flatbuffer_identifier == b"PTMF" or file.has_member(_BYTECODE)

    def read(self, file: ModelFile) -> Requirements:
        if file.is_zip:
            from schemachk.formats.lite.reader_zip import read_lite_zip

            return read_lite_zip(file.torch_archive())
        from schemachk.formats.lite.reader_flatbuffer import read_lite_flatbuffer

        return read_lite_flatbuffer(file.stream)

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.lite.check import check_lite

        return check_lite(model)

    def advice(
        self, model: ModelOnRuntime[Any], findings: Sequence[ModelFinding], path: str, source: str
    ) -> Iterable[ModelFinding]:
        from schemachk.formats.lite.backport_plan import suggest_backport

        return suggest_backport(model.requirements, model.runtime, findings, path, source)
