"""Reads the debug records of a TorchScript archive, which map each part of its saved code to the original Python."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from schemachk.containers import Damaged
from schemachk.containers.pickles import PickleReader
from schemachk.domain.requirements import MAX_NAME_LENGTH
from schemachk.formats.jit import STRING_TABLE
from schemachk.location import Location

_MAX_SOURCE_CHARACTERS = 4 << 20
# A traced call has no source text. Its record holds the Python stack, innermost frame first.
_TRACED_FRAME = re.compile(r"^(.{1,1000})\((\d{1,9})\): [\w<>]+$", re.MULTILINE)
_TORCH_FILE = re.compile(r"(^|[/\\])torch[/\\](nn|ao|jit|fx|export|utils|autograd|functional\.py|_)|^<")


def is_users(location: Location) -> bool:
    return not _TORCH_FILE.search(location.file)


def users_frame(frames: Iterable[Location]) -> Location | None:
    """The innermost frame that is not in torch itself, or else the innermost of all. `frames` are innermost first."""
    usable = [
        frame for frame in frames if frame.line and 0 < len(frame.file) <= MAX_NAME_LENGTH and frame.file.isprintable()
    ]
    return next(filter(is_users, usable), usable[0] if usable else None)


class DebugRecords:
    """The records of one file of saved code. Each is a byte offset, and the source range of the code there."""

    def __init__(self, data: bytes, member: str) -> None:
        self._member = member
        self._strings: Any = None
        self._records = PickleReader().decode(data, member)
        if isinstance(self._records, tuple) and len(self._records) == 3 and self._records[0] == STRING_TABLE:
            _, self._strings, self._records = self._records

    def location(self, offset: int) -> Location | None:
        try:
            index = bisect_right(self._records, offset, key=lambda record: record[0]) - 1
            source, start, _ = self._records[max(index, 0)][1]
            text, file, first_line = self._source(*source)
            if frames := _TRACED_FRAME.findall(text) if _TRACED_FRAME.match(text) else None:
                return users_frame(Location(name, int(line)) for name, line in frames)
            line = int(first_line) + text.encode()[:start].count(b"\n")
            return users_frame([Location(file, line)]) if isinstance(file, str) and 0 < line < 1 << 31 else None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise Damaged(f"`{self._member}` does not hold debug records") from error

    def _source(self, text: Any, file: Any, first_line: Any) -> tuple[Any, Any, Any]:
        if self._strings is None:
            return text, file, first_line
        lines = [self._strings[index] for index in text.arguments[0].items]
        if sum(map(len, lines)) > _MAX_SOURCE_CHARACTERS:
            raise ValueError("no function is this long")
        return "".join(lines), self._strings[file], first_line
