"""Finds the line of the user's own code that makes a call in a TorchScript or lite model.

The file is opened again for this, so a model with no findings pays nothing. A line is given only where it is certain.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from schemachk.containers.archive import Archive
from schemachk.domain.requirements import Requirements
from schemachk.errors import InputError
from schemachk.formats.debug_records import DebugRecords, is_users
from schemachk.location import Location
from schemachk.results.check import ModelFinding
from schemachk.rules.models.devices import no_kernel
from schemachk.rules.models.missing import missing_operator
from schemachk.schema.model import base_name_of

# Past these limits, findings have no line.
_MAX_FILES = 3000
_MAX_BYTES = 16 << 20
_MAX_LOCATED = 50
_MAX_CALLS = 200
_MAX_COMPARED_CALLS = 4
_MAX_CALLERS = 6
_MAX_CALL_BYTES = 10_000

_DEFINITION = re.compile(rb"^(?:class (\w+)| *def (\w+))", re.MULTILINE)

Position = tuple[str, int]  # a member of the archive, and an offset in it


def with_source_lines(model: Requirements, findings: Sequence[ModelFinding], path: str) -> list[ModelFinding]:
    located = list(findings)
    about_calls = (index for index, finding in enumerate(findings) if finding.operator and not finding.location)
    for index in islice(about_calls, _MAX_LOCATED):
        finding = findings[index]
        name = base_name_of(finding.operator or "")
        overloads = {use.name for use in model.operators if base_name_of(use.name) == name}
        if overloads:
            any_call = (missing_operator.made(finding) or no_kernel.made(finding)) and len(overloads) == 1
            search = partial(_search, model, path, name, finding.detail, any_call)
            (location,) = model.remembered(("line", path, name, finding.detail, any_call), search)
            located[index] = replace(finding, location=location)
    return located


def _search(model: Requirements, path: str, name: str, constant: str | None, any_call: bool) -> tuple[Location | None]:
    """`constant` is a dtype's number or a device that the call passes. With `any_call`, every call has the problem."""
    with suppress(OSError, InputError), open(path, "rb") as file:
        archive = Archive(file)
        code = _SavedCode(archive, model.remembered(("code", path), partial(_read_code, archive)))
        calls = list(islice(code.calls_of(name), _MAX_CALLS))
        if constant and (passing := [call for call in calls if code.passes(call, constant)]):
            calls, any_call = passing, True
        if calls and (any_call or len(calls) <= _MAX_COMPARED_CALLS):
            location = code.location(calls[0])
            if any_call or all(code.location(call) == location for call in calls[1:]):
                return (location,)
    return (None,)


def _read_code(archive: Archive) -> dict[str, bytes]:
    members = [name for name in archive if name.startswith("code/") and name.endswith(".py")]
    if len(members) > _MAX_FILES or sum(map(archive.size, members)) > _MAX_BYTES:
        return {}
    return {name: archive.read(name) for name in members}


class _SavedCode:
    def __init__(self, archive: Archive, texts: dict[str, bytes]) -> None:
        self._archive = archive
        self._texts = texts
        self._records: dict[str, DebugRecords] = {}

    def calls_of(self, operator: str) -> Iterator[Position]:
        namespace, _, name = operator.partition("::")
        spelled = f"torch.{name}(" if namespace == "aten" else f"ops.{namespace}.{name}("
        for member, text in self._texts.items():
            yield from (
                (member, match.start()) for match in re.finditer(re.escape(spelled.encode(errors="replace")), text)
            )

    def passes(self, call: Position, constant: str) -> bool:
        """Whether the call itself has this argument, and not only a call within it."""
        member, start = call
        text = self._texts[member][start : start + _MAX_CALL_BYTES]
        text = re.sub(rb'torch\.device\(("[\w:]*")\)', rb"\1", text)
        own, depth = b"", 0
        for part in re.split(rb"([()])", text):
            if part == b"(":
                depth += 1
            elif part == b")":
                depth -= 1
                if not depth:
                    break
            elif depth == 1:
                own += part
        return re.search(rb'(?:, |=|")%s\b' % re.escape(constant.encode()), own) is not None

    def location(self, call: Position) -> Location | None:
        """A call inside a function of torch's own, such as `F.rms_norm`, is followed out to the user's code."""
        first = self._recorded(call)
        location = first
        for _ in range(_MAX_CALLERS):
            if location is None or is_users(location) or not (caller := next(self._callers(call), None)):
                break
            call, location = caller, self._recorded(caller)
        return location if location and is_users(location) else first

    def _recorded(self, position: Position) -> Location | None:
        member = f"{position[0]}.debug_pkl"
        if member not in self._records:
            self._records[member] = DebugRecords(self._archive.read(member, _MAX_BYTES), member)
        return self._records[member].location(position[1])

    def _callers(self, position: Position) -> Iterator[Position]:
        """The calls of the function that contains `position`."""
        member, offset = position
        owner = function = b""
        for match in _DEFINITION.finditer(self._texts[member], 0, offset):
            if match[1]:
                owner = match[1]
            else:
                owner, function = owner if match[0].startswith(b" ") else b"", match[2]
        module = member.removeprefix("code/").removesuffix(".py").replace("/", ".").encode(errors="replace")
        name = re.escape(b"%s.%s" % (module, owner or function))
        # A submodule is declared as an attribute, and a function is given a short name before it is called.
        naming = re.compile(rb'(?<!\w)(\w{1,1000})(?:"\] =| :| =) %s$' % name, re.MULTILINE)
        for holder, text in self._texts.items():
            if module in text and (named := naming.search(text)):
                use = rb"\(_?%s\d*\)\.%s\(" % (named[1], function) if owner else rb"\b%s\(" % named[1]
                if found := re.compile(use).search(text, named.end()):
                    yield holder, found.end() - 1
