"""The snapshot format: a `Runtime` as JSON. docs/runtimes.md describes each key.

The definition of the format is the annotations of `Runtime` and `OperatorSet`, plus the exceptions in `codec()`.
Writing, reading, validation and the published JSON Schema all come from it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from schemachk.domain.exported_symbols import Exports
from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet, group_by_name, printed_operator
from schemachk.domain.runtime import Runtime, Upgrader
from schemachk.errors import InputError
from schemachk.files import decode
from schemachk.json_validation import find_mismatch
from schemachk.location import Location
from schemachk.runtimes.codecs import Codec, list_of, mapping_of, optional, record
from schemachk.schema.model import base_name_of

# Raise this only when a field changes meaning, and migrate the older version in `loads`. A new field needs a default.
FORMAT_VERSION = 1

Document = dict[str, Any]
Payload = str | bytes | bytearray | memoryview | Mapping[str, Any]

# The keys of the first release, in its order. Other keys follow, and only where they differ from their default.
# So upgrading schemachk does not change the text of a snapshot that is kept in version control.
_ALWAYS_WRITTEN = (
    *("build", "loaders", "upgraders", "classes", "methods", "lite_types", "script_types", "export", "executorch"),
    *("unresolved", "schemas", "kernels", "exports"),
)


@cache
def codec() -> Codec:
    """The JSON form of a runtime. The fields of its `operators` are at the top level, beside its own."""
    schema_text = Codec(str, lambda operator: operator.text, printed_operator)
    kernel_list = Codec(str, lambda keys: " ".join(sorted(keys)), lambda text, _: dispatch_keys(text))
    upgraders = list_of(record(Upgrader, codecs={"old": schema_text}, keys={"old": "old_schema"}))
    sorted_upgraders = upgraders._replace(decode=lambda entries, file: tuple(sorted(upgraders.decode(entries, file))))
    exports = Codec(str, _encode_exports, _decode_exports)
    operators = record(
        OperatorSet,
        codecs={
            "definitions": Codec([str], _encode_definitions, _decode_definitions),
            "kernels": mapping_of(kernel_list),
            "blind_spots": _blind_spots_codec(),
        },
        keys={"definitions": "schemas", "gaps": "unresolved"},
    )
    others = record(
        Runtime, codecs={"upgraders": sorted_upgraders, "exports": optional(exports)}, without=["operators"]
    )
    return Codec(
        {**operators.shape, **others.shape},
        lambda runtime: {**operators.encode(runtime.operators), **others.encode(runtime)},
        lambda document, file: Runtime(operators.decode(document, file), **others.decode(document, file)),
    )


def _encode_definitions(definitions: Mapping[str, tuple[Operator, ...]]) -> list[str]:
    """Sorted by name. The overloads of one name keep their order, because TorchScript takes the first that fits."""
    return [operator.text for name in sorted(definitions, key=base_name_of) for operator in definitions[name]]


def _decode_definitions(schemas: list[str], file: Location | None) -> dict[str, tuple[Operator, ...]]:
    return group_by_name(printed_operator(text, file) for text in schemas)


def _encode_exports(exports: Exports) -> str:
    from schemachk.runtimes.exports import pack

    return pack(exports)


def _decode_exports(text: str, file: Location | None) -> Exports | None:
    from schemachk.runtimes.exports import PackedExports

    return PackedExports(text, file) if text else None


def _blind_spots_codec() -> Codec:
    """A list of pairs, since a gap cannot be the key of a JSON object."""
    # A blind spot can hold a whole source file, which is only searched for names. Its words are enough for that.
    words = Codec(str, lambda text: " ".join(sorted(set(re.findall(r"\w+", text)))), lambda text, _: text)
    gap, spot = record(Gap), record(BlindSpot, codecs={"text": optional(words)})
    return Codec(
        [{"unresolved": gap.shape, "may_hide": spot.shape}],
        lambda spots: [{"unresolved": gap.encode(key), "may_hide": spot.encode(spots[key])} for key in spots],
        lambda pairs, file: {gap.decode(p["unresolved"], file): spot.decode(p["may_hide"], file) for p in pairs},
    )


@lru_cache(maxsize=4096)
def dispatch_keys(text: str) -> frozenset[str]:
    return frozenset(text.split())


def to_document(runtime: Runtime) -> Document:
    values = codec().encode(runtime)
    defaults = codec().encode(Runtime(OperatorSet({})))
    document = {key: values[key] for key in _ALWAYS_WRITTEN}
    return document | {key: value for key, value in values.items() if value != defaults[key]}


def from_document(document: Mapping[str, Any], file: Location | None = None) -> Runtime:
    """Trusts the shape of `document`, which comes from the probe, the bundled tables or `loads`."""
    runtime: Runtime = codec().decode(document, file)
    return runtime


def dumps(runtime: Runtime) -> str:
    """Sorted, with one fact on each line, so that a text diff of two snapshots is easy to read."""
    return json.dumps({"kind": "snapshot", "format_version": FORMAT_VERSION, **to_document(runtime)}, indent=1) + "\n"


def loads(payload: Payload, name: str) -> Runtime:
    """Read a snapshot from JSON text, or from the mapping that it decodes to. Errors call it `name`."""
    file = Location(name)
    document = _parse_json(_as_text(payload, file), file)
    if find_mismatch(document, {"kind": str, "format_version": int}) is not None or document["kind"] != "snapshot":
        raise InputError("is not a snapshot; make one with `schemachk snapshot`", file)
    if document["format_version"] != FORMAT_VERSION:
        found = document["format_version"]
        raise InputError(f"has snapshot format {found}, and this schemachk reads {FORMAT_VERSION}; upgrade it", file)
    if (path := find_mismatch(document, codec().shape)) is not None:
        raise InputError(f"is a damaged snapshot: `{path[1:]}` is missing or of the wrong type", file)
    for schema in document["schemas"]:
        if ") -> " not in schema or " " in schema.partition("(")[0]:
            raise InputError(f"is a damaged snapshot: {schema[:80]!r} is not a schema as torch prints it", file)
    return from_document(document, file)


def _as_text(payload: object, file: Location) -> str:
    if isinstance(payload, str):
        return payload.removeprefix("\ufeff")
    if isinstance(payload, bytes | bytearray | memoryview):
        return decode(bytes(payload), file.file)
    if not isinstance(payload, Mapping):
        raise InputError(f"must be JSON text, bytes or a decoded mapping, not {type(payload).__name__}", file)
    # Encoding it again applies the same limits, and shares nothing with a mapping that the caller may change.
    try:
        return json.dumps(payload, default=dict)
    except (TypeError, ValueError, RecursionError):
        raise InputError("is a mapping that holds something other than JSON values", file) from None


def _parse_json(text: str, file: Location) -> Any:
    from schemachk.containers import OverLimit
    from schemachk.containers.documents import JsonReader

    try:
        return JsonReader().decode(text, "its JSON")
    except OverLimit as error:
        raise InputError(error.message, file) from None
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}", Location(file.file, error.lineno, error.colno)) from None
    except ValueError:
        raise InputError("is not JSON that can be read", file) from None
