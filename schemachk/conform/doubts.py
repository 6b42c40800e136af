"""Why an operator is `unknown`, and how the user can help."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from schemachk.conform.drafts import unsupported
from schemachk.conform.explore import Explorer
from schemachk.conform.operators import Operator
from schemachk.results.conform import Doubt
from schemachk.text import listing

_GIVE_EXAMPLE = "give one valid call with `--examples FILE.py`, which holds `EXAMPLES = [(op, args, kwargs)]`"

INTERRUPTED = Doubt("the run was interrupted", "run it again")


def stray_death(message: str) -> Doubt:
    return Doubt(f"once, {message}, but no call does that again alone", "look for a stray write with AddressSanitizer")


def doubt_of(operator: Operator, explorers: Sequence[Explorer], not_run: Sequence[str]) -> Doubt:
    """`explorers` are those of the devices that were tried in vain."""
    if not explorers:
        if devices := [device for device in not_run if device != "meta"]:
            return Doubt(
                f"it has a kernel only for {listing(devices)}", f"run it on a machine with {listing(devices, 'or')}"
            )
        return Doubt("it has no kernel for dense tensors on any device", "load the library that implements it")
    if (argument := unsupported(operator)) and not operator.examples:
        return Doubt(f"no value can be made up for `{argument}`", _GIVE_EXAMPLE)
    if any(explorer.valid for explorer in explorers):
        return Doubt("it accepted only empty tensors", _GIVE_EXAMPLE)
    refusals = sum((explorer.refusals for explorer in explorers), Counter[str]())
    if not refusals:
        return Doubt("no call returned", _GIVE_EXAMPLE)
    if operator.examples:
        return Doubt(
            f"it refused even the example: {next(iter(refusals))}", "correct the call in the `--examples` file"
        )
    return Doubt(f"no valid call was found; its commonest refusal is {refusals.most_common(1)[0][0]}", _GIVE_EXAMPLE)
