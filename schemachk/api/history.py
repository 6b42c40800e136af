"""`history`: when each overload of an operator came, changed and went."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.errors import InputError
from schemachk.runtimes import releases
from schemachk.runtimes.history import Period, overload_periods, periods
from schemachk.schema.model import base_name_of
from schemachk.text import quoted


class History(NamedTuple):
    """`executorch` holds the periods in which its runtime had a kernel. Both are sorted by overload, then by time."""

    torch: list[Period]
    executorch: list[Period]


def history(operator: str) -> History:
    """`operator` is spelled as in a schema or in Python. With no overload, it stands for them all."""
    name = _qualified(operator.strip())
    base = base_name_of(name)
    found = History(*(_in_order(package, overload_periods(package, base)) for package in History._fields))
    if name != base:
        wanted = name.removesuffix(".default")
        chosen = History(*([period for period in side if period.operator == wanted] for side in found))
        if any(chosen):
            return chosen
        known = {period.operator for side in found for period in side}
    elif any(found):
        return found
    else:
        known = set()
    near = _near(name, known) if known else _near_base_names(base)
    raise InputError(f"no bundled release has `{name}`" + f"; did you mean {quoted(near, 'or')}?" * bool(near))


def _qualified(name: str) -> str:
    """`aten::add.out` for `torch.ops.aten.add.out`, `aten.add.out` or `add.out`."""
    name = name.removeprefix("torch.ops.")
    if "::" in name:
        return name
    first, _, rest = name.partition(".")
    is_namespace = rest and any(next(periods(package, f"{first}::"), None) for package in History._fields)
    return f"{first}::{rest}" if is_namespace else f"aten::{name.removeprefix('torch.')}"


def _in_order(package: str, found: list[Period]) -> list[Period]:
    minors = releases.minors(package)
    return sorted(found, key=lambda period: (period.operator, minors.index(period.first)))


def _near_base_names(base: str) -> list[str]:
    """A namespace that many share would make all names look alike, so names are compared without it."""
    by_name: dict[str, set[str]] = {}
    for period in (period for package in History._fields for period in periods(package)):
        known = base_name_of(period.operator)
        by_name.setdefault(known.rpartition("::")[2], set()).add(known)
    return [known for name in _near(base.rpartition("::")[2], set(by_name)) for known in sorted(by_name[name])][:3]


def _near(name: str, known: set[str]) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name[:200], sorted(known), n=3, cutoff=0.7)
