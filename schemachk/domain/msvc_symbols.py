"""C++ symbols as Microsoft's compiler spells them.

A symbol is `?`, the parts of its name from the innermost outward, each ending in `@`, another `@`, and the signature.
So `at::Tensor::dim` starts with `?dim@Tensor@at@@`. A digit repeats an earlier part, and `?$` starts a template.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from schemachk.domain.symbols import StringAbi, SymbolScheme

_TORCH_NAMESPACES = ("at", "c10", "c10d", "torch", "caffe2")
_TORCH_C_NAME = re.compile(r"aoti_torch_|torch_|\??THP|\?\w+@\?\$type_caster@[A-Z]+\w+@(at|c10|torch)@")
# For a symbol that `_Parser` cannot follow: the first name in it that ends in a namespace of torch.
_ANY_TORCH_NAME = re.compile(rf"@({'|'.join(_TORCH_NAMESPACES)})@@[0-9A-Z]")

_CONSTRUCTOR, _DESTRUCTOR = "0", "1"
_OPERATORS = {"4": "=", "5": ">>", "6": "<<", "8": "==", "9": "!=", "A": "[]", "D": "*", "H": "+", "M": "<", "R": "()"}
# Tables and helper functions that the compiler makes for a class. Messages name the class.
_CLASS_DATA = ("_7", "_8", "_D", "_E", "_F", "_G")

_IDENTIFIER = re.compile(r"([^@?]+)@")
_UNNAMED_NAMESPACE = re.compile(r"\?A0x[0-9a-f]+@")
_SPECIAL_NAME = re.compile(r"\?(_{0,2}[0-9A-Z])")
_NUMBER = r"\??(?:[0-9]|[A-P]+@)"
# Template arguments and types that have no name in them: built-in types, repeated types, numbers and empty packs.
_PLAIN_TYPE = re.compile(rf"[C-OX0-9]|_[A-Z]|\$0{_NUMBER}|\$\$[TVZ]|\$\$\$V|\$S")
_FUNCTION_TYPE = re.compile(r"(?:[PQ]6|\$\$A6)[A-Z]")
# What comes before another type: a pointer, a reference, a qualifier or an array of one dimension.
_TYPE_PREFIX = re.compile(rf"(?:[ABPQRS]|\$\$Q)[EFI]*[A-D]|(?:\$\$C|\?)[A-D]|(?:\$\$B)?Y0{_NUMBER}")
_NAMED_TYPE = re.compile(r"[TUV]|W4")
# A static variable of a function. The function's whole symbol follows, and messages name the function.
_STATIC_VARIABLE = re.compile(rf"\?[^@?]+@\?{_NUMBER}\?(?=\?)")
_MAX_DEPTH = 50
_MAX_LENGTH = 4096  # the compiler replaces a longer symbol with its hash


class _Name(NamedTuple):
    """The parts of `a::b::c`, outermost first, and the position in the symbol at which the signature starts."""

    parts: tuple[str, ...]
    end: int


class MsvcSymbols(SymbolScheme):
    def is_in_torch_namespace(self, symbol: str) -> bool:
        if _TORCH_C_NAME.match(symbol):
            return True
        if name := _qualified_name(symbol):
            return len(name.parts) > 1 and name.parts[0] in _TORCH_NAMESPACES
        return symbol.startswith("?") and _ANY_TORCH_NAME.search(symbol) is not None

    def is_recorded(self, symbol: str) -> bool:
        """A DLL exports only what is marked for export, and an import names its DLL. So everything is recorded."""
        return True

    def is_from_standard_library(self, symbol: str) -> bool:
        name = _qualified_name(symbol)
        return name is not None and name.parts[0] == "std"

    def readable(self, symbol: str) -> str:
        name = _qualified_name(symbol)
        return "::".join(name.parts) if name else symbol

    def prefixes_of_any_signature(self, symbol: str) -> list[str]:
        name = _qualified_name(symbol)
        return [symbol[: name.end]] if name else []

    def string_abi(self, symbol: str) -> StringAbi | None:
        return None  # there has been only one since Visual Studio 2015

    def called_operator(self, symbol: str) -> str | None:
        name = _qualified_name(symbol) if "@_ops@at@@" in symbol else None
        if name and len(name.parts) > 2 and name.parts[:2] == ("at", "_ops"):
            return name.parts[2]
        return super().called_operator(symbol)


@lru_cache(maxsize=4096)
def _qualified_name(symbol: str) -> _Name | None:
    """None for a C name, and for the rare spellings that are not understood here."""
    if not symbol.startswith("?") or len(symbol) > _MAX_LENGTH:
        return None
    if local := _STATIC_VARIABLE.match(symbol):
        function = _name_at_start(symbol[local.end() :])
        return function and _Name(function.parts, len(symbol))
    return _name_at_start(symbol)


def _name_at_start(symbol: str) -> _Name | None:
    parser = _Parser(symbol)
    try:
        innermost, *scopes = parser.name(may_be_special=True)
        if innermost.startswith("?"):
            parts = [*_special_member_name(innermost[1:], scopes), *scopes]
        else:
            parts = [innermost, *scopes]
    except (ValueError, IndexError):
        return None
    return _Name(tuple(reversed(parts)), parser.position) if parts else None


def _special_member_name(code: str, scopes: list[str]) -> list[str]:
    if code == _CONSTRUCTOR:
        return [scopes[0]]
    if code == _DESTRUCTOR:
        return [f"~{scopes[0]}"]
    return [] if code in _CLASS_DATA else [f"operator{_OPERATORS.get(code, '')}"]


class _Parser:
    """Reads the name in a symbol. Template arguments are skipped, which takes knowing how types are spelled."""

    def __init__(self, symbol: str) -> None:
        self._symbol = symbol
        self.position = 1
        self._earlier_parts: list[str] = []
        self._depth = 0

    def name(self, may_be_special: bool = False) -> list[str]:
        """The parts, innermost first. A constructor, destructor or operator is `?` and its code."""
        parts = [self._part(may_be_special)]
        while not self._take_text("@"):
            parts.append(self._part())
        return parts

    def _part(self, may_be_special: bool = False) -> str:
        if self._symbol[self.position].isdigit():
            self.position += 1
            # Template arguments number their parts afresh. They are only skipped, so their text does not matter.
            return "" if self._depth else self._earlier_parts[int(self._symbol[self.position - 1])]
        if self._take(_UNNAMED_NAMESPACE):
            return "(anonymous namespace)"
        is_template = self._take_text("?$")
        special = self._take(_SPECIAL_NAME) if may_be_special else None
        part = special[0] if special else self._require(_IDENTIFIER)[1]
        if is_template:
            self._skip_types(until="@")
        # The name of a function template cannot be repeated.
        if not special and not self._depth and not (is_template and may_be_special):
            self._earlier_parts.append(part)
        return part

    def _skip_types(self, until: str) -> None:
        while not self._take_text(until):
            self._skip_type()

    def _skip_type(self) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        while self._take(_TYPE_PREFIX):
            pass
        if self._take(_NAMED_TYPE):
            self.name()
        elif self._take(_FUNCTION_TYPE):
            self._skip_type()  # the result
            if not self._take_text("XZ"):  # no arguments
                self._skip_types(until="@Z")
        else:
            self._require(_PLAIN_TYPE)
        self._depth -= 1

    def _take_text(self, text: str) -> bool:
        is_next = self._symbol.startswith(text, self.position)
        if is_next:
            self.position += len(text)
        return is_next

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._symbol, self.position):
            self.position = found.end()
        return found

    def _require(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if found := self._take(pattern):
            return found
        raise ValueError("an unknown spelling")
