"""C++ symbols as GCC and Clang spell them, following the Itanium C++ ABI."""

from __future__ import annotations

import re

from schemachk.domain.symbols import StringAbi, SymbolScheme

# Each part of a name is written as its length and then its text: `at::Tensor` is `N2at6TensorE`.
_TORCH_NAMESPACES = "2at|3c10|4c10d|5torch|6caffe2"
_TORCH_SYMBOL = re.compile(
    rf"_Z(T[VISHWTC]|GV)?Z?N[VKRO]*({_TORCH_NAMESPACES})|aoti_torch_|torch_|THP|_Z[0-9]+THP"
    rf"|_ZN8pybind116detail11type_casterI(PK?)?N({_TORCH_NAMESPACES})"
)
_STANDARD_SYMBOL = re.compile(r"_Z(T[VIST])?N?[VKRO]*(S[tsaoid]|9__gnu_cxx|10__cxxabiv1)|_Z(n[wa]|d[la])|__cxa_")
# What comes before the name: markers for a vtable, type information or a guard variable, and `N` for a nested name.
_START = re.compile(r"_Z(?:T[VISHWTC]|GV)?Z?N?[VKRO]*")
_LENGTH = re.compile(r"[0-9]{1,4}")
_SPECIAL_MEMBER = re.compile(r"[CD][0-9]|[a-z][A-Za-z]")  # a constructor, a destructor or a C++ operator
_OPERATORS = {"ls": "<<", "eq": "==", "ne": "!=", "lt": "<", "aS": "=", "ix": "[]", "cl": "()", "pl": "+", "ml": "*"}
_OPERATOR_CALL = re.compile(r"_ZN2at4_ops[0-9]")  # at::_ops::NAME::call


class ItaniumSymbols(SymbolScheme):
    def is_in_torch_namespace(self, symbol: str) -> bool:
        return _TORCH_SYMBOL.match(symbol) is not None

    def is_recorded(self, symbol: str) -> bool:
        """C functions such as `sgemm_` are recorded. MKL's internals and the templates in `at::native` are not."""
        if not _is_cpp(symbol):
            return not symbol.lstrip("_").startswith("mkl_")
        if not symbol.startswith("_ZN2at6native"):
            return self.is_in_torch_namespace(symbol)
        _, end = _qualified_name(symbol)
        return not symbol.startswith("I", end)  # `I` opens template arguments

    def is_from_standard_library(self, symbol: str) -> bool:
        return _STANDARD_SYMBOL.match(symbol) is not None

    def readable(self, symbol: str) -> str:
        parts, _ = _qualified_name(symbol)
        return "::".join(parts) or symbol

    def prefixes_of_any_signature(self, symbol: str) -> list[str]:
        parts, end = _qualified_name(symbol)
        if not parts or not parts[0]:
            return []
        is_nested = "N" in symbol.partition(parts[0])[0]
        if not is_nested:
            return [symbol[:end]]
        # After a nested name comes its end (E), template arguments (I) or an ABI tag (B).
        return [symbol[:end] + letter for letter in "EIB"]

    def string_abi(self, symbol: str) -> StringAbi | None:
        if "St7__cxx11" in symbol or "B5cxx11" in symbol:
            return "new"
        _, end = _qualified_name(symbol)
        return "old" if "Ss" in symbol[end:] else None

    def called_operator(self, symbol: str) -> str | None:
        if _OPERATOR_CALL.match(symbol):
            parts, _ = _qualified_name(symbol)
            return parts[2]
        return super().called_operator(symbol)


class AppleSymbols(ItaniumSymbols):
    """The same names on macOS, whose C++ library is libc++."""

    def is_recorded(self, symbol: str) -> bool:
        """An import names its library, and the linker may have chosen torch's for any symbol that torch exports."""
        return True

    def string_abi(self, symbol: str) -> StringAbi | None:
        return None  # libc++ has only one


def _is_cpp(symbol: str) -> bool:
    return symbol.startswith("_Z")


def _qualified_name(symbol: str) -> tuple[list[str], int]:
    """The parts of `a::b::c`, and the position in the symbol at which they end. A C name has no parts."""
    start = _START.match(symbol)
    if start is None:
        return [], len(symbol)
    parts, position = [], start.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        parts.append(symbol[length.end() : position])
        if "N" not in start[0]:
            return parts, position
    if parts and (special := _SPECIAL_MEMBER.match(symbol, position)):
        parts.append(_special_member_name(special[0], parts[-1]))
        position = special.end()
    return parts, position


def _special_member_name(code: str, class_name: str) -> str:
    if code.startswith("C"):
        return class_name
    if code.startswith("D"):
        return f"~{class_name}"
    return f"operator{_OPERATORS.get(code, '')}"
