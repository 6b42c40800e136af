"""Why an operator is `unknown`, and what the user can do about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from schemachk.conform.inputs.initial import unsupported_argument
from schemachk.conform.inputs.search import InputSearch
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.results.conform import UnknownReason
from schemachk.text import listing

_GIVE_EXAMPLE = "give one valid call with `--examples FILE.py`, which holds `EXAMPLES = [(op, args, kwargs)]`"

INTERRUPTED = UnknownReason("the run was interrupted", "run it again")


def unrepeatable_crash(message: str) -> UnknownReason:
    reason = f"once, {message}, but no call does that again alone"
    return UnknownReason(reason, "look for a stray write with AddressSanitizer")


def not_run(operator: OperatorUnderTest, searches: Sequence[InputSearch], devices: Sequence[str]) -> UnknownReason:
    """`searches` found no call with elements to work on. `devices` have a kernel that did not run."""
    if not searches:
        if absent := [device for device in devices if device != "meta"]:
            reason = f"it has a kernel only for {listing(absent)}"
            return UnknownReason(reason, f"run it on a machine with {listing(absent, 'or')}")
        return UnknownReason("it has no kernel for dense tensors on any device", "load the library that implements it")
    if (argument := unsupported_argument(operator)) and not operator.examples:
        return UnknownReason(f"no value can be made up for `{argument}`", _GIVE_EXAMPLE)
    if any(search.valid for search in searches):
        return UnknownReason("it accepted only empty tensors", _GIVE_EXAMPLE)
    refusals = sum((search.refusals for search in searches), Counter[str]())
    if not refusals:
        return UnknownReason("no call returned", _GIVE_EXAMPLE)
    if operator.examples:
        reason = f"it refused even the example: {next(iter(refusals))}"
        return UnknownReason(reason, "correct the call in the `--examples` file")
    ((commonest, _),) = refusals.most_common(1)
    return UnknownReason(f"no valid call was found; its commonest refusal is {commonest}", _GIVE_EXAMPLE)
