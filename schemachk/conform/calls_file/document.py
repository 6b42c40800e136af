"""Reads and writes a calls file as a whole."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from schemachk.conform.calls_file.arguments import read_arguments
from schemachk.containers import Damaged, OverLimit
from schemachk.containers.documents import JsonReader
from schemachk.domain.kernels.saved_calls import SavedCall, SavedResult
from schemachk.errors import InputError
from schemachk.files import MAX_TEXT_BYTES, read_text, write_atomically
from schemachk.json_validation import find_mismatch
from schemachk.location import Location

# Raise this only when a key changes meaning, and go on reading the older versions. A new key must be optional.
FORMAT_VERSION = 1

# One call as JSON, as the probe writes it.
Entry = Mapping[str, Any]

_RESULT = {"type": str, "shape": ([int], None), "values": ([(int, float, str, None)], None)}
_CALL = {"operator": str, "arguments": dict, "results": ({str: _RESULT}, None), "device": (str, None)}
_RESULT_PATH = re.compile(r"\w+(\[\d{1,9}\])*", re.ASCII)
_WORDS = ("nan", "inf", "-inf")
# Most of the file is short numbers, for which the reader's estimate is high.
_MOST_DECODED_BYTES = 1 << 30


def read_calls(path: str) -> list[SavedCall]:
    text = read_text(path)
    document = _parse(text, path)
    if find_mismatch(document, {"kind": str, "format_version": int}) is not None or document["kind"] != "calls":
        raise InputError("is not a calls file; make one with `schemachk record` or `conform --save`", Location(path))
    if (version := document["format_version"]) != FORMAT_VERSION:
        message = f"has calls format {version}, and this schemachk reads {FORMAT_VERSION}; upgrade it"
        raise InputError(message, Location(path))
    if not isinstance(entries := document.get("calls"), list):
        raise InputError("is a damaged calls file: `calls` is missing or is not a list", Location(path))
    lines = [number for number, row in enumerate(text.split("\n"), 1) if row.lstrip().startswith('{"operator"')]
    calls = []
    for index, entry in enumerate(entries):
        # A file that was formatted again no longer has one call a line.
        location = Location(path, lines[index] if len(lines) == len(entries) else None)
        try:
            calls.append(read_entry(entry, location))
        except Damaged as error:
            raise InputError(f"is a damaged calls file: in call {index + 1}, {error.message}", location) from None
        except OverLimit as error:
            raise InputError(f"call {index + 1} {error.message}", location) from None
    return calls


def read_entry(entry: Any, location: Location | None = None) -> SavedCall:
    if not isinstance(entry, dict):
        raise Damaged("there is no JSON object")
    if (path := find_mismatch(entry, _CALL)) is not None:
        raise Damaged(f"`{path[1:]}` is missing or of the wrong type")
    if not all(map(_RESULT_PATH.fullmatch, entry.get("results") or ())):
        raise Damaged("a key of `results` is not a name such as `return[0]`")
    results = {path: _read_result(path, result) for path, result in (entry.get("results") or {}).items()}
    arguments = read_arguments(entry["arguments"])
    return SavedCall(entry["operator"], arguments, results, entry.get("device") or "cpu", location)


def write_calls(path: str, entries: Iterable[Entry], torch: str) -> None:
    """Sorted by operator, with one call a line, so that a text diff shows which calls changed."""
    ordered = sorted(entries, key=lambda entry: entry["operator"])
    rows = ",\n".join(json.dumps(entry, separators=(",", ":"), allow_nan=False) for entry in ordered)
    header = json.dumps({"kind": "calls", "format_version": FORMAT_VERSION, "torch": torch})
    data = f'{header[:-1]}, "calls": [\n{rows}\n]}}\n'.encode()
    if len(data) > MAX_TEXT_BYTES:
        message = f"would be over the limit of {MAX_TEXT_BYTES >> 20} MB; save fewer operators or calls in one file"
        raise InputError(message, Location(path))
    if path.endswith(".gz"):
        import gzip

        data = gzip.compress(data, mtime=0)
    write_atomically(path, data)


def require_writable(path: str) -> None:
    """A run can be long, so the usual mistakes are found before it."""
    if os.path.isdir(path):
        raise InputError("is a directory", Location(path))
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError("no such file or directory", Location(path))


def _parse(text: str, path: str) -> Any:
    try:
        return JsonReader(_MOST_DECODED_BYTES).decode(text, "its JSON")
    except OverLimit as error:
        raise InputError(error.message, Location(path)) from None
    except json.JSONDecodeError as error:
        if not text.lstrip().startswith("{"):
            return None
        raise InputError(f"is not valid JSON: {error.msg}", Location(path, error.lineno, error.colno)) from None
    except ValueError:
        raise InputError("is not JSON that can be read", Location(path)) from None


def _read_result(path: str, result: Entry) -> SavedResult:
    shape, values = result.get("shape"), result.get("values")
    for value in values or ():
        if (isinstance(value, str) and value not in _WORDS) or (isinstance(value, int) and value.bit_length() > 1000):
            raise Damaged(f"`results.{path}.values` holds something that is not a number")
    numbers = None if values is None else [None if value is None else float(value) for value in values]
    return SavedResult(result["type"], shape, numbers)
