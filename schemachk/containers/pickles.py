"""Decodes a pickle into inert values. Nothing that it names is imported or called."""

from typing import Any, NamedTuple

from schemachk.containers import Damaged, OverLimit, require_within
from schemachk.containers.pickle_opcodes import opcodes

MAX_OPCODES = 6_000_000
MAX_GLOBALS = 250_000


class Global(NamedTuple):
    name: str


class Opaque:
    """A placeholder for an object that loading would build.

    `maker` is `dict`, `list`, `storage`, or the global that makes it from `arguments`. `items` are those of a list, or
    the keys and values of a dictionary in turn. `state` is what an object is then given.
    """

    __slots__ = ("arguments", "items", "maker", "state")

    def __init__(self, maker: str, arguments: Any = ()) -> None:
        self.maker = maker
        self.arguments = arguments
        self.items: list[Any] = []
        self.state: Any = None


_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_CONTAINERS = {"EMPTY_LIST": "list", "EMPTY_DICT": "dict"}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_ITEMS_ADDED = {"APPEND": 1, "SETITEM": 2}


class PickleReader:
    """Reads the pickles of one file.

    `names` collects the dotted name of each global in them, and `objects` each storage and whatever a global makes.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.objects: list[Opaque] = []
        self._global_count = 0

    def decode(self, data: bytes, member: str) -> Any:
        """The pickle's value. Tuples and scalars are kept, and everything else is `Opaque`."""
        try:
            return self._value(data, member)
        except (LookupError, ValueError, OverflowError, AttributeError) as error:
            raise Damaged(f"`{member}` is not an intact pickle") from error

    def _value(self, data: bytes, member: str) -> Any:
        stack: list[Any] = []
        marks: list[int] = []
        memo: dict[Any, Any] = {}
        for number, (code, argument) in enumerate(opcodes(data, member)):
            if number >= MAX_OPCODES:
                raise OverLimit(f"`{member}` is over the limit of {MAX_OPCODES:,} pickle opcodes")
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
            elif code == "TUPLE":
                start = marks.pop()
                stack[start:] = [tuple(stack[start:])]
            elif code in ("APPENDS", "SETITEMS") or code in _ITEMS_ADDED:
                start = len(stack) - _ITEMS_ADDED[code] if code in _ITEMS_ADDED else marks.pop()
                stack[start - 1].items += stack[start:]
                del stack[start:]
            else:
                self._build(code, argument, stack)
        (value,) = stack
        return value

    def _build(self, code: str, argument: object, stack: list[Any]) -> None:
        if code in _CONTAINERS:
            stack.append(Opaque(_CONTAINERS[code]))
        elif code in ("REDUCE", "NEWOBJ"):
            stack[-2:] = [Opaque(stack[-2].name if type(stack[-2]) is Global else "", stack[-1])]
            self.objects.append(stack[-1])
        elif code == "BINPERSID":
            stack[-1] = Opaque("storage", stack[-1])
            self.objects.append(stack[-1])
        elif code == "BUILD":
            state = stack.pop()
            stack[-1].state = state
        elif code == "GLOBAL":
            stack.append(Global(str(argument)))
            self.names.add(stack[-1].name)
            self._global_count += 1
            require_within(self._global_count, MAX_GLOBALS, "globals in its pickles")
