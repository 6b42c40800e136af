"""Small pieces of English that many messages need."""

from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], last: str = "and") -> str:
    """`a`, `a and b`, or `a, b and c`."""
    *others, final = list(items) or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def quoted(names: Iterable[str], last: str = "and") -> str:
    return listing((f"`{name}`" for name in names), last)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A closing question that offers the nearest known name, or nothing if none is near."""
    from difflib import get_close_matches

    near = get_close_matches(name, list(known), n=1)
    return f"; did you mean `{near[0]}`?" if near else ""
