"""Implements `==` and `hash` for `RuntimeCompatibilityInfo`."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

from schemachk.domain.runtime import Runtime
from schemachk.runtimes.snapshot import to_document


def digest(runtime: Runtime) -> bytes:
    """A hash of everything except the exported symbols, which take far longer to read than the rest."""
    return hashlib.sha256(json.dumps(to_document(replace(runtime, exports=None))).encode()).digest()


def have_equal_exports(one: Runtime, other: Runtime) -> bool:
    if one.exports is None or other.exports is None or one.exports is other.exports:
        return one.exports is other.exports
    return list(one.exports.rows()) == list(other.exports.rows())
