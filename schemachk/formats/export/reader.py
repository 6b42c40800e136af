"""Reads a `torch.export` archive of any layout. Only its JSON is read, and not its weights or sample inputs."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from schemachk.containers import Damaged, OverLimit, require_within
from schemachk.containers.archive import MAX_MEMBER_BYTES, Archive
from schemachk.containers.documents import JsonReader
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import OperatorUse, sorted_uses
from schemachk.formats.export.reader_graph import ProgramReader
from schemachk.formats.export.reader_samples import classes_in_sample_inputs
from schemachk.formats.export.requirements import READABLE_SCHEMAS, ExportRequirements

MAX_PROGRAM_BYTES = 384 << 20
MAX_DECODED_PROGRAM_BYTES = 1400 << 20
MAX_PROGRAMS = 1000

_FLAT_SAMPLE_INPUTS = "serialized_example_inputs.pt"

# These fields are half of a program, and no verdict needs them. To save memory, they are removed from a large one
# before it is decoded. Then its findings have no source line, and its inputs no static shape.
_LARGE_PROGRAM_BYTES = 16 << 20
_UNUSED = (
    (rb'"sizes": \[(?:\{"as_int": \d{1,20}\}(?:, )?){0,64}\], "requires_grad": \w{4,5}, ', b""),
    (rb'"strides": \[(?:\{"as_int": \d{1,20}\}(?:, )?){0,64}\], "storage_offset": \{"as_int": \d{1,20}\}, ', b""),
    (rb'"stack_trace": "[^"\\]*(?:\\.[^"\\]*){0,999}", ', b""),
    (rb'"as_tensor": (?<!"user_input": \{"arg": \{"as_tensor": )\{"name": "\w{1,999}"\}', b'"as_tensor": 0'),
)
_MAX_CUTS = 2_000_000

# What `ProgramReader` raises for JSON that does not have the expected structure.
_WRONG_STRUCTURE = (LookupError, TypeError, AttributeError, ValueError)


def read_flat_export(archive: Archive, program: str) -> ExportRequirements:
    """The layout of torch 2.1 to 2.7."""
    if not any(f"serialized_state_dict.{extension}" in archive for extension in ("pt", "json")):
        raise Damaged("it has no `serialized_state_dict.pt`")
    requirements = _read(archive, [program], "export-flat", {"schema": _number(archive, "version")})
    requirements = _with_sample_inputs(requirements, archive, _FLAT_SAMPLE_INPUTS)
    return replace(requirements, has_sample_inputs=_FLAT_SAMPLE_INPUTS in archive)


def read_export(archive: Archive) -> ExportRequirements:
    """The layouts with a folder for each kind of content. torch 2.8 pickled its weights; later releases do not."""
    names = [match[1] for name in archive if (match := re.fullmatch(r"models/(.+)\.json", name))]
    if not names or archive.read("archive_format").strip() != b"pt2":
        raise Damaged("it is a torch archive with no exported program")
    require_within(len(names), MAX_PROGRAMS, "programs")
    _require_no_foreign_entries(archive)
    is_pickled = all(f"data/weights/{name}.pt" in archive for name in names)
    versions = {"archive": _number(archive, "archive_version")}
    members = [f"models/{name}.json" for name in names]
    requirements = _read(archive, members, "export-pickled" if is_pickled else "export-raw", versions)
    if requirements.gaps:
        return requirements
    for name in names:
        archive.require(f"data/sample_inputs/{name}.pt")
        requirements = _with_sample_inputs(requirements, archive, f"data/sample_inputs/{name}.pt")
        if f"data/weights/{name}.pt" not in archive:
            weights = archive.read(f"data/weights/{name}_weights_config.json")
            for path in re.finditer(rb'"path_name":\s*"(\w+)"', weights):
                archive.require(f"data/weights/{path[1].decode()}")
            if re.search(rb'"use_pickle":\s*true', weights):
                requirements = replace(
                    requirements, python_types=(*requirements.python_types, "the tensor subclass of its weights")
                )
    return requirements


def _with_sample_inputs(requirements: ExportRequirements, archive: Archive, member: str) -> ExportRequirements:
    if requirements.python_types:  # the verdict is unknown already, and these would be the same types by other names
        return requirements
    return replace(requirements, python_types=tuple(sorted(classes_in_sample_inputs(archive, member))))


def _require_no_foreign_entries(archive: Archive) -> None:
    """The loader reads every entry of `models/` as a program, and every entry of `extra/` as text."""
    for name in archive:
        if name == "models/":
            raise Damaged("it has an entry for the folder `models/`, which torch refuses; zip it with `zip -rD`")
        if name.startswith("models/") and not name.endswith(".json"):
            raise Damaged(f"torch takes `{name}` for a program, and fails; remove it")
        if name.startswith("extra/") and archive.size(name) < 1 << 20:
            try:
                archive.read(name).decode()
            except UnicodeDecodeError:
                raise Damaged(f"torch takes `{name}` for text, and fails; remove it") from None


def _read(archive: Archive, members: list[str], layout: str, versions: dict[str, int]) -> ExportRequirements:
    reader, documents = ProgramReader(), JsonReader(MAX_DECODED_PROGRAM_BYTES)
    producer = None
    for member in members:
        try:
            if _unreadable(versions) is None:
                program = _decode(archive, member, documents)
                versions |= _versions(program, versions.get("schema"))
                if _unreadable(versions) is None:
                    producer = str(program.get("torch_version", "")) or None
                    reader.read(program, _method_name(member))
        except _WRONG_STRUCTURE as error:
            raise Damaged(f"`{member}` does not hold an exported program") from error
    unreadable = _unreadable(versions)
    return ExportRequirements(
        format="export",
        layout=layout,
        layout_versions=tuple(versions.items()),
        producer=producer,
        operators=sorted_uses({OperatorUse(call.operator, None) for call in reader.calls}),
        classes=tuple(sorted(reader.classes)),
        gaps=() if unreadable is None else (Gap(None, unreadable),),
        calls=tuple(reader.calls),
        higher_order=tuple(sorted(reader.higher_order)),
        functions=tuple(sorted(reader.functions)),
        dialects=tuple(sorted(reader.dialects)),
        fields=reader.fields(),
        python_types=tuple(sorted(reader.python_types)),
        module_path_nesting=reader.module_path_nesting(),
        devices=tuple(sorted(reader.devices)),
        dtypes=tuple(sorted(reader.dtypes)),
        inputs=tuple(reader.inputs),
        features=tuple(sorted(reader.features)),
        stack_traces=tuple(reader.calls.values()),
    )


def _method_name(member: str) -> str:
    """An archive can hold several programs, each under a name. `torch.export.save` writes one, called `model`."""
    name = member.removeprefix("models/").removesuffix(".json")
    return name if member.startswith("models/") and name != "model" else "forward"


def _versions(program: Any, stated: int | None) -> dict[str, int]:
    """The versions in the JSON. `stated` is the schema version that the flat layout also saves in a separate file."""
    version = program["schema_version"]
    major = version if type(version) is int else version["major"]
    opset = program.get("opset_version", {}).get("aten")
    if type(major) is not int or type(opset) not in (int, type(None)):
        raise TypeError
    if stated is not None and major != stated and major in READABLE_SCHEMAS:
        raise Damaged(f"it gives its schema version as both {stated} and {major}")
    return {"schema": major} if opset is None else {"schema": major, "operator": opset}


def _unreadable(versions: dict[str, int]) -> str | None:
    """The reason, if schemachk cannot read a file of these versions."""
    if versions.get("archive", 0) != 0:
        return f"schemachk reads export archives of version 0, and this is version {versions['archive']}"
    if versions.get("schema", READABLE_SCHEMAS[0]) not in READABLE_SCHEMAS:
        return f"schemachk reads export schemas 1 to {READABLE_SCHEMAS[-1]}, and this is version {versions['schema']}"
    return None


def _number(archive: Archive, member: str) -> int:
    match = re.fullmatch(rb"(\d{1,9})(\.\d+)*", archive.read(member).strip())
    if match is None:
        raise Damaged(f"`{member}` does not hold a version")
    return int(match[1])


def _decode(archive: Archive, member: str, documents: JsonReader) -> Any:
    data = archive.read(member, MAX_PROGRAM_BYTES)
    for pattern, replacement in _UNUSED if len(data) > _LARGE_PROGRAM_BYTES else ():
        data = re.sub(pattern, replacement, data, count=_MAX_CUTS)
    if not data.isascii() and len(data) > MAX_MEMBER_BYTES:  # torch writes only ASCII
        raise OverLimit(f"`{member}` is over the limit of {MAX_MEMBER_BYTES >> 20} MB for one member")
    try:
        text = data.decode()
        del data
        return documents.decode(text, f"`{member}`")
    except ValueError as error:
        raise Damaged(f"`{member}` is not valid JSON") from error
