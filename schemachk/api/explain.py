"""Every rule, for `explain` and for reports that describe their rules."""

from __future__ import annotations

from importlib import import_module

from schemachk.errors import InputError
from schemachk.findings import Rule
from schemachk.wording import suggestion

# Each of these has `RULES`, a mapping from id to `Rule`.
_CATALOGUES = ("schemachk.rules.changes.catalogue", "schemachk.rules.models.catalogue")


def all_rules() -> list[Rule]:
    return [rule for catalogue in _CATALOGUES for rule in import_module(catalogue).RULES.values()]


def find_rule(id: str) -> Rule:
    rules = {rule.id: rule for rule in all_rules()}
    if id not in rules:
        raise InputError(f"no rule is called `{id}`" + (suggestion(id, rules) or "; `schemachk explain` lists them"))
    return rules[id]
