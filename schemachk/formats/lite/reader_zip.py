"""Reads a lite interpreter model that is a zip: bytecode 4 to 8, in `bytecode.pkl`.

Its `code/` is not read. The lite loader ignores it, and it holds operators that the bytecode never uses.
"""

from __future__ import annotations

from typing import Any

from schemachk.containers import Damaged, OverLimit, pickles, require_within
from schemachk.containers.archive import Archive
from schemachk.domain.features import LITE_DEBUG_STRING_TABLE
from schemachk.formats.constants import Constant, notable
from schemachk.formats.jit import STRING_TABLE, attribute_at, constant_type, read_operator_version
from schemachk.formats.lite.constant_flow import Attributes
from schemachk.formats.lite.reader import (
    MAX_FUNCTIONS,
    MAX_INSTRUCTIONS,
    MAX_TABLE_ENTRIES,
    lite_requirements,
    operator_use,
)
from schemachk.formats.lite.requirements import READABLE_BYTECODE, LiteConstant, LiteFunction, LiteRequirements
from schemachk.formats.saved_values import saved_values

_MALFORMED = "`bytecode.pkl` does not hold a program"


def read_lite_zip(archive: Archive) -> LiteRequirements:
    data = archive.read("bytecode.pkl")
    pickle_reader = pickles.PickleReader()
    program = pickle_reader.decode(data, "bytecode.pkl")
    if type(program) is not tuple or not program or type(program[0]) is not int or not 0 <= program[0] < 1 << 32:
        raise Damaged(_MALFORMED)
    version, *entries = program
    require_within(len(entries), MAX_FUNCTIONS, "functions")
    reader = _ProgramReader(len(data))
    try:
        functions = [reader.function(entry) for entry in entries]
    except Damaged:
        if version in READABLE_BYTECODE:
            raise
        functions = []  # another version may have another layout
    root = pickle_reader.decode(archive.read("data.pkl"), "data.pkl")
    values = saved_values(pickle_reader.objects)
    if _has_debug_string_table(archive):
        values = values._replace(features=(*values.features, LITE_DEBUG_STRING_TABLE))
    return lite_requirements(
        "lite-zip",
        version,
        read_operator_version(archive),
        functions,
        pickle_reader.names,
        any(name.startswith("code/") for name in archive),
        values,
        _attributes(root),
    )


def _has_debug_string_table(archive: Archive) -> bool:
    """torch writes all debug records of a file in one form, so the first one is enough."""
    first = next((name for name in archive if name.endswith(".debug_pkl")), None)
    return first is not None and STRING_TABLE.encode() in archive.head(first, 64)


def _attributes(module: object) -> Attributes:
    def slot(index: int) -> Attributes | Constant | None:
        value = attribute_at(module, index)
        return _attributes(value) if isinstance(value, pickles.Opaque) and value.state else notable(value)

    return Attributes(slot)


class _ProgramReader:
    """Turns the nested tuples of `bytecode.pkl` into functions. `size` is the length of that file."""

    def __init__(self, size: int) -> None:
        # A pickle can refer to one tuple many times, so a small file could take hours. torch never does that.
        self._items_left = size
        self._row_count = self._operator_count = 0

    def function(self, entry: object) -> LiteFunction:
        parts = self._tuple(entry)
        if len(parts) < 2 or type(parts[0]) is not str:
            raise Damaged(_MALFORMED)
        code = self._fields(parts[1])
        signature = self._fields(parts[2]) if len(parts) > 2 else {}
        arguments, results = (
            [self._fields(parameter) for parameter in self._tuple(signature.get(kind, ()))]
            for kind in ("arguments", "returns")
        )
        operators = self._rows(code.get("operators"), (str, str, int), (str, str))
        self._operator_count += len(operators)
        require_within(self._operator_count, MAX_TABLE_ENTRIES, "entries in its operator tables")
        return LiteFunction(
            parts[0],
            self._rows(code.get("instructions"), (str, int, int)),
            tuple(operator_use(*row) for row in operators),
            tuple(map(_constant, self._tuple(code.get("constants")))),
            _texts(self._tuple(code.get("types"))),
            _texts(tuple(parameter.get("type") for parameter in (*arguments, *results))),
            _texts(tuple(argument.get("name", "") for argument in arguments)),
        )

    def _tuple(self, value: object) -> tuple[Any, ...]:
        if type(value) is not tuple:
            raise Damaged(_MALFORMED)
        self._items_left -= len(value)
        if self._items_left < 0:
            raise OverLimit("`bytecode.pkl` is over the limit of one value for each of its bytes")
        return value

    def _rows(self, value: object, *layouts: tuple[type, ...]) -> tuple[Any, ...]:
        rows = self._tuple(value)
        self._row_count += len(rows)
        require_within(self._row_count, MAX_INSTRUCTIONS, "instructions and operators")
        if not all(type(row) is tuple and len(row) <= 3 and tuple(map(type, row)) in layouts for row in rows):
            raise Damaged(_MALFORMED)
        return rows

    def _fields(self, value: object) -> dict[str, object]:
        """A table of named values is a tuple of pairs."""
        pairs = self._tuple(value)
        if not all(type(pair) is tuple and len(pair) == 2 and type(pair[0]) is str for pair in pairs):
            raise Damaged(_MALFORMED)
        return dict(pairs)


def _texts(values: tuple[Any, ...]) -> tuple[str, ...]:
    if not all(type(value) is str for value in values):
        raise Damaged(_MALFORMED)
    return values


def _constant(value: object) -> LiteConstant:
    return LiteConstant(constant_type(value), str(value) if isinstance(value, str | bool) else "", notable(value))
