"""Gives a written default the value that torch gives it, which depends on the argument's type."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

from schemachk.errors import SchemaError
from schemachk.schema.dtypes import DTYPE_NUMBERS
from schemachk.schema.mistakes import Word, mistake, type_advice
from schemachk.schema.types import INTEGER_NAMES, ListType, NamedType, OptionalType, Type, required, without_aliases
from schemachk.schema.values import Constant, Value

MAX_REPEAT = 4096

KEYWORDS: dict[str, Constant] = {"None": None, "True": True, "False": False}
ENUMERATORS = {"float": 6, "complex": 9, "long": 4, "strided": 0, "Mean": 1, "contiguous_format": 0}

_DEVICE = (
    r"(cpu|cuda|ipu|xpu|mkldnn|opengl|opencl|ideep|hip|ve|fpga|maia|ort|xla|lazy|vulkan|mps|meta|hpu|mtia"
    r"|privateuseone)(:(0|[1-9][0-9]*))?"
)
_ESCAPES = dict(zip(b"\\\"'abfnrtv\n", b"\\\"'\a\b\f\n\r\t\v\n", strict=True))
_LIST_ELEMENTS = dict.fromkeys(INTEGER_NAMES, int) | {"float": float, "bool": bool, "complex": complex}


class WrittenDefault(NamedTuple):
    """A default as written. `kind` is `number`, `string`, `name` or `list`."""

    kind: str
    text: str
    word: Word
    items: tuple[WrittenDefault, ...] = ()

    def refused(self, message: str, help: str | None = None) -> SchemaError:
        return mistake(self.word, message, help)


def read_default(literal: WrittenDefault, type_: Type) -> Value:
    if isinstance(type_, ListType):
        return Value(_list(literal, type_), literal.text)
    if literal.kind == "list":
        if isinstance(required(type_), ListType):
            raise literal.refused("an optional list cannot have a list as its default", "write `None`, or drop the `?`")
        raise literal.refused(f"`{type_}` is not a list, so its default cannot be one")
    return Value(_single(literal, type_), literal.text)


def _single(literal: WrittenDefault, type_: Type) -> Constant:
    present = required(type_)
    name = present.name if isinstance(present, NamedType) else ""
    if name == "Device" and literal.kind == "name" and re.fullmatch(_DEVICE, literal.text):
        return literal.text
    if isinstance(type_, OptionalType):
        # torch does not look inside an optional for the kind of number: `float? x=1` stays an integer.
        return _constant(literal, name if name == "ScalarType" else "")
    if name in _LIST_ELEMENTS or name in ("Scalar", "str"):
        return _constant(literal, name)
    if name == "Device":
        device = _string(literal) if literal.kind == "string" else ""
        if not re.fullmatch(_DEVICE, device):
            raise literal.refused(f"{literal.text} is not a device", 'write "cpu" or "cuda:0", or `Device? d=None`')
        return device
    if name in ("Tensor", "Generator", "Quantizer"):
        if literal.text != "None":
            raise literal.refused(f"the only default for `{name}` is `None`", f"write `{name}? x=None`")
        return None
    if isinstance(present, NamedType) and present.is_variable and (advice := type_advice(name)):
        raise literal.refused(f"`{name}` is not a schema type, so it cannot have a default", advice)
    raise literal.refused(f"`{type_}` cannot have a default", f"write `{type_}? x=None`")


def _list(literal: WrittenDefault, type_: ListType) -> Constant | tuple[Constant, ...]:
    element = str(without_aliases(type_.element))
    if element not in _LIST_ELEMENTS or literal.text == "None":
        raise literal.refused(f"`{type_}` cannot have this default", f"write `{type_}? x=None`")
    if literal.kind == "list":
        return tuple(_element(item, element) for item in literal.items)
    if literal.kind == "name" and literal.text not in KEYWORDS:
        raise literal.refused("a list of names is written in square brackets", f"write `[{literal.text}]`")
    value = _element(literal, element)
    if type_.size is not None:
        if type_.size > MAX_REPEAT:
            raise literal.refused(f"a repeated default is over the limit of {MAX_REPEAT:,} items")
        return (value,) * type_.size
    if type(value) is not int:
        raise literal.refused("a list without a size needs a list as its default", f"write `[{literal.text}]`")
    # torch prints `[1, 1]` as `1`, which loses the length.
    return value


def _element(literal: WrittenDefault, element: str) -> Constant:
    value = _constant(literal, element)
    if type(value) is not _LIST_ELEMENTS[element]:
        raise literal.refused(f"`{literal.text}` does not belong in a list of `{element}`")
    return value


def _constant(literal: WrittenDefault, type_name: str) -> Constant:
    if literal.kind == "string":
        return _string(literal)
    if literal.kind == "number":
        return _number(literal, type_name)
    for names in (KEYWORDS, ENUMERATORS, DTYPE_NUMBERS if type_name == "ScalarType" else {}):
        if literal.text in names:
            return names[literal.text]
    if literal.text.capitalize() in KEYWORDS:
        help = f"write `{literal.text.capitalize()}`"
    elif type_name == "str":
        help = f'put it in quotes: `"{literal.text}"`'
    else:
        help = "write a number, or make the argument optional with the default `None`"
    raise literal.refused(f"`{literal.text}` is not a value that torch knows", help)


def _number(literal: WrittenDefault, type_name: str) -> Constant:
    text = literal.text
    if type_name == "complex" or text.endswith("j"):
        # torch takes the last character for the `j`, whatever it is, and ignores an unfinished exponent before it.
        return complex(0, _real(literal, text[:-1].rstrip("xX" if "x" in text.lower() else "eE+-")))
    if type_name == "float" or "." in text or "e" in text:
        return _real(literal, text)
    value = leading_integer(text)
    if not -(2**63) <= value < 2**63:
        raise literal.refused("this number does not fit in 64 bits")
    return value


def leading_integer(text: str) -> int:
    """What C's strtoll reads in base 10: `0x10` is 0, and `1E3` is 1."""
    digits = re.match(r"(-?)0*([0-9]{1,20})", text)
    return int(digits[1] + digits[2]) if digits else 0


def _real(literal: WrittenDefault, text: str) -> float:
    try:
        value = float.fromhex(text) if "x" in text.lower() else float(text)
    except (ValueError, OverflowError):
        raise literal.refused(f"`{literal.text}` is not a number of this type") from None
    if value and not sys.float_info.min <= abs(value) <= sys.float_info.max:
        raise literal.refused("this number is out of the range of a double")
    return value


def _string(literal: WrittenDefault) -> str:
    def unescape(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        if len(code) == 3:
            return bytes([int(code, 8)])
        if code[0] not in _ESCAPES:
            raise literal.refused("this string has an escape that torch does not know", r"write `\\` for a backslash")
        return bytes([_ESCAPES[code[0]]])

    quotes = 3 if literal.text.startswith(('"""', "'''")) else 1
    try:
        return re.sub(rb"(?s)\\([0-3][0-7]{2}|.)", unescape, literal.text[quotes:-quotes].encode()).decode()
    except UnicodeError:
        raise literal.refused("this string is not UTF-8") from None
