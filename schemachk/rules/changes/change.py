"""What a rule of `diff` yields."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from schemachk.results.diff import Audience, CallFault
from schemachk.rules.changes.replay import EVERYONE
from schemachk.rules.changes.schema_pairs import SchemaPair

# For `Change.for_callers`: the calls are right as they are written, but what was saved or compiled from them is not.
NO_EDIT = "change no call"


class Change(NamedTuple):
    """One difference between OLD and NEW, and how to find out whom it breaks.

    Its finding has the rule's level if it breaks a consumer that the user chose. Otherwise the level is lower.
    """

    message: str
    fix: str
    # A rule about how calls bind gives the old schema with only this difference, and calls are replayed against it.
    isolated: SchemaPair | None = None
    # Any other rule says itself whom the change breaks, and whom it may break, depending on how the operator is used.
    faults: Mapping[Audience, CallFault] = {}
    risks: Mapping[Audience, CallFault] = {}
    # Only needed where the rule's subject has several operators.
    operator: str | None = None
    # Becomes `Finding.detail`. Allow lists store it, so it must stay the same in later releases.
    detail: str | None = None
    # When one operator has very many changes, those with the same rule and the same key are replayed only once.
    replay_key: Hashable = None
    # What callers can do if the change stays. `fix` is what the operator's author can do.
    for_callers: str = ""
    # Replaces `fix` if ExecuTorch or compiled callers break, since they never get a default filled in.
    fix_without_defaults: str = ""
    # Set if the operator seems to have been renamed.
    new_name: str | None = None


def for_all(fault: CallFault, audiences: Iterable[Audience] = EVERYONE) -> dict[Audience, CallFault]:
    return dict.fromkeys(audiences, fault)
