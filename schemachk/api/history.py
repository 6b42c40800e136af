"""`history`: when each overload of an operator was added, changed and removed."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.api.operator_names import qualified_name
from schemachk.errors import InputError
from schemachk.runtimes import releases
from schemachk.runtimes.history import Period, overload_periods, periods
from schemachk.schema.model import base_name_of, namespace_of
from schemachk.text import quoted

_PACKAGES = ("torch", "executorch")


class History(NamedTuple):
    """The periods in which torch had each schema, and ExecuTorch a kernel. Sorted by overload, then by release."""

    torch: list[Period]
    executorch: list[Period]
    # The other overloads of the same name that ExecuTorch has kernels for.
    other_kernels: tuple[str, ...] = ()

    def operators(self) -> set[str]:
        return {period.operator for period in self.torch + self.executorch}

    def only(self, operator: str) -> History:
        return History(
            [period for period in self.torch if period.operator == operator],
            [period for period in self.executorch if period.operator == operator],
            tuple(sorted({period.operator for period in self.executorch} - {operator})),
        )


def history(operator: str) -> History:
    """`operator` is spelled as in a schema or in Python. A name with no overload means all of its overloads."""
    name = qualified_name(operator, _is_namespace)
    base = base_name_of(name)
    all_overloads = History(_sorted_periods("torch", base), _sorted_periods("executorch", base))
    found = all_overloads if name == base else all_overloads.only(name.removesuffix(".default"))
    if found.operators():
        return found
    namespace = namespace_of(name)
    if not _is_namespace(namespace) and not _similar_names(namespace, {"aten"}):
        raise InputError(
            f"no bundled release has `{namespace}::` operators; `history` knows only those of torch and ExecuTorch"
        )
    overloads = all_overloads.operators()
    similar = _similar_names(name, overloads) if overloads else _similar_base_names(base)
    hint = f"; did you mean {quoted(similar, 'or')}?" if similar else ""
    if not overloads and operator.startswith(("torch.nn.", "nn.", "F.")):
        hint = f"; `{operator}` may be written in Python with other operators{hint}"
    raise InputError(f"no bundled release has `{name}`{hint}")


def _is_namespace(name: str) -> bool:
    return any(next(periods(package, f"{name}::"), None) for package in _PACKAGES)


def _sorted_periods(package: str, base: str) -> list[Period]:
    minors = releases.minors(package)
    return sorted(overload_periods(package, base), key=lambda period: (period.operator, minors.index(period.first)))


def _similar_base_names(base: str) -> list[str]:
    """Names are compared without their namespace, because a shared `aten::` would make them all look alike."""
    by_short_name: dict[str, set[str]] = {}
    for package in _PACKAGES:
        for period in periods(package):
            known = base_name_of(period.operator)
            by_short_name.setdefault(known.rpartition("::")[2], set()).add(known)
    wanted = base.rpartition("::")[2]
    # A module is named like its function: `RMSNorm` and `rms_norm`.
    same_letters = [
        name for name in by_short_name if name.strip("_") == name and name.replace("_", "") == wanted.lower()
    ]
    short_names = same_letters or _similar_names(wanted, set(by_short_name))
    return [known for short_name in short_names for known in sorted(by_short_name[short_name])][:3]


def _similar_names(name: str, known: set[str]) -> list[str]:
    from difflib import get_close_matches

    return get_close_matches(name[:200], sorted(known), n=3, cutoff=0.7)
