"""Default values."""

from __future__ import annotations

from dataclasses import dataclass, field

Constant = None | bool | int | float | complex | str

_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord("\\"): "\\\\",
    ord('"'): '\\"',
    ord("\n"): "\\n",
    ord("\t"): "\\t",
}


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A default value. Unlike in Python, `1`, `1.0` and `True` differ, because a `Scalar` kernel tells them apart.

    `spelling` is how the schema wrote it, and is ignored in comparisons.
    """

    value: Constant | tuple[Constant, ...]
    spelling: str = field(default="", repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(self.value)

    def __str__(self) -> str:
        if isinstance(self.value, tuple):
            return f"[{', '.join(map(_print, self.value))}]"
        return self.spelling if self.is_enumerator else _print(self.value)

    @property
    def is_enumerator(self) -> bool:
        """Whether it is a number that was written as a name, such as `bfloat16`."""
        return type(self.value) is int and self.spelling.isidentifier()


def _print(constant: Constant) -> str:
    if isinstance(constant, str):
        return f'"{constant.translate(_ESCAPES)}"'
    return f"{constant.imag!r}j" if isinstance(constant, complex) else repr(constant)
