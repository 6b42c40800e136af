"""Finds rules, for `explain`, for the configuration and for reports that describe their rules."""

from __future__ import annotations

from typing import Literal, get_args

from schemachk.errors import InputError
from schemachk.rule import Command, Rule, defined_rules, import_modules
from schemachk.text import suggestion

# `find_rule` imports these one by one until it has the rule. The ones that configurations name most often are first.
_RULE_PACKAGES = (
    "schemachk.rules.changes",
    "schemachk.rules.lint",
    "schemachk.rules.models",
    "schemachk.formats",
    "schemachk.rules.kernels",
    "schemachk.environments.rules",
)


def all_rules() -> list[Rule]:
    """Sorted by command, then by id."""
    for package in _RULE_PACKAGES:
        import_modules(package)
    commands = get_args(Command)
    return sorted(defined_rules().values(), key=lambda rule: (commands.index(rule.command), rule.id))


def rules_of(command: Literal["diff", "lint"]) -> list[Rule]:
    """The rules of one command, without importing the others."""
    import_modules({"diff": "schemachk.rules.changes", "lint": "schemachk.rules.lint"}[command])
    return [rule for rule in defined_rules().values() if rule.command == command]


def find_rule(id: str) -> Rule:
    for package in _RULE_PACKAGES:
        if id in defined_rules():
            break
        import_modules(package)
    rules = defined_rules()
    if id not in rules:
        advice = suggestion(id, rules) or "; `schemachk explain` lists them"
        raise InputError(f"no rule is called `{id}`{advice}")
    return rules[id]
