"""Explain a rule with an example, or list all rules.

example:
  schemachk explain default-changed
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import groupby

from schemachk.api.explain import all_rules, find_rule
from schemachk.cli.outcome import Outcome, add_format_option
from schemachk.report.lines import BLANK, Line, code, line
from schemachk.rule import Documentation


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="a rule id (default: list all rules)")
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    if arguments.rule is None:
        rules = [rule.documentation for rule in all_rules()]
        return Outcome({"rules": rules}, lambda: _index(rules))
    rule = find_rule(arguments.rule).documentation
    return Outcome({"rules": [rule]}, lambda: _page(rule))


def _index(rules: list[Documentation]) -> Iterator[Line]:
    width = max(len(rule.id) for rule in rules) + 2
    for command, group in groupby(rules, key=lambda rule: rule.command):
        yield line((command, "bold"))
        yield from (line((f"{rule.id:{width}}", "cyan"), rule.summary, indent=2, hang=width) for rule in group)
        yield BLANK
    yield line("`schemachk explain RULE` gives the reason for a rule, and an example.")


def _page(rule: Documentation) -> Iterator[Line]:
    yield line((rule.id, "bold"), f" ({rule.command}): {rule.summary}")
    for paragraph in rule.reason.split("\n\n"):
        yield from (BLANK, line(paragraph))
    yield from (BLANK, line(("Example:", "bold")))
    yield from code(rule.example, indent=2)
