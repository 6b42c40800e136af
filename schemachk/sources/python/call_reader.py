"""Parses a Python file for its calls, unless the cache has them."""

from __future__ import annotations

from dataclasses import dataclass, field
from hashlib import sha256

from schemachk.domain.usage import Call
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.schema.literals import PassedValue, Unpacking
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.memo import Memo
from schemachk.sources.python.file_calls import FileCalls, Use, read_calls, relevant_lines
from schemachk.sources.python.modules import PythonSyntax, python_text
from schemachk.sources.python.references import Reference


@dataclass(frozen=True)
class Request:
    """A file, and the words to look for in it. Only an error mentions the `path`."""

    path: str = field(compare=False)
    data: bytes
    words: tuple[str, ...]


class CallReader(Memo[Request, FileCalls]):
    """The calls of single files. No syntax tree is kept."""

    codec = Codec(FileCalls, Use, Reference, Call, PassedValue, Unpacking)

    def make(self, input: Request) -> FileCalls:
        text = python_text(input.data)
        relevant = relevant_lines(text, input.words)
        syntax = PythonSyntax(input.path, text, relevant.has_one)
        try:
            calls = read_calls(syntax.tree, text, relevant)
        except RecursionError:
            raise InputError("is nested too deeply", Location(input.path)) from None
        if error := syntax.late_error:
            raise error
        return calls

    def identity(self, input: Request) -> object:
        return sha256(input.data).hexdigest(), input.words

    def size(self, input: Request) -> int:
        return len(input.data)
