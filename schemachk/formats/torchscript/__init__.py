"""TorchScript models: the `.pt` files that `torch.jit.save` writes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from schemachk.formats.base import Format, ModelFile

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime

_CONSTANTS = "constants.pkl"


class TorchScript(Format):
    names = ("torchscript",)
    names_with_debug_records = names
    suffixes = (".pt",)
    marker_members = (_CONSTANTS,)
    priority = 1

    def recognises(self, file: ModelFile) -> bool:
        return file.has_member(_CONSTANTS)

    def read(self, file: ModelFile) -> Requirements:
        from schemachk.formats.torchscript.reader import read_torchscript

        # `torch.jit.load` never lists the entries, so it does not notice extra ones.
        return read_torchscript(file.torch_archive(allows_other_entries=True))

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.torchscript.check import check_torchscript

        return check_torchscript(model)
