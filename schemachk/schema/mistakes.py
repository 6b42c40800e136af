"""Error messages for common mistakes in a schema, with advice on what to write instead."""

from __future__ import annotations

import re
from collections.abc import Set

from schemachk.errors import SchemaError
from schemachk.schema.types import BUILT_IN_NAMES

# A piece of the schema. Lark's tokens also have a position.
Word = str


def mistake(word: Word, message: str, help: str | None = None) -> SchemaError:
    """An error at `word`. The parser fills in the text."""
    return SchemaError(message, "", getattr(word, "start_pos", 0), len(word), help)


_FOREIGN_TYPES = {
    "double": "write `float`; the kernel still receives a C++ double",
    "SymFloat": "write `float`",
    "int64_t": "write `int`; the kernel still receives an int64_t",
    "long": "write `int`",
    "size_t": "write `int`",
    "string": "write `str`",
    "void": "write `()` for an operator that returns nothing",
    "dtype": "write `ScalarType`",
    "Number": "write `Scalar`",
    "IntArrayRef": "write `int[]`",
    "SymIntArrayRef": "write `SymInt[]`",
    "TensorList": "write `Tensor[]`",
    "Optional": "put `?` after the type: `Tensor?`",
    "List": "put `[]` after the type: `int[]`",
    "Sequence": "put `[]` after the type: `int[]`",
    "Tuple": "write the types in parentheses: `(Tensor, int)`",
}


def type_advice(name: str) -> str | None:
    """What to write in place of `name`, which is not a schema type."""
    from difflib import get_close_matches

    near = get_close_matches(name, BUILT_IN_NAMES, n=1, cutoff=0.7)
    return _FOREIGN_TYPES.get(name) or (f"write `{near[0]}`" if near else None)


# Each pattern sees the schema with a NUL where the parser stopped. The first that matches wins.
_COMMON_MISTAKES = (
    (r"\0[\"']", "this string is never closed", "end it with the quote that starts it"),
    (r"\0[^\x00-\x7f]", "only ASCII letters, digits and `_` can be used outside a string", None),
    (r"\bconst\s+[\w:<>]*\0|\0&|\w\0(<|::)(?=.*->)(?![^()]*\([^()]*\)\s*->)", "this is a C++ type, not a schema type",
     "write `Tensor x` for `const at::Tensor& x`, and `Tensor? x` for an optional"),
    (r"[(,]\s*\w+\s*\0:", "an argument is written type first", "write `Tensor x`, not `x: Tensor`"),
    (r"\b(Optional|List|Sequence|Tuple|Dict|Union|list|tuple|dict)(\[\0|\0\[)",
     "this is a Python type, not a schema type",
     "write `Tensor?`, `int[]`, `(Tensor, int)` or `Dict(str, int)`"),
    (r"^[^(]*\0:", "an operator has only one namespace", "write `namespace::name`"),
    (r"^[^(]*\0\.", "an operator has only one overload name", "write `name.overload`"),
    (r"^[^(]*\0[0-9]", "a name cannot start with a digit", None),
    (r"^\s*\0$", "the schema is empty", "write `namespace::name(Tensor x) -> Tensor`"),
    (r"^[^(]*\0$", "the arguments are missing", "write `name(Tensor x) -> Tensor`"),
    (r"^[^>]*\)\s*\0$|->\s*\0$", "the return type is missing", "end with `-> Tensor`, or `-> ()` for no result"),
    (r",\s*\0[)\]]", "a comma cannot come last", "remove it"),
    (r"\[\s*\0[^\]]*\]\S*\s+\w", "a list's size is a whole number", "write `int[2]`, or `int[]` for any length"),
    (r"\)\s*\0;|\0;\s*$", "a schema does not end with a semicolon", "remove it"),
    (r"->.*\w\s*\0=", "a result cannot have a default", None),
    (r"->\s*\(.*\)\s*\0[\[?]", "a tuple result needs parentheses of its own", "write `-> ((Tensor, Tensor)[])`"),
    (r"->[^(]*(\([^)]*\))?[^(]*\0,", "several results go in parentheses", "write `-> (Tensor, Tensor)`"),
    (r"=\s*\w+\0\.", "a default is written without its module", "write `float32`, not `torch.float32`"),
    (r"=\s*\0\(", "a list default is written in square brackets", "write `[1, 1]`"),
    (r"=\s*\0\+", "a number cannot start with `+`", "remove it"),
    (r"=\s*-?[0-9.]+\0[A-Za-z]", "a number cannot have a suffix", "remove it"),
    (r"^[^>]*[(,]\s*\w[\w\[\]?!]*(\([^()]*\)[\[\]?]*)?\s*\0[,)=]", "this argument needs both a type and a name",
     "write `Tensor x`"),
    (r"^[^>]*\w\s+\w+(=\S+)?\s+\0\w+\S*\s+\w", "a comma is missing before this argument", None),
)  # fmt: skip

_TERMINAL_NAMES = {
    "NAME": "a name",
    "NUMBER": "a value",
    "COMMA": "`,`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "ARROW": "`->`",
    "OPEN_PAREN": "`(`",
    "$END": "the end of the schema",
}


def syntax_error(text: str, offset: int, expected: Set[str]) -> SchemaError:
    """The error for a parser that stopped at `offset`, where it could take one of the `expected` terminals."""
    found = re.match(r"\w+|->|=>|\.\.\.|.?", text[offset:], re.DOTALL)
    word = found[0] if found else ""
    nearby = f"{text[max(0, offset - 300) : offset]}\0{text[offset : offset + 300]}"
    for pattern, message, help in _COMMON_MISTAKES:
        if re.search(pattern, nearby):
            return SchemaError(message, text, offset, len(word), help)
    if "GENERIC" in expected:
        wanted = "a type"
    elif "STRING" in expected:
        wanted = "a value"
    else:
        wanted = " or ".join([said for terminal, said in _TERMINAL_NAMES.items() if terminal in expected][:2])
    seen = f"`{word}`" if word else "the end of the schema"
    return SchemaError(f"expected {wanted or 'something else'}, but found {seen}", text, offset, len(word))
