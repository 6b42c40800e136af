"""Schemas for the `op:` entries of ExecuTorch's YAML, which name an operator of ATen and do not spell it out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet, printed_operator
from schemachk.location import Location
from schemachk.runtimes import releases


def aten_operators() -> dict[str, Operator]:
    """Every operator of any bundled torch, with its schema in the newest release that has it."""
    tables = releases.tables("torch")
    age = {release: index for index, release in enumerate(tables.releases)}
    rows = sorted(tables.rows("schemas"), key=lambda row: age[row[0]])
    return {operator.name: operator for operator in (printed_operator(text) for _, _, text in rows)}


def with_aten_operators(operators: OperatorSet, entries: Mapping[str, Location]) -> OperatorSet:
    """Adds the operator that each entry names, or a gap if no bundled release has it."""
    if not entries:
        return operators
    known = aten_operators()
    added = {name: (known[name]._replace(location=location),) for name, location in entries.items() if name in known}
    unknown = {
        Gap(location, f"no bundled release of torch has `{name}`"): BlindSpot(name)
        for name, location in entries.items()
        if name not in known and name not in operators
    }
    return replace(
        operators,
        definitions=added | dict(operators.definitions),
        gaps=(*operators.gaps, *unknown),
        blind_spots={**operators.blind_spots, **unknown},
    )
