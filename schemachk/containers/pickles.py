"""Decodes a pickle into inert values. Nothing that it names is imported or called."""

from collections.abc import Iterator
from pickletools import genops
from typing import Any, NamedTuple

from schemachk.containers import Damaged, OverLimit, require_within

MAX_OPCODES = 6_000_000
MAX_GLOBALS = 250_000


class Global(NamedTuple):
    name: str


class Opaque(NamedTuple):
    """A placeholder for an object that loading would build. `maker` is `dict`, `list`, or the global that makes it."""

    maker: str


_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_CONSTANTS |= {"EMPTY_LIST": Opaque("list"), "EMPTY_DICT": Opaque("dict")}  # type: ignore[dict-item]
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
# Opcodes that only pop this many values, as far as the inert values are concerned.
_DISCARDS = {"PROTO": 0, "FRAME": 0, "BUILD": 1, "APPEND": 1, "SETITEM": 2}


class PickleReader:
    """Reads the pickles of one file. `names` collects the dotted name of each global in them."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._global_count = 0

    def scan(self, data: bytes, member: str) -> None:
        """Only collects the names."""
        for _ in self._opcodes(data, member):
            pass

    def decode(self, data: bytes, member: str) -> Any:
        """The pickle's value, in which only tuples and scalars are kept."""
        return _value(self._opcodes(data, member), member)

    def _opcodes(self, data: bytes, member: str) -> Iterator[tuple[str, Any]]:
        try:
            for number, (opcode, argument, _) in enumerate(genops(data), start=1):
                if number > MAX_OPCODES:
                    raise OverLimit(f"`{member}` is over the limit of {MAX_OPCODES:,} pickle opcodes")
                if opcode.name == "GLOBAL":
                    argument = str(argument).replace(" ", ".")
                    self.names.add(argument)
                    self._global_count += 1
                    require_within(self._global_count, MAX_GLOBALS, "globals in its pickles")
                yield opcode.name, argument
        except (ValueError, OverflowError) as error:
            raise Damaged(f"`{member}` is not an intact pickle") from error


def _value(opcodes: Iterator[tuple[str, Any]], name: str) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}
    try:
        for code, argument in opcodes:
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
                stack.append(Global(argument))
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
    return value
