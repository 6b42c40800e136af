"""The interface of a format, and the list of all formats."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO

from schemachk.containers import Damaged
from schemachk.containers.shared_library import SharedLibrary, read_shared_library, starts_like_shared_library

if TYPE_CHECKING:
    from schemachk.containers.archive import Archive
    from schemachk.domain.requirements import Requirements
    from schemachk.domain.runtime import Runtime
    from schemachk.results.check import ModelFinding
    from schemachk.rules.models.subjects import ModelOnRuntime

DO_NOT_ZIP_AGAIN = "use the file as it was saved, without zipping it again"


class ModelFile:
    """An open file whose format is not known yet. `head` is its first 32 bytes."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        stream.seek(0)
        self.head = stream.read(32)

    @property
    def is_zip(self) -> bool:
        return self.head.startswith(b"PK") and not self.flatbuffer_identifier

    @property
    def flatbuffer_identifier(self) -> bytes:
        """The four capitals or digits that name a flatbuffer's schema, or nothing."""
        identifier = self.head[4:8]
        return identifier if len(identifier) == 4 and identifier.isalnum() and identifier.isupper() else b""

    @cached_property
    def archive(self) -> Archive:
        """The members of the file, if `is_zip`."""
        from schemachk.containers.archive import Archive

        return Archive(self.stream)

    @property
    def is_shared_library(self) -> bool:
        return starts_like_shared_library(self.head)

    @cached_property
    def shared_library(self) -> SharedLibrary:
        """The symbol tables of the file, if `is_shared_library`."""
        return read_shared_library(self.stream)

    def has_member(self, name: str) -> bool:
        return self.is_zip and name in self.archive

    def torch_archive(self, allows_other_entries: bool = False) -> Archive:
        """The archive, if torch's own zip reader would open it. Most loaders refuse entries outside its one folder."""
        archive = self.archive
        if not archive.root:
            raise Damaged("its entries are not inside one folder, as torch requires")
        archive.require_readable()
        if not allows_other_entries and (strays := archive.strays()):
            raise Damaged(f"`{strays[0]}` is outside the model's folder, which torch refuses; {DO_NOT_ZIP_AGAIN}")
        return archive


class Format:
    """A kind of file that can be checked. Defining a subclass in `formats/NAME/__init__.py` registers it."""

    # The values of `Requirements.format` that its reader gives.
    names: tuple[str, ...]
    # Those of them whose files hold TorchScript code, with records that map it to the user's Python.
    names_with_debug_records: tuple[str, ...] = ()
    # In a folder, a file with one of these suffixes is reported as damaged if it is not a model.
    suffixes: tuple[str, ...] = ()
    # The zip members by which it is recognised. One in the wrong folder means that the model was zipped again.
    marker_members: tuple[str, ...] = ()
    # If several formats recognise a file, the one with the highest priority reads it.
    priority = 0

    def recognises(self, file: ModelFile) -> bool:
        """Whether the content is of this format. It must be quick, and must not depend on the file's name."""
        raise NotImplementedError

    def read(self, file: ModelFile) -> Requirements:
        """Raises `Damaged` or `OverLimit`, to which the caller adds the file's name."""
        raise NotImplementedError

    def check(self, model: ModelOnRuntime[Any]) -> Iterable[ModelFinding]:
        """The findings about the parts of the model. `check_model` applies the rules for whole models."""
        raise NotImplementedError

    def advice(
        self, model: ModelOnRuntime[Any], findings: Sequence[ModelFinding], path: str, source: str
    ) -> Iterable[ModelFinding]:
        """Notes on how to make an incompatible model run. `path` and `source` are as the user typed them."""
        return ()

    def with_source_lines(
        self, requirements: Requirements, findings: Sequence[ModelFinding], path: str
    ) -> Sequence[ModelFinding]:
        """The findings, each with the line of the user's model code as its location, if the file records that."""
        if requirements.format not in self.names_with_debug_records or not any(found.operator for found in findings):
            return findings
        from schemachk.formats.source_lines import with_source_lines

        return with_source_lines(requirements, findings, path)

    def reason_to_skip_in_folder(self, path: str) -> str | None:
        """Why a file with this name is not checked when it is found in a folder, if it is not."""
        return None


@cache
def all_formats() -> tuple[Format, ...]:
    """Highest priority first."""
    folder = os.path.dirname(__file__)
    for name in sorted(os.listdir(folder)):
        if "." not in name and os.path.isfile(os.path.join(folder, name, "__init__.py")):
            import_module(f"{__package__}.{name}")
    classes = sorted(Format.__subclasses__(), key=lambda subclass: (-subclass.priority, subclass.__module__))
    return tuple(subclass() for subclass in classes)


def has_model_suffix(path: str) -> bool:
    return any(path.lower().endswith(format.suffixes) for format in all_formats())


def format_of(requirements: Requirements) -> Format:
    return next(format for format in all_formats() if requirements.format in format.names)


def check_model(
    requirements: Requirements, runtime: Runtime, built_with: Runtime | None = None
) -> tuple[ModelFinding, ...]:
    """Every finding about a model on a runtime. `built_with` is what the model was saved against, if that is known."""
    from itertools import chain

    from schemachk.rules.models.findings import merged
    from schemachk.rules.models.subjects import ModelOnRuntime, models, models_of_other_packages

    model = ModelOnRuntime(requirements, runtime, built_with)
    if model.is_for_other_package:
        return merged(models_of_other_packages.check(model))
    findings = merged(chain(models.check(model), format_of(requirements).check(model)))
    if not any(finding.fails_at for finding in findings):
        return findings
    from schemachk.formats.release_advice import with_release_advice

    return tuple(with_release_advice(finding, requirements, runtime) for finding in findings)
