"""Compiled extensions: a shared library, or a wheel that holds some."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from schemachk.formats.base import Format, ModelFile

if TYPE_CHECKING:
    from schemachk.domain.requirements import Requirements
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime

WHEEL_MARKER = ".dist-info/WHEEL"


class Extension(Format):
    names = ("extension",)
    priority = -1  # a model can be a shared library too, or hold the files of an installed package

    def recognises(self, file: ModelFile) -> bool:
        return file.archive.mentions(WHEEL_MARKER) if file.is_zip else file.is_shared_library

    def read(self, file: ModelFile) -> Requirements:
        from schemachk.formats.extension.reader import read_extension, read_wheel

        if file.is_zip:
            return read_wheel(file.stream)
        path = getattr(file.stream, "name", None)
        return read_extension(file.shared_library, path if isinstance(path, str) else None)

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        from schemachk.formats.extension.check import check_compiled_code, on_own_platform

        return check_compiled_code(on_own_platform(model))

    def reason_to_skip_in_folder(self, path: str) -> str | None:
        from schemachk.formats.extension.torch_use import reason_to_skip

        return reason_to_skip(path)
