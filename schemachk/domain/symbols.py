"""What the name of a symbol tells, by the Itanium C++ ABI."""

from __future__ import annotations

import re

_NAMESPACES = "2at|3c10|4c10d|5torch|6caffe2"
_TORCH = re.compile(
    rf"_Z(T[VISHWTC]|GV)?Z?N[VKRO]*({_NAMESPACES})|aoti_torch_|torch_|THP|_Z[0-9]+THP"
    rf"|_ZN8pybind116detail11type_casterI(PK?)?N({_NAMESPACES})"
)
_NESTED = re.compile(r"_Z(?:T[VISHWTC]|GV)?Z?N?[VKRO]*")
_LENGTH = re.compile(r"[0-9]{1,4}")
_SPECIAL_MEMBER = re.compile(r"[CD][0-9]|[a-z][A-Za-z]")
_OPERATORS = {"ls": "<<", "eq": "==", "ne": "!=", "lt": "<", "aS": "=", "ix": "[]", "cl": "()", "pl": "+", "ml": "*"}
_OPERATOR_CALL = re.compile(r"_ZN2at4_ops[0-9]")
_SHIM = re.compile(r"aoti_torch_(?:aten|cpu|cuda|xpu|mps)_(.+?)(?:_v[0-9]+)?")


def is_torch_symbol(symbol: str) -> bool:
    """Whether it is in one of torch's namespaces. Other libraries put symbols there too."""
    return _TORCH.match(symbol) is not None


def is_recorded(symbol: str) -> bool:
    """Whether a runtime's table has it, if torch exports it: its own symbols, and C functions such as `sgemm_`.

    Most of its exports are left out: the instances of templates in `at::native`, and the insides of MKL.
    """
    if not is_cpp(symbol):
        return not symbol.lstrip("_").startswith("mkl_")
    if not symbol.startswith("_ZN2at6native"):
        return is_torch_symbol(symbol)
    return not symbol.startswith("I", _split(symbol)[1])


def is_cpp(symbol: str) -> bool:
    return symbol.startswith("_Z")


def is_shim(symbol: str) -> bool:
    """Whether it is a function of torch's C ABI."""
    return symbol.startswith(("aoti_torch_", "torch_"))


def signature_starts(symbol: str) -> list[str]:
    """What the symbols of this function start with, whatever their signature."""
    names, end = _split(symbol)
    if not names or not names[0]:
        return []
    # A nested name is followed by its end, by template arguments or by an ABI tag.
    marks = ("E", "I", "B") if "N" in symbol.partition(names[0])[0] else ("",)
    return [symbol[:end] + mark for mark in marks]


def readable(symbol: str) -> str:
    """`torch::Library::_def` for any signature of that method."""
    return "::".join(_split(symbol)[0]) or symbol


def called_operator(symbol: str) -> str | None:
    """`mul_Scalar` for a symbol that calls `aten::mul.Scalar`. Only a table can say where the dot was."""
    if _OPERATOR_CALL.match(symbol):
        return _split(symbol)[0][2]
    shim = _SHIM.fullmatch(symbol)
    return shim and shim[1]


def string_abi(symbol: str) -> str | None:
    """`new` or `old` for a symbol whose signature seems to have a `std::string` of that ABI."""
    if "St7__cxx11" in symbol or "B5cxx11" in symbol:
        return "new"
    return "old" if is_cpp(symbol) and "Ss" in symbol[_split(symbol)[1] :] else None


def _split(symbol: str) -> tuple[list[str], int]:
    """The names in `a::b::c`, and where they end."""
    start = _NESTED.match(symbol)
    if start is None:
        return [], len(symbol)
    names, position = [], start.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        names.append(symbol[length.end() : position])
        if "N" not in start[0]:
            return names, position
    if names and (special := _SPECIAL_MEMBER.match(symbol, position)):
        operator = f"operator{_OPERATORS.get(special[0], '')}"
        names.append({"C": names[-1], "D": f"~{names[-1]}"}.get(special[0][0], operator))
        position = special.end()
    return names, position
