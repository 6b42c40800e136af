"""The snapshot format: a runtime as JSON. docs/runtimes.md describes each field."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

from schemachk.containers import OverLimit
from schemachk.containers.documents import JsonReader
from schemachk.domain.operators import Gap, OperatorSet, group_by_name, printed_operator
from schemachk.domain.runtime import Build, ExportLoader, KernelRegistry, Runtime, Upgrader, Versions
from schemachk.errors import InputError
from schemachk.json_validation import misfit
from schemachk.location import Location
from schemachk.runtimes.exports import PackedExports, pack

# Raise this only when a field changes meaning, and migrate the older version in `loads`. A new field must be optional.
FORMAT_VERSION = 1

_BUILD = {
    "package": str,
    "version": str,
    "platform": str,
    "accelerator": (str, None),
    "cxx11_abi": (bool, None),
    "imports": [str],
    "libraries": [str],
}
_EXPORT = {
    **{name: [str] for name in ExportLoader._fields},
    "ignores_unknown_fields": bool,
    "module_path_nesting": (int, None),
}
_EXECUTORCH = {
    "primitives": [str],
    "backends": ({str: bool}, None),
    "torch": (str, None),
    "checks_argument_counts": (bool, None),
    "kernel_keys": ({str: [str]}, None),
    "xnnpack_nodes": (int, None),
    "selected_keys": ({str: [str]}, None),
}
_LOCATION = {"file": str, "line": (int, None), "column": (int, None)}
SHAPE = {
    "build": (_BUILD, None),
    "schemas": [str],
    "kernels": ({str: str}, None),
    "classes": ([str], None),
    "methods": ([str], None),
    "lite_types": ({str: bool}, None),
    "script_types": ({str: bool}, None),
    "export": (_EXPORT, None),
    "executorch": (_EXECUTORCH, None),
    "exports": (str, None),
    "upgraders": ([{"old_schema": str, "below_version": int, "serves_lite": bool}], None),
    "loaders": ({str: ({str: {"lowest": (int, None), "highest": (int, None)}}, None)}, None),
    "unresolved": ([{"location": (_LOCATION, None), "reason": str}], None),
}


def dumps(runtime: Runtime) -> str:
    """Sorted, one fact a line, so that two snapshots compare well as text."""
    return json.dumps({"kind": "snapshot", "format_version": FORMAT_VERSION, **to_document(runtime)}, indent=1) + "\n"


def loads(text: str | bytes, origin: str) -> Runtime:
    """`origin` names the text in errors."""
    place = Location(origin)
    try:
        document = JsonReader().decode(text if isinstance(text, str) else text.decode("utf-8-sig"), "its JSON")
    except OverLimit as error:
        raise InputError(error.message, place) from None
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}", Location(origin, error.lineno, error.colno)) from None
    except ValueError:
        raise InputError("is not JSON that can be read", place) from None
    if misfit(document, {"kind": str, "format_version": int}) is not None or document["kind"] != "snapshot":
        raise InputError("is not a snapshot; make one with `schemachk snapshot`", place)
    if document["format_version"] != FORMAT_VERSION:
        found = document["format_version"]
        raise InputError(f"has snapshot format {found}, and this schemachk reads {FORMAT_VERSION}; upgrade it", place)
    if (path := misfit(document, SHAPE)) is not None:
        raise InputError(f"is a damaged snapshot: `{path[1:]}` is missing or of the wrong type", place)
    for schema in document["schemas"]:
        if ") -> " not in schema or " " in schema.partition("(")[0]:
            raise InputError(f"is a damaged snapshot: {schema[:80]!r} is not a schema as torch prints it", place)
    return from_document(document, place)


def to_document(runtime: Runtime) -> dict[str, Any]:
    operators = runtime.operators
    return {
        "build": runtime.build and runtime.build._asdict(),
        "loaders": {
            format: versions and {kind: span._asdict() for kind, span in sorted(versions.items())}
            for format, versions in sorted(runtime.loaders.items())
        },
        "upgraders": [
            {"old_schema": old.text, "below_version": below_version, "serves_lite": serves_lite}
            for old, below_version, serves_lite in sorted(runtime.upgraders)
        ],
        "classes": None if operators.classes is None else sorted(operators.classes),
        "methods": None if runtime.methods is None else sorted(runtime.methods),
        "lite_types": dict(sorted(runtime.lite_types.items())),
        "script_types": dict(sorted(runtime.script_types.items())),
        "export": runtime.export and runtime.export._asdict(),
        "executorch": runtime.executorch and runtime.executorch._asdict(),
        "unresolved": [
            {"location": gap.location and gap.location._asdict(), "reason": gap.reason} for gap in operators.gaps
        ],
        "schemas": sorted(operator.text for operator in operators),
        "kernels": {name: " ".join(sorted(keys)) for name, keys in sorted(operators.kernels.items())},
        "exports": runtime.exports and pack(runtime.exports),
    }


def from_document(document: dict[str, Any], place: Location | None = None) -> Runtime:
    """Trusts the shape of `document`, which comes from the probe, the bundled tables or `loads`."""
    operators = OperatorSet(
        group_by_name(printed_operator(text, place) for text in document["schemas"]),
        {name: dispatch_keys(keys) for name, keys in (document.get("kernels") or {}).items()},
        _names(document.get("classes")),
        tuple(Gap(_record(Location, gap.get("location")), gap["reason"]) for gap in document.get("unresolved") or ()),
    )
    loaders = {
        format: versions and {kind: _record(Versions, span) for kind, span in versions.items()}
        for format, versions in (document.get("loaders") or {}).items()
    }
    upgraders = tuple(
        Upgrader(printed_operator(entry["old_schema"], place), entry["below_version"], entry["serves_lite"])
        for entry in document.get("upgraders") or ()
    )
    return Runtime(
        operators,
        loaders,
        build=_record(Build, document.get("build")),
        upgraders=upgraders,
        methods=_names(document.get("methods")),
        lite_types=document.get("lite_types") or {},
        script_types=document.get("script_types") or {},
        export=_record(ExportLoader, document.get("export")),
        executorch=_record(KernelRegistry, document.get("executorch")),
        exports=PackedExports(document["exports"], place) if document.get("exports") else None,
    )


def _names(listed: list[str] | None) -> frozenset[str] | None:
    return None if listed is None else frozenset(listed)


def _record(kind: Any, fields: dict[str, Any] | None) -> Any:
    """The named tuple of that `kind`. Keys that a later release added are passed over."""
    if fields is None:
        return None
    return kind(*(tuple(value) if isinstance(value, list) else value for value in map(fields.get, kind._fields)))


@lru_cache(maxsize=1024)
def dispatch_keys(text: str) -> frozenset[str]:
    return frozenset(text.split())
