"""Holds a call to others that should give the same values: on dense inputs, of the functional twin, and on the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from schemachk.conform.checks.effects import unwritten_script
from schemachk.conform.checks.trial import (
    EAGER,
    Facts,
    Problem,
    Trial,
    equality,
    expression,
    named,
    strides_differ,
    strides_script,
    tensors_of,
)
from schemachk.conform.operators import Operator
from schemachk.conform.recipes import CONTIGUOUS, NOT_FINITE, Arguments, argument_of, tensors_in
from schemachk.conform.repro import operator_expression


def comparisons(operator: Operator, arguments: Arguments, device: str) -> dict[str, dict[str, Any]]:
    """What the probe is to compare this call with."""
    written = [name for name, argument in operator.arguments.items() if argument.is_write and name in arguments]
    everything = [(path, path) for path in ("", *written)]
    same = {"operator": operator.name, "device": device, "omitted": [], "dense": [], "pairs": everything}
    wanted: dict[str, dict[str, Any]] = {}
    if strided := _strided_inputs(operator, arguments):
        wanted["dense"] = {**same, "dense": strided}
    if operator.twin is not None:
        targets = operator.outs or written[:1]
        pairs = [(name, "" if len(targets) == 1 else f"[{index}]") for index, name in enumerate(targets)]
        wanted["twin"] = {**same, "operator": operator.twin.name, "omitted": operator.outs, "pairs": pairs}
    if device != "cpu" and operator.runs_on("cpu"):
        wanted["cpu"] = {**same, "device": "cpu"}
    return wanted


def _strided_inputs(operator: Operator, arguments: Arguments) -> list[str]:
    names = operator.arguments.keys()
    # To an operator that is handed strides, or that changes them, the layout is part of the input.
    if "storage_offset" in names or {"size", "stride"} <= names or "inplace_view" in operator.tags:
        return []
    tensors = tensors_in(arguments).items()
    return [path for path, t in tensors if t.actual_layout != CONTIGUOUS and argument_of(path) not in operator.outs]


def reference_problems(trial: Trial) -> Iterator[Problem]:
    compared = trial.seen["comparisons"]
    yield from _layout(trial, compared.get("dense", {}))
    yield from (_out if trial.operator.outs else _in_place)(trial, compared.get("twin", {}))
    yield from _device(trial, compared.get("cpu", {}))


def _real(trial: Trial, compared: Facts) -> Iterator[Facts]:
    # The maximum or the order of values among which is a NaN depends on the order in which they are met.
    has_nan = any(tensor.fill in NOT_FINITE for tensor in trial.call.tensors().values())
    for found in compared.get("differences", ()):
        if not found["noise"] and not (has_nan and found["aspect"] == "value" and "nan" not in found["values"]):
            yield found


def _contrast(found: Facts, reference: str) -> str:
    verb = {"value": "holds", "shape": "has shape", "dtype": "has dtype"}[found["aspect"]]
    return f"{named(found['path'])} {verb} {found['values'][0]} where {reference} gives {found['values'][1]}"


def _closeness(found: Facts) -> str:
    mine, theirs = expression(found["path"]), expression(found["reference"], "other_args", "other")
    limits = f"rtol={found['tolerance']:g}, atol={found['tolerance']:g}, equal_nan=True"
    cast = f".to({mine}.dtype)" if argument_of(found["path"]) else ""
    return f"torch.testing.assert_close({mine}.cpu(), {theirs}.cpu(){cast}, {limits})\n"


def _layout(trial: Trial, compared: Facts) -> Iterator[Problem]:
    for found in _real(trial, compared):
        if found["path"] and "[0]" in found["values"]:
            continue  # a by-product that a fast path leaves empty
        copies = (expression(path, "other_args") for path in _strided_inputs(trial.operator, trial.arguments))
        script = "other_args = inputs()\n"
        script += "".join(f"{copy} = {copy}.clone(memory_format=torch.contiguous_format)\n" for copy in copies)
        script += f"other = op(**other_args)\n{_closeness(found)}"
        yield Problem("layout-dependent", _contrast(found, "a contiguous copy of the input"), EAGER + script)


def _twin_script(trial: Trial, found: Facts) -> str:
    assert trial.operator.twin is not None
    removals = "".join(f'del other_args["{name}"]\n' for name in trial.operator.outs)
    twin = operator_expression(trial.operator.twin.name)
    return f"{EAGER}other_args = inputs()\n{removals}other = {twin}(**other_args)\n{_closeness(found)}"


def _out(trial: Trial, compared: Facts) -> Iterator[Problem]:
    real = list(_real(trial, compared))
    for found in compared.get("differences", ()):
        path = found["path"]
        seen = trial.seen["inputs"][path]
        if not seen["is_written"] and found["noise"] in (None, "random"):
            problem = Problem("out-not-written", f"{named(path)} is left as it was", unwritten_script(path))
            # A kernel that adds to `out` also leaves it as it was, where the result is zero.
            is_zero = found["values"][1].lstrip("-") in ("0", "0+0j")
            yield problem._replace(kind="zero", unless=("out-mismatch/sized",)) if is_zero else problem
        elif found in real:
            message = _contrast(found, "the functional overload")
            problem = Problem("out-mismatch", message, _twin_script(trial, found), "sized")
            # What is not written after a resize holds anything.
            is_resized = seen["before"].get("shape") != seen["after"].get("shape")
            yield problem._replace(kind="resized", unless=("out-not-written",)) if is_resized else problem


def _in_place(trial: Trial, compared: Facts) -> Iterator[Problem]:
    for found in _real(trial, compared):
        yield Problem("inplace-mismatch", _contrast(found, "the functional operator"), _twin_script(trial, found))


def _device(trial: Trial, compared: Facts) -> Iterator[Problem]:
    script = f'{EAGER}other_args = inputs("cpu")\nother = op(**other_args)\n'
    results, on_cpu = trial.seen["results"], compared.get("results", {})

    def mismatch(message: str, check: str, kind: str) -> Problem:
        return Problem("device-mismatch", f"on {trial.device}, {message}", script + check, kind)

    for found in _real(trial, compared):
        yield mismatch(_contrast(found, "the CPU"), _closeness(found), found["aspect"])
    inputs = trial.seen["inputs"]
    are_laid_out_alike = all("stride" in seen["before"] for seen in inputs.values())
    for path, theirs in on_cpu.items():
        mine, here, there = results.get(path, theirs), expression(path), expression(path, result="other")
        if (mine["type"], mine.get("length")) != (theirs["type"], theirs.get("length")):
            check = equality(f"type({here})", f"type({there})") + equality(f"len({here})", f"len({there})") * (
                "length" in mine
            )
            yield mismatch(f"{named(path)} is of another type or length than on the CPU", check, "type")
        elif mine.get("value") != theirs.get("value") and compared["is_repeatable"]:
            yield mismatch(
                f"{named(path)} is {mine['value']} where the CPU gives {theirs['value']}",
                equality(here, there),
                "value",
            )
        elif (
            are_laid_out_alike
            and mine.get("shape") == theirs.get("shape")
            and _unexplained_strides(trial, path, theirs)
        ):
            message = f"{named(path)} has strides {mine['stride']} where the CPU gives {theirs['stride']}"
            yield mismatch(message, strides_script(here, there), "stride")
    if trial.device != "cpu" and "results" not in trial.seen["fake"]:
        for path, facts in tensors_of(results).items():
            if facts["device"] != trial.device:
                check = f"assert {expression(path)}.device.type == {trial.device!r}\n"
                yield Problem(
                    "device-mismatch", f"on {trial.device}, {named(path)} is on {facts['device']}", EAGER + check
                )


def _unexplained_strides(trial: Trial, path: str, on_cpu: Facts) -> bool:
    """Devices may differ in strides as long as the fake kernel knows, and that has its own rule."""
    return (
        path in trial.seen["results"]
        and "results" not in trial.seen["fake"]
        and strides_differ(trial.seen["results"][path], on_cpu)
    )
