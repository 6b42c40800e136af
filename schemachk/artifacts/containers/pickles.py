"""Decodes a pickle into inert values. Nothing that it names is imported or called."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pickletools import genops
from typing import Any, NamedTuple

from schemachk.artifacts.containers import Damaged, OverLimit

MAX_OPCODES = 3_000_000


class Global(NamedTuple):
    name: str


class Opaque(NamedTuple):
    """Something that loading would have built: `dict`, `list`, or what the global of that name returns."""

    maker: str


_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_CONSTANTS |= {"EMPTY_LIST": Opaque("list"), "EMPTY_DICT": Opaque("dict")}  # type: ignore[dict-item]
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_DISCARDS = {"PROTO": 0, "FRAME": 0, "BUILD": 1, "APPEND": 1, "SETITEM": 2}


def _opcodes(data: bytes, name: str) -> Iterator[tuple[Any, Any, Any]]:
    opcodes = genops(data)
    try:
        yield from islice(opcodes, MAX_OPCODES)
        if next(opcodes, None):
            raise OverLimit(f"`{name}` is over the limit of {MAX_OPCODES:,} pickle opcodes")
    except (ValueError, OverflowError) as error:
        raise Damaged(f"`{name}` is not an intact pickle") from error


def global_names(data: bytes, name: str) -> set[str]:
    """The dotted name of each global in the pickle. `name` is for errors."""
    return {argument.replace(" ", ".") for opcode, argument, _ in _opcodes(data, name) if opcode.name == "GLOBAL"}


def decode(data: bytes, name: str) -> tuple[Any, set[str]]:
    """The pickle's value, in which only tuples and scalars are kept, and the names of its globals."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    names = set()
    try:
        for opcode, argument, _ in _opcodes(data, name):
            code = opcode.name
            if code in _LITERALS:
                stack.append(argument)
            elif code in ("BINGET", "LONG_BINGET"):
                stack.append(memo[argument])
            elif code in _TUPLES:
                stack[-_TUPLES[code] :] = [tuple(stack[-_TUPLES[code] :])]
            elif code in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif code in _CONSTANTS:
                stack.append(_CONSTANTS[code])
            elif code == "MARK":
                marks.append(len(stack))
            elif code in ("TUPLE", "APPENDS", "SETITEMS"):
                start = marks.pop()
                stack[start:] = [tuple(stack[start:])] if code == "TUPLE" else []
            elif code == "GLOBAL":
                stack.append(Global(argument.replace(" ", ".")))
                names.add(stack[-1].name)
            elif code in ("REDUCE", "NEWOBJ"):
                stack[-2:] = [Opaque(stack[-2].name if type(stack[-2]) is Global else "")]
            elif code == "BINPERSID":
                stack[-1] = Opaque("")
            elif code in _DISCARDS:
                del stack[len(stack) - _DISCARDS[code] :]
            elif code != "STOP":
                raise Damaged(f"`{name}` has the pickle opcode {code}, which torch does not write")
        (value,) = stack
    except (LookupError, ValueError) as error:
        raise Damaged(f"`{name}` is not an intact pickle") from error
    return value, names
