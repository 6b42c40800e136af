"""Checks a call against values from elsewhere: the user's reference, or the results in a calls file."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite
from typing import NamedTuple

from schemachk.domain.kernels.observations import Death, DeviceAssert, Hung
from schemachk.domain.kernels.saved_calls import Compared, SavedCall, ValueDifference
from schemachk.location import Location
from schemachk.rule import RuleSet
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.scripts import CALL_KERNEL, describe_path, expression, operator_expression
from schemachk.schema.dtypes import DTYPE_NUMBERS

_PACKAGE = "schemachk.rules.kernels"
_RESULT = "return"
_CHECKSUM = """\
numbers = {numbers}.double().cpu().flatten().nan_to_num(7, 7, 7)
weights = torch.arange(len(numbers)).square() % 251 % 4 * 2 - 3
actual = (numbers * weights)[{start}:{end}].sum().item()
"""


class ReferenceCheck(NamedTuple):
    """A call that was compared with the function for `operator` in `file`."""

    seen: Compared
    operator: str
    file: str


class Replay(NamedTuple):
    """The call at `location` in a calls file, made again."""

    seen: Compared | Death | DeviceAssert
    location: Location | None


REFERENCE_CHECKS: RuleSet[ReferenceCheck, Defect] = RuleSet("conform", _PACKAGE)
REPLAYS: RuleSet[Replay, Defect] = RuleSet("conform", _PACKAGE)


@REFERENCE_CHECKS.rule("reference-mismatch", "error")
def reference_mismatch(check: ReferenceCheck) -> Iterator[Defect]:
    """The kernel gives other values or another shape than its function in the `--reference` file.

    Rounding and ties do not count. Nor does a call on which the reference raises or has no finite value.

    Example:
        A prefix sum that starts again after each block of 2,048 elements
    """
    if (found := check.seen.difference) is None:
        return
    script = (
        f"{CALL_KERNEL}references = runpy.run_path({check.file!r})['REFERENCES']\n"
        f"reference = next(f for key, f in references.items() if key in {_keys(check.operator)})\n"
        f"other_args = inputs()\nother = reference({found.passed})\n"
    )
    if found.aspect == "shape":
        message = f"{_subject(found)} has {found.actual} where the reference gives {found.expected}"
        outline = (
            "outline = lambda value: len(value) if isinstance(value, (list, tuple)) else getattr(value, 'shape', ())"
        )
        mine, theirs = f"outline({_output(found)})", f"outline({found.reference})"
        script += f"{outline}\nassert {_output(found)} is not None\nassert {mine} == {theirs}, ({mine}, {theirs})\n"
    else:
        message = f"{_element(found)} is {_number(found.actual)} where the reference gives {_number(found.expected)}"
        expected = _element_source(found, f"torch.as_tensor({found.reference}){_cast(found)}")
        script += f"actual = {_element_source(found)}\nexpected = {expected}\n{_assert_close(found)}"
    yield Defect(message, "correct the kernel, or make it refuse this input; or else correct the reference", script)


@REPLAYS.rule("behaviour-changed", "error")
def behaviour_changed(replay: Replay) -> Iterator[Defect]:
    """A call gives other values, dtypes or shapes than those saved in the `--against` file, or now fails.

    The schema may be the same, so `diff` sees nothing, and saved models run with the new behaviour. Rounding, random
    numbers, uninitialised values and input that is newly accepted are no change.

    Example:
        A division that rounded towards zero now rounds down.
    """
    fix = f"restore what the call at {replay.location} gave; if the change is intended, save the file again"
    seen = replay.seen
    if isinstance(seen, Hung):
        alarm = f"faulthandler.dump_traceback_later({seen.seconds:g}, exit=True)\n"
        yield Defect(f"a call that returned now takes over {seen.seconds:g} seconds", fix, alarm + CALL_KERNEL)
    elif not isinstance(seen, Compared):
        yield Defect("a call that returned now crashes", fix, CALL_KERNEL)
    elif seen.difference is not None:
        message, check = _describe_change(seen.difference)
        yield Defect(message, fix, CALL_KERNEL + check)


def removed_operator(call: SavedCall) -> Defect:
    """The case of `behaviour-changed` in which there is no operator to call."""
    fix = "define it again; if the change is intended, save the file again"
    return Defect("it has saved calls, and no longer exists", fix, f"{operator_expression(call.operator)}\n")


def _describe_change(found: ValueDifference) -> tuple[str, str]:
    """The message, and the end of the script."""
    output, subject = _output(found), _subject(found)
    match found.aspect:
        case "refusal":
            return f"a call that returned now raises {found.actual}", ""
        case "type":
            return f"{subject} is {found.actual}, and was {found.expected}", _assert_type(output, str(found.expected))
        case "shape" if found.output["type"] == "list":
            message = f"{subject} has length {str(found.actual)[1:-1]}, and had {str(found.expected)[1:-1]}"
            return message, f"assert [len({output})] == {found.expected}, len({output})\n"
        case "shape":
            check = f"assert list({output}.shape) == {found.expected}, {output}.shape\n"
            return f"{subject} has shape {found.actual}, and had {found.expected}", check
        case "checksum":
            numbers = f"torch.view_as_real({output})" if _is_complex(found) else output
            actual = _CHECKSUM.format(numbers=numbers, start=found.position, end=found.end)
            message = f"{subject} has other values between {_position(found)} and {_position(found, found.end - 1)}"
        case _:
            actual = f"actual = {_element_source(found)}\n"
            message = f"{_element(found)} is {_number(found.actual)}, and was {_number(found.expected)}"
    saved = float(found.expected)
    return (
        message,
        f"{actual}expected = {saved if isfinite(saved) else f'float({str(saved)!r})'}\n{_assert_close(found)}",
    )


def _assert_type(output: str, name: str) -> str:
    """`name` is a dtype, a type, or the `repr` of a string."""
    if name == "list":
        return f"assert isinstance({output}, (list, tuple))\n"
    if name in DTYPE_NUMBERS and name not in ("int", "float", "bool"):
        return f"assert {output}.dtype == torch.{name}, {output}.dtype\n"
    is_bool_tensor = f" or {output}.dtype == torch.bool" if name == "bool" else ""
    return f"assert {name!r} in (type({output}).__name__, repr({output})){is_bool_tensor}\n"


def _keys(operator: str) -> str:
    """The ways in which REFERENCES may name it."""
    default = "" if "." in operator else f"{operator + '.default'!r}, "
    return f"({operator!r}, {default}op, op.overloadpacket)"


def _path(found: ValueDifference) -> str:
    name, bracket, rest = found.path.partition("[")
    return bracket + rest if name == _RESULT else found.path


def _subject(found: ValueDifference) -> str:
    return describe_path(_path(found))


def _output(found: ValueDifference) -> str:
    return expression(_path(found))


def _is_complex(found: ValueDifference) -> bool:
    return "complex" in found.output["type"]


def _position(found: ValueDifference, index: int | None = None) -> list[int]:
    rest = (found.position if index is None else index) // (2 if _is_complex(found) else 1)
    position: list[int] = []
    for size in reversed(found.output.get("shape", ())):
        rest, within = divmod(rest, size)
        position.insert(0, within)
    return position


def _element(found: ValueDifference) -> str:
    element = f"element {_position(found)} of {_subject(found)}" if _position(found) else _subject(found)
    return f"the {('real', 'imaginary')[found.position % 2]} part of {element}" if _is_complex(found) else element


def _element_source(found: ValueDifference, value: str | None = None) -> str:
    value = value or _output(found)
    if position := _position(found):
        value += str(position)
    return f"float({value}.{('real', 'imag')[found.position % 2]})" if _is_complex(found) else f"float({value})"


def _cast(found: ValueDifference) -> str:
    return f".to({_output(found)}.dtype)" if "shape" in found.output else ""


def _number(number: str | float) -> str:
    return f"{number:.0f}" if float(number).is_integer() and abs(float(number)) < 2**63 else f"{number:.6g}"


def _assert_close(found: ValueDifference) -> str:
    return f"torch.testing.assert_close(actual, expected, rtol=0, atol={found.allowed:.3g}, equal_nan=True)\n"
