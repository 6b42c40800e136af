"""A `torch.export` archive, in any of its layouts. Only its JSON is read: weights and sample inputs are pickles."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from schemachk.artifacts.containers import Damaged, OverLimit
from schemachk.artifacts.containers.archive import Archive
from schemachk.artifacts.exported_graph import ProgramReader
from schemachk.inventory.exported import READABLE_SCHEMAS, ExportNeeds
from schemachk.inventory.needs import OperatorUse, sorted_uses
from schemachk.inventory.operators import Gap

FLAT_PROGRAM = "serialized_exported_program.json"

MAX_PROGRAM_BYTES = 256 << 20
# Decoded JSON takes some 200 bytes for each object, and 50 for each other value.
MAX_CONTAINERS = 4_000_000
MAX_VALUES = 10_000_000

# What decoded JSON of another shape raises in a reader that trusts it.
_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)


def read_flat_export(archive: Archive) -> ExportNeeds:
    """The layout of torch 2.1 to 2.7."""
    if not any(f"serialized_state_dict.{extension}" in archive for extension in ("pt", "json")):
        raise Damaged("it has no `serialized_state_dict.pt`")
    needs = _read(archive, [FLAT_PROGRAM], "export-flat", {"schema": _number(archive, "version")})
    return replace(needs, has_sample_inputs="serialized_example_inputs.pt" in archive)


def read_export(archive: Archive) -> ExportNeeds:
    """The layouts with a folder for each kind of content. torch 2.8 pickled its weights; later releases do not."""
    names = [match[1] for name in archive if (match := re.fullmatch(r"models/(.+)\.json", name))]
    if not names or archive.read("archive_format").strip() != b"pt2":
        raise Damaged("it is a torch archive with no exported program")
    is_pickled = all(f"data/weights/{name}.pt" in archive for name in names)
    versions = {"archive": _number(archive, "archive_version")}
    members = [f"models/{name}.json" for name in names]
    needs = _read(archive, members, "export-pickled" if is_pickled else "export-raw", versions)
    if needs.gaps:
        return needs
    for name in names:
        archive.require(f"data/sample_inputs/{name}.pt")
        if f"data/weights/{name}.pt" not in archive:
            weights = archive.read(f"data/weights/{name}_weights_config.json")
            for path in re.findall(rb'"path_name":\s*"(\w+)"', weights):
                archive.require(f"data/weights/{path.decode()}")
            if re.search(rb'"use_pickle":\s*true', weights):
                needs = replace(needs, python_types=(*needs.python_types, "the tensor subclass of its weights"))
    return needs


def _read(archive: Archive, members: list[str], layout: str, versions: dict[str, int]) -> ExportNeeds:
    reader = ProgramReader()
    producer = None
    for member in members:
        try:
            if _unreadable(versions) is None:
                program = _decode(archive, member)
                versions |= _versions(program, versions.get("schema"))
                if _unreadable(versions) is None:
                    producer = str(program.get("torch_version", "")) or None
                    reader.read(program)
        except _MISSHAPEN as error:
            raise Damaged(f"`{member}` does not hold an exported program") from error
    unreadable = _unreadable(versions)
    return ExportNeeds(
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
    )


def _versions(program: Any, stated: int | None) -> dict[str, int]:
    """The flat layout has `stated` its schema version beside the program. A loader checks both."""
    version = program["schema_version"]
    major = version if type(version) is int else version["major"]
    opset = program.get("opset_version", {}).get("aten")
    if type(major) is not int or type(opset) not in (int, type(None)):
        raise TypeError
    if stated is not None and major != stated and major in READABLE_SCHEMAS:
        raise Damaged(f"it gives its schema version as both {stated} and {major}")
    return {"schema": major} if opset is None else {"schema": major, "operator": opset}


def _unreadable(versions: dict[str, int]) -> str | None:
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


def _decode(archive: Archive, member: str) -> Any:
    data = archive.read(member, MAX_PROGRAM_BYTES)
    if data.count(b"{") + data.count(b"[") > MAX_CONTAINERS:
        raise OverLimit(f"`{member}` is over the limit of {MAX_CONTAINERS:,} JSON objects and lists")
    if data.count(b",") > MAX_VALUES:
        raise OverLimit(f"`{member}` is over the limit of {MAX_VALUES:,} JSON values")
    try:
        text = data.decode()
        del data
        return json.loads(text)
    except RecursionError:
        raise OverLimit(f"`{member}` is nested deeper than the limit of Python's JSON reader") from None
    except ValueError as error:
        raise Damaged(f"`{member}` is not valid JSON") from error
