"""The subjects that the rules of `diff` look at, with one rule set for each."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.domain.operators import Operator
from schemachk.domain.runtime import Runtime
from schemachk.rule import RuleSet
from schemachk.rules.changes.change import Change
from schemachk.rules.changes.schema_pairs import ArgumentPair, SchemaPair

_PACKAGE = "schemachk.rules.changes"


class OperatorChange(NamedTuple):
    """An operator before and after. `old` is None if it was added, and `new` is None if it was removed.

    `has_other_overloads` says whether NEW still has an overload of the old name. `successor` is an added operator
    that looks like the removed one under a new name. `lookalike` is one for which that is less certain.
    """

    old: Operator | None
    new: Operator | None
    has_other_overloads: bool = False
    successor: Operator | None = None
    lookalike: Operator | None = None


class RuntimePair(NamedTuple):
    old: Runtime
    new: Runtime


# Each operator that was added, removed or changed.
operator_rules: RuleSet[OperatorChange, Change] = RuleSet("diff", _PACKAGE)
# The two schemas of each changed operator.
schema_rules: RuleSet[SchemaPair, Change] = RuleSet("diff", _PACKAGE)
# Each argument that both schemas have, if it differs. The argument's old name becomes the finding's `detail`.
argument_rules: RuleSet[ArgumentPair, Change] = RuleSet("diff", _PACKAGE)
# OLD and NEW as a whole.
runtime_rules: RuleSet[RuntimePair, Change] = RuleSet("diff", _PACKAGE)
