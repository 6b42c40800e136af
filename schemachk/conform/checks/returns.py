"""Holds a result to the types that the schema declares."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.conform.checks.trial import EAGER, Facts, Problem, Trial, expression, named
from schemachk.schema.types import ListType, NamedType, OptionalType, Type
from schemachk.text import count

# What torch raises when it cannot convert what a Python kernel returned. It looks like a refusal.
_UNCONVERTIBLE = re.compile(r"Unable to cast|to return None but it returned|is not an instance of 'sequence'")


def unconvertible_result(trial: Trial) -> Iterator[Problem]:
    refusal = trial.seen["refused"]
    if trial.seen["is_from_dispatcher"] and _UNCONVERTIBLE.search(refusal) and "Expected a value" not in refusal:
        declared = trial.operator.schema.printed_returns
        yield Problem("return-type", f"the kernel returns something that is not `{declared}`", EAGER, "unconvertible")


def misfits(trial: Trial, results: Facts, kernel: str, script: str, variable: str) -> Iterator[Problem]:
    """`script` leaves the result of that kernel in `variable`."""
    returns = trial.operator.schema.returns
    if len(returns) > 1 and results[""].get("length") != len(returns):
        given = count(results[""].get("length", 1), "value")
        script += f"assert isinstance({variable}, (tuple, list)) and len({variable}) == {len(returns)}, {variable}\n"
        yield Problem("return-type", f"the {kernel} returns {given}, and the schema declares {len(returns)}", script)
        return
    # Compiled code leaves one of several results undefined when it was not asked for, and that arrives as None.
    may_be_undefined = trial.operator.is_compiled and (len(returns) > 1 or results[""]["type"] == "list")
    for index, declared in enumerate(returns):
        for path, expected in _mistyped(declared.type, trial.return_path(index), results):
            found = results[path]["type"]
            if found != "None" or not may_be_undefined:
                types = "torch.Tensor" if expected == "Tensor" else "(list, tuple)"
                check = f"assert isinstance({expression(path, result=variable)}, {types}), {variable}\n"
                message = f"the {kernel} gives {found} for {named(path)}, and the schema declares {expected}"
                yield Problem("return-type", message, script + check)


def _mistyped(type_: Type, path: str, results: Facts) -> Iterator[tuple[str, str]]:
    found = results[path]
    match type_:
        case OptionalType(element) if found["type"] != "None":
            yield from _mistyped(element, path, results)
        case ListType() if found["type"] != "list":
            yield path, "a list"
        case ListType(element):
            for index in range(found["length"]):
                yield from _mistyped(element, f"{path}[{index}]", results)
        case NamedType("Tensor") if found["type"] != "Tensor":
            yield path, "Tensor"
