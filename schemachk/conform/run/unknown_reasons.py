"""Why an operator is `unknown`, and what the user can do about it."""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.conform.inputs.initial import unsupported_argument
from schemachk.conform.inputs.search import InputSearch
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.results.conform import UnknownReason
from schemachk.text import count, listing

_GIVE_EXAMPLE = "give valid calls with `--examples FILE`; `schemachk record` makes that file from your tests"

INTERRUPTED = UnknownReason("the run was interrupted", "run it again")
NO_WORK = UnknownReason(
    "no call wrote a result or an argument",
    f"if the kernel refuses input without raising, {_GIVE_EXAMPLE}; if it only allocates, leave it out of the run",
)


def unrepeatable_crash(message: str) -> UnknownReason:
    reason = f"once, {message}, but no call does that again alone"
    return UnknownReason(reason, "look for a stray write with AddressSanitizer")


def cut_short(device: str, calls: int) -> UnknownReason:
    reason = f"crashes or device-side asserts ended its search on {device} after {count(calls, 'valid call')}"
    return UnknownReason(reason, f"check the input on the host first, or {_GIVE_EXAMPLE}")


def not_run(operator: OperatorUnderTest, searches: Sequence[InputSearch], devices: Sequence[str]) -> UnknownReason:
    """`searches` found no call with elements to work on. `devices` have a kernel that did not run."""
    if not searches:
        if absent := [device for device in devices if device != "meta"]:
            reason = f"it has a kernel only for {listing(absent)}"
            return UnknownReason(reason, f"run it on a machine with {listing(absent, 'or')}")
        return UnknownReason("it has no kernel for dense tensors on any device", "load the library that implements it")
    if (argument := unsupported_argument(operator)) and not operator.examples:
        return UnknownReason(f"no value can be made up for `{argument}`", _GIVE_EXAMPLE)
    if any(search.base is not None for search in searches):
        return UnknownReason("every call that it accepted seems to be malformed", _GIVE_EXAMPLE)
    if any(search.valid for search in searches):
        return UnknownReason("it accepted only empty tensors", _GIVE_EXAMPLE)
    obstacles = searches[0].obstacles
    if not obstacles:
        return UnknownReason("no call returned", _GIVE_EXAMPLE)
    if operator.examples:
        return UnknownReason(
            f"it refused even the example: {obstacles.first()}", "correct the call in the `--examples` file"
        )
    return UnknownReason(f"no valid call was found; the search did not get past {obstacles.furthest()}", _GIVE_EXAMPLE)
