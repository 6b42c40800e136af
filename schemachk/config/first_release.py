"""Reads the `allow` entries in which the first release of schemachk stored a finding's message.

Its `--accept` did that for three rules. Those messages are part of a stored format, so this table never changes, even
when the rules' own messages do.
"""

from __future__ import annotations

import re

from schemachk.config.settings import AllowEntry

# For each rule, its message in the first release. The group, if there is one, has the words of the finding's `detail`.
_MESSAGES = {
    "kernel-removed": r"no longer has a kernel for (.+)",
    "backend-removed": r"the new build has no (\w+) kernels",
    "class-removed": r"this custom class was removed",
}


def without_stored_message(entry: AllowEntry) -> AllowEntry:
    """An entry that covers the same finding by its rule and `detail`. Any other entry is returned as it is."""
    if entry.message is None or entry.detail is not None:
        return entry
    for rule, pattern in _MESSAGES.items():
        if entry.rule in (None, rule) and (match := re.fullmatch(pattern, entry.message)):
            detail = re.sub(", | or ", " ", match[1]) if match.groups() else None
            return entry._replace(rule=rule, message=None, detail=detail)
    return entry
