"""Programs saved by `torch.export`: `.pt2` files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from schemachk.formats.base import Format, ModelFile

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime

_ARCHIVE_FORMAT = "archive_format"
# torch 2.1 to 2.7 save the program at the top of the zip, in no folder.
_FLAT_PROGRAM = "serialized_exported_program.json"


class Export(Format):
    names = ("export",)
    suffixes = (".pt2",)
    marker_members = (_ARCHIVE_FORMAT, _FLAT_PROGRAM)

    def recognises(self, file: ModelFile) -> bool:
        return file.has_member(_ARCHIVE_FORMAT) or (file.is_zip and _FLAT_PROGRAM in file.archive.full_names())

    def read(self, file: ModelFile) -> Requirements:
        from schemachk.containers.archive import Archive
        from schemachk.formats.export.reader import read_export, read_flat_export

        if file.has_member(_ARCHIVE_FORMAT):
            return read_export(file.torch_archive())
        return read_flat_export(Archive(file.stream, is_rooted=False), _FLAT_PROGRAM)

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.export.check import check_export

        return check_export(model)
