"""Reads `native_functions.yaml`, and ExecuTorch's `functions.yaml` and `custom_ops.yaml`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from schemachk.domain.operators import Operator
from schemachk.errors import InputError, SchemaError
from schemachk.location import Location
from schemachk.sources.scan_result import EXPLICIT, IMPLICIT, ScanResult, file_fingerprint, qualified
from schemachk.sources.trees import TEMPLATES

_NATIVE, _EXECUTORCH = "native_functions.yaml", ("functions.yaml", "custom_ops.yaml")
_ENTRY_KEY = re.compile(rb"""(?:func|op)["']? *:""")
_SIGNS_OF_OPERATORS = re.compile(r"func *:.*\(|Tensor|kernel_name|arg_meta|\b(?:CPU|CUDA)\b")
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\$\{\w+\}|@\w+@")

Entry = dict[str, Any]


def read_operator_yaml(files: Mapping[str, bytes]) -> ScanResult:
    """Skips YAML files that have no operator entries."""
    found = ScanResult()
    for path, data in files.items():
        has_known_name = _generated_name(path) in (_NATIVE, *_EXECUTORCH)
        has_clues = b") ->" in data or b")->" in data or b"kernels" in data or b"dispatch" in data
        if has_known_name or (has_clues and _ENTRY_KEY.search(data)):
            _read_file(path, data.decode("utf-8-sig", errors="replace"), has_known_name, found)
    return found


def _read_file(path: str, text: str, has_known_name: bool, found: ScanResult) -> None:
    from schemachk.sources.yaml_data import load_yaml

    try:
        document = load_yaml(text, path)
    except InputError as error:
        if has_known_name or re.search(r"^ *- +(func|op) *:", text, re.MULTILINE):
            may_matter = has_known_name or _SIGNS_OF_OPERATORS.search(text)
            fingerprint = file_fingerprint(text.encode()) if may_matter else None
            found.unreadable(error.location or Location(path), error.message, text, fingerprint)
        return
    entries = [entry for entry in document if isinstance(entry, dict)] if isinstance(document, list) else []
    if not has_known_name and not any(map(_is_operator, entries)):
        return
    name = _generated_name(path)
    is_executorch = name in _EXECUTORCH or (name != _NATIVE and any({"op", "kernels"} & set(e) for e in entries))
    for entry in entries:
        key = next((key for key in entry if key in ("func", "op")), None)
        if key is None:
            continue
        location, written = Location(path, getattr(key, "line", None)), entry[key]
        if not isinstance(written, str):
            found.unresolved(location, f"`{key}` is not a string", unread_code=repr(written))
            continue
        if key == "op":
            found.bindings[qualified("aten", written)] = location
        else:
            found.define(None, written if "::" in written.partition("(")[0] else f"aten::{written}", location, "YAML")
        if is_executorch:
            found.executorch.add(qualified("aten", written))
        else:
            for dispatch_key in _dispatch_keys(entry):
                found.kernel("aten", written, dispatch_key, location)
            _add_generated(entry, written, location, found)


def _generated_name(path: str) -> str:
    """The file's name, without the suffix of a template."""
    name = posixpath.basename(path)
    return posixpath.splitext(name)[0] if name.endswith(TEMPLATES) else name


def _is_operator(entry: Entry) -> bool:
    if isinstance(entry.get("func"), str):
        return re.match(r"[\w:.]+\(.*\)\s*->", _PLACEHOLDER.sub("x", entry["func"]), re.DOTALL) is not None
    return isinstance(entry.get("op"), str) and ("kernels" in entry or "dispatch" in entry)


def _dispatch_keys(entry: Entry) -> Iterator[str | None]:
    dispatch = entry.get("dispatch")
    if "structured_delegate" in entry or "ufunc_inner_loop" in entry:
        yield None  # the code generator adds kernels of its own
    elif isinstance(dispatch, dict):
        yield from (key.strip() for keys in dispatch for key in keys.split(","))
    else:
        yield IMPLICIT


def _add_generated(entry: Entry, written: str, location: Location, found: ScanResult) -> None:
    from schemachk.sources.autogen import generated_variants

    names = entry.get("autogen")
    # The generator skips an operator that decomposes, unless it has the `core` tag.
    if not isinstance(names, str) or (IMPLICIT in _dispatch_keys(entry) and "core" not in entry.get("tags", ())):
        return
    try:
        base = Operator("", written).schema
        namespace, variants = base.namespace or "aten", generated_variants(base)
    except SchemaError:
        namespace, variants = "aten", []
    by_name = {qualified(namespace, variant.name): variant for variant in variants}
    for name in (qualified(namespace, name) for name in names.split(",") if name.strip()):
        if name in by_name:
            found.define(namespace, str(by_name[name]), location, "YAML")
            found.kernel(None, name, EXPLICIT, location)
        else:
            found.unresolved(
                location, f"the `autogen` variant `{name}` does not follow from this schema", written, name
            )
