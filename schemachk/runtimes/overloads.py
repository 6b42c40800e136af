"""Looks up one operator in every bundled torch, without loading a whole release."""

from __future__ import annotations

from functools import cache

from schemachk.domain.release_numbers import minor
from schemachk.runtimes.releases import tables


class BundledOperators:
    """The `TorchOperators` of the bundled releases."""

    def has_namespace(self, namespace: str) -> bool:
        return _has_namespace(namespace)

    def overloads(self, base_name: str) -> list[tuple[str, list[str]]]:
        rows = (row for start in "(." for row in tables("torch").search("schemas", base_name + start))
        return [(text, _releases_between(first, last)) for first, last, text in rows]


@cache
def _releases_between(first: str, last: str) -> list[str]:
    releases = tables("torch").releases
    return list(map(minor, releases[releases.index(first) : releases.index(last) + 1 if last else None]))


@cache
def _has_namespace(namespace: str) -> bool:
    return next(tables("torch").search("schemas", f"{namespace}::"), None) is not None
