"""`diff`: what a change of operators breaks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from schemachk.api.sources import Source, load_source
from schemachk.errors import InputError
from schemachk.findings import CONSUMERS, DIRECTIONS, ChangeFinding, Consumer
from schemachk.inventory.runtime import Runtime
from schemachk.rules.changes.compare import Scope, compare
from schemachk.wording import listing

DEFAULT_CONSUMERS: tuple[Consumer, ...] = ("python", "torchscript", "lite", "export")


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
    return compare_sources(old, new, choose_scope(direction, consumers)).findings


def compare_sources(old: Source, new: Source, scope: Scope) -> Comparison:
    before, after = load_source(old), load_source(new)
    return Comparison(before, after, scope, compare(before, after, scope))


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
