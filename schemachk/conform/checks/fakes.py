"""Holds the fake kernel to the real one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from schemachk.conform.checks.effects import undeclared_aliases
from schemachk.conform.checks.returns import misfits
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
)

FAKE = """\
mode = FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False)
to_fake = lambda tensor: mode.from_tensor(tensor, static_shapes=True)
fake_args = tree_map_only(torch.Tensor, to_fake, inputs())
with mode:
    fake = op(**fake_args)
"""
_BOTH = EAGER + FAKE

_MISSING = re.compile(r"^UnsupportedOperatorException|no fake impl|no abstract impl|with arguments from the 'Meta'")
# An operator with one of these tags says that it cannot be traced, and torch raises the exception in its place.
_DECLINED = {
    "DataDependentOutputException": "data_dependent_output",
    "DynamicOutputShapeException": "dynamic_output_shape",
}


def has_run(trial: Trial) -> bool:
    fake = trial.seen["fake"]
    return "results" in fake or ("raised" in fake and not _is_declined(trial) and not _MISSING.search(fake["raised"]))


def _is_declined(trial: Trial) -> bool:
    return _DECLINED.get(trial.seen["fake"]["raised"].partition(":")[0]) in trial.operator.tags


def fake_problems(trial: Trial) -> Iterator[Problem]:
    fake = trial.seen["fake"]
    if "raised" in fake:
        if _MISSING.search(fake["raised"]):
            whose = "an operator that it calls has" if _is_another(trial, fake["raised"]) else "it has"
            yield Problem("meta-missing", f"{whose} no fake or Meta kernel", FAKE)
        elif not _is_declined(trial):
            message = f"the fake kernel raises on an input that the real one accepts: {fake['raised']}"
            yield Problem("meta-error", message, _BOTH, fake["raised"].partition(":")[0])
    elif "results" in fake:
        if wrong := list(misfits(trial, fake["results"], "fake kernel", FAKE, "fake")):
            yield from wrong
            return
        yield from undeclared_aliases(
            trial, fake["inputs"], fake["results"], "fake kernel", FAKE, ("fake_args", "fake")
        )
        for path, real in trial.seen["results"].items():
            if path in fake["results"] and trial.operator.schema.returns:
                yield from _differences(path, real, fake["results"][path])


def _is_another(trial: Trial, error: str) -> bool:
    return error.startswith("Unsupported") and trial.operator.schema.base_name.replace("::", ".") + "." not in error


def _differences(path: str, real: Facts, fake: Facts) -> Iterator[Problem]:
    mine, theirs = expression(path), expression(path, result="fake")

    def differs(rule: str, aspect: str, script: str) -> Problem:
        shown = (_show(real.get(aspect)), _show(fake.get(aspect)))
        return Problem(
            rule, f"the {aspect} of {named(path)} is {shown[0]}, and the fake's is {shown[1]}", _BOTH + script
        )

    if real["type"] != fake["type"]:
        if "None" in (real["type"], fake["type"]) or "Tensor" in (real["type"], fake["type"]):
            tests = (f"isinstance({value}, torch.Tensor)" for value in (mine, theirs))
            yield differs("return-type", "type", f"assert ({mine} is None) == ({theirs} is None)\n" + equality(*tests))
    elif real.get("length") != fake.get("length"):
        yield differs("meta-shape", "length", equality(f"len({mine})", f"len({theirs})"))
    elif isinstance(fake.get("value"), dict):
        yield from _out_of_bounds(named(path), real["value"], fake["value"], mine, theirs)
    elif "value" in fake and real["value"] != fake["value"]:
        yield differs("meta-error", "value", equality(mine, theirs))._replace(kind="value", severity="warning")
    elif real["type"] == "Tensor":
        if real["dtype"] != fake["dtype"]:
            yield differs("meta-dtype", "dtype", equality(f"{mine}.dtype", f"{theirs}.dtype"))
        if real["device"] != fake["device"]:
            yield differs("meta-device", "device", equality(f"{mine}.device.type", f"{theirs}.device.type"))
        shape, claimed = real.get("shape", ()), fake.get("shape", ())
        sizes = list(enumerate(zip(shape, claimed, strict=False)))
        if len(shape) != len(claimed):
            yield differs("meta-shape", "shape", equality(f"{mine}.dim()", f"{theirs}.dim()"))
        elif wrong := [axis for axis, (size, said) in sizes if isinstance(said, int) and size != said]:
            yield differs("meta-shape", "shape", equality(f"{mine}.shape[{wrong[0]}]", f"{theirs}.shape[{wrong[0]}]"))
        else:
            if strides_differ(real, fake):
                yield differs("meta-stride", "stride", strides_script(mine, theirs))
            for axis, (size, said) in sizes:
                if isinstance(said, dict):
                    subject = f"size {axis} of {named(path)}"
                    yield from _out_of_bounds(subject, size, said, f"{mine}.shape[{axis}]", f"{theirs}.shape[{axis}]")


def _out_of_bounds(subject: str, real: int, claim: Facts, mine: str, theirs: str) -> Iterator[Problem]:
    lowest, highest = claim["lowest"], claim["highest"]
    for end, is_past in (
        ("lower", lowest is not None and real < lowest),
        ("upper", highest is not None and real > highest),
    ):
        if is_past:
            script = (
                f"bounds = mode.shape_env.bound_sympy({theirs}.node.expr)\nassert {mine} in bounds, ({mine}, bounds)\n"
            )
            bound = lowest if end == "lower" else highest
            yield Problem(
                "meta-error", f"{subject} can be {real}, past the fake's {end} bound of {bound}", _BOTH + script, end
            )


def _show(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_show, value))}]"
    return str(value["symbol"] if isinstance(value, dict) else value)
