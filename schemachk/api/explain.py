"""Every rule, for `explain` and for reports that describe their rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib import import_module

from schemachk.errors import InputError
from schemachk.findings import Rule
from schemachk.wording import suggestion

# Each of these has `RULES`, a mapping from id to `Rule`.
_CATALOGUES = (
    "schemachk.rules.changes.catalogue",
    "schemachk.rules.lint.catalogue",
    "schemachk.rules.models.catalogue",
    "schemachk.rules.binaries.catalogue",
    "schemachk.conform.catalogue",
)


def all_rules() -> list[Rule]:
    return [rule for catalogue in _catalogues() for rule in catalogue.values()]


def find_rule(id: str) -> Rule:
    for catalogue in _catalogues():
        if id in catalogue:
            return catalogue[id]
    advice = suggestion(id, (rule.id for rule in all_rules())) or "; `schemachk explain` lists them"
    raise InputError(f"no rule is called `{id}`{advice}")


def _catalogues() -> Iterator[Mapping[str, Rule]]:
    return (import_module(catalogue).RULES for catalogue in _CATALOGUES)
