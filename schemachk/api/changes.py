"""`diff`: what a change of operators breaks."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from schemachk.api.sources import Loaded, Source, load_sources, require_operators, with_aten_operators
from schemachk.config.settings import NO_SETTINGS, Settings
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.results.diff import CONSUMERS, DEFAULT_CONSUMERS, DIRECTIONS, ChangeFinding
from schemachk.rules.changes.compare import Scope, compare
from schemachk.rules.changes.unresolved import with_bare_names
from schemachk.text import listing


class Comparison(NamedTuple):
    old: Runtime
    new: Runtime
    scope: Scope
    findings: list[ChangeFinding]

    @property
    def checked(self) -> int:
        """How many operators either side has."""
        return len(self.old.operators.definitions.keys() | self.new.operators.definitions.keys())


def diff(
    old: Source, new: Source, *, direction: str = "backward", consumers: Iterable[str] | None = None
) -> list[ChangeFinding]:
    """Every difference between two SOURCEs, most severe first.

    A finding is an error if it breaks one of `consumers` in `direction`: `backward`, `forward` or `both`.
    """
    return compare_sources(old, new, direction, consumers).findings


def compare_sources(
    old: Source, new: Source, direction: str, consumers: Iterable[str] | None, settings: Settings = NO_SETTINGS
) -> Comparison:
    scope = choose_scope(direction, consumers)
    names = os.fspath(old), os.fspath(new)
    before, after = load_sources(names, settings)
    require_operators(before.runtime, names[0])
    if not after.runtime.operators.gaps:
        require_operators(after.runtime, names[1])
    return compare_loaded(before, after, scope, is_default=consumers is None)


def compare_loaded(old: Loaded, new: Loaded, scope: Scope, is_default: bool) -> Comparison:
    """With the default consumers, ExecuTorch counts for the operators that its YAML mentions."""
    before, after = (_with_own_bindings(side, other) for side, other in ((old, new), (new, old)))
    if new.found is not None or after.build is not None:  # a list made from source lacks such names, removed or not
        before = replace(before, operators=with_bare_names(before.operators, after.operators))
    if is_default:
        scope = scope._replace(
            executorch=frozenset().union(*(side.found.executorch for side in (old, new) if side.found))
        )
    return Comparison(before, after, scope, compare(before, after, scope))


def _with_own_bindings(side: Loaded, other: Loaded) -> Runtime:
    """Between two projects, an `op:` entry that only one has is an operator that came or went."""
    if side.found is None or other.found is None:
        return side.runtime
    operators = side.runtime.operators
    own = {name: place for name, place in side.found.bindings.items() if name not in other.found.bindings}
    return replace(side.runtime, operators=with_aten_operators(operators, own))


def choose_scope(direction: str, consumers: Iterable[str] | None) -> Scope:
    if direction not in (*DIRECTIONS, "both"):
        raise InputError(f"`{direction}` is not a direction; choose backward, forward or both")
    if isinstance(consumers, str):
        consumers = [name.strip() for name in consumers.split(",")]
    names = list(DEFAULT_CONSUMERS if consumers is None else consumers)
    for name in names or [""]:
        if name not in CONSUMERS:
            raise InputError(f"`{name}` is not a consumer; choose from {listing(CONSUMERS)}")
    return Scope(
        tuple(consumer for consumer in CONSUMERS if consumer in names),
        tuple(way for way in DIRECTIONS if direction in (way, "both")),
    )
