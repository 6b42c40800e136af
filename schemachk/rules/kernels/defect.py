"""What a rule of `conform` yields."""

from __future__ import annotations

from typing import NamedTuple

from schemachk.results.finding import Severity
from schemachk.rule import Rule


class Cause(NamedTuple):
    """The defects of one rule, or only those of one `kind`."""

    rule: Rule
    kind: str | None = None


class Defect(NamedTuple):
    """Something wrong that one call showed. `script` is Python that fails until it is fixed; see `scripts.py`."""

    message: str
    fix: str
    script: str
    # Tells apart the defects of one rule. A call is shrunk only to calls that show the same kind.
    kind: str = ""
    # Set only if it is lower than the level of the rule.
    severity: Severity | None = None
    # It is not reported if the operator also has one of these defects.
    explained_by: tuple[Cause, ...] = ()
    # A finding normally shows one defect. Those with this flag are listed together, as both ends of a range are.
    is_combined: bool = False
    # Whether malformed input commonly causes it in a correct kernel, as it does a crash.
    is_fault: bool = False


class Claim(NamedTuple):
    """Something that the schema declares and that at least one call must show. `defect` is reported if none does.

    For a habit it is the other way round: `defect` is reported of a call that does not show what other calls do.
    """

    defect: Defect
    is_shown: bool
    # Whether it is a habit only if many of the calls show it. Otherwise one is enough.
    must_be_usual: bool = False


class Objection(NamedTuple):
    """Why a call is outside the operator's contract. `text` completes "on a call ..."."""

    text: str
    is_from_fake: bool = False
