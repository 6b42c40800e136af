"""What the rules that are only for lite interpreter models look at."""

from collections.abc import Sequence
from typing import NamedTuple

from schemachk.rules.models.findings import CheckRules
from schemachk.schema.model import Schema

_RULES = "schemachk.formats.lite.rules"


class UpgradedCall(NamedTuple):
    """A call that goes to an upgrader, whose schema is `schema`. `passed` is the saved number of arguments."""

    schema: Schema
    passed: int
    method: str


upgraded_calls = CheckRules[UpgradedCall](_RULES)


class UnbalancedStatement(NamedTuple):
    """A statement that leaves too many or too few values on the stack. One of `operators` is the cause."""

    operators: Sequence[str]
    method: str


unbalanced_statements = CheckRules[UnbalancedStatement](_RULES)


class UserType(NamedTuple):
    """A type of the user's own, called `name`, inside the type `spelling`. The loader has read `defined` before it."""

    name: str
    spelling: str
    defined: set[str]
    method: str | None


user_types = CheckRules[UserType](_RULES)

# The subject is the command that would backport a model which the runtime can then run.
possible_backports = CheckRules[str](_RULES)
# The subject is the reason why `backport` wrote nothing.
refused_backports = CheckRules[str](_RULES)
