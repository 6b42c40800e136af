"""Small pieces of English that many messages need."""

from collections.abc import Collection, Container, Iterable, Sequence
from itertools import groupby


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 model`, or `1,200 models`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], last: str = "and") -> str:
    """`a`, `a and b`, or `a, b and c`."""
    *others, final = list(items) or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def quoted(names: Iterable[str], last: str = "and") -> str:
    """Like `listing`, with each name in backticks."""
    return listing((f"`{name}`" for name in names), last)


def some(names: Sequence[str], limit: int = 3) -> str:
    """Like `quoted`, but a long list is cut: `a`, `b`, `c` and 9 more."""
    if len(names) <= limit + 1:
        return quoted(names)
    return listing([*(f"`{name}`" for name in names[:limit]), f"{len(names) - limit:,} more"])


def ranges(ordered: Iterable[str], chosen: Container[str]) -> str:
    """The `chosen` releases, with neighbours in `ordered` joined into ranges: `2.1 to 2.4 and 2.9`."""
    runs = (list(run) for is_chosen, run in groupby(ordered, chosen.__contains__) if is_chosen)
    return listing(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def release_span(ordered: Sequence[str], chosen: Collection[str]) -> str:
    """Like `ranges`, but a run at either end is open: `2.4 or newer`."""
    if set(chosen) == set(ordered[-len(chosen) :]):
        return f"{ordered[-len(chosen)]} or newer"
    if set(chosen) == set(ordered[: len(chosen)]):
        return f"{ordered[len(chosen) - 1]} or older"
    return ranges(ordered, chosen)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "; did you mean ...?" for the end of a message, or nothing if no known name is similar."""
    from difflib import get_close_matches

    near = get_close_matches(name, list(known), n=1)
    return f"; did you mean `{near[0]}`?" if near else ""
