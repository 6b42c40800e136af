"""Checks results against the types that the schema declares."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import Refused, Returned
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.fakes import describe_mismatch, real_and_fake
from schemachk.rules.kernels.outputs import KernelOutput, ValuePair, fake_output, real_output
from schemachk.rules.kernels.rule_sets import ALL_CALLS, CALLS, FAKE_VALUES, REFUSALS
from schemachk.rules.kernels.scripts import CALL_BOTH, CALL_KERNEL, assert_equal, describe_path, expression
from schemachk.rules.kernels.torch_errors import means_unconvertible_result
from schemachk.schema.types import ListType
from schemachk.text import count

_FIX = "return what the schema declares, or declare `Tensor?` for a result that may be None"


@ALL_CALLS.rule("return-type", "error")
def return_type(trial: Trial[Returned]) -> Iterator[Defect]:
    """A kernel returns another type, or another number of values, than the schema declares.

    The dispatcher lets some of these through, and the caller fails later. The fake kernel is checked too.

    Example:
        maybe_abs(Tensor x, bool skip) -> Tensor returns None when skip is true.
    """
    yield from wrong_types(real_output(trial))


@CALLS.also(return_type)
def _of_fake_kernel(trial: Trial[Returned]) -> Iterator[Defect]:
    if fake := fake_output(trial):
        yield from wrong_types(fake)


@FAKE_VALUES.also(return_type)
def _differs_from_fake(pair: ValuePair) -> Iterator[Defect]:
    """Both may fit the schema, as a tensor and None fit `Tensor?`. Numbers of different types do no harm."""
    types = {pair.real.type, pair.fake.type}
    if len(types) > 1 and types & {"None", "Tensor"}:
        real, fake = real_and_fake(pair)
        script = f"{CALL_BOTH}assert ({real} is None) == ({fake} is None)\n"
        script += assert_equal(f"isinstance({real}, torch.Tensor)", f"isinstance({fake}, torch.Tensor)")
        yield Defect(describe_mismatch(pair, "type", pair.real.type, pair.fake.type), _FIX, script)


@REFUSALS.also(return_type)
def _rejected_by_dispatcher(trial: Trial[Refused]) -> Iterator[Defect]:
    if trial.seen.is_from_dispatcher and means_unconvertible_result(trial.seen.error):
        message = f"the kernel returns something that is not `{trial.operator.schema.printed_returns}`"
        yield Defect(message, _FIX, CALL_KERNEL, kind="unconvertible")


def wrong_types(output: KernelOutput) -> Iterator[Defect]:
    result = output.result_variable
    if not output.has_declared_count:
        declared = len(output.operator.schema.returns)
        given = count(output.result_count, "value")
        check = f"assert isinstance({result}, (tuple, list)) and len({result}) == {declared}, {result}\n"
        message = f"the {output.kernel} returns {given}, and the schema declares {declared}"
        yield Defect(message, _FIX, output.script + check)
        return
    for path, type_ in output.mistyped_results():
        expected, classes = ("a list", "(list, tuple)") if isinstance(type_, ListType) else ("Tensor", "torch.Tensor")
        found = output.results[path].type
        message = f"the {output.kernel} gives {found} for {describe_path(path)}, and the schema declares {expected}"
        check = f"assert isinstance({expression(path, result=result)}, {classes}), {result}\n"
        yield Defect(message, _FIX, output.script + check)
