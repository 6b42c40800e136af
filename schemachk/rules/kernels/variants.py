"""Checks out variants and in-place operators against their functional operator."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import Difference, Returned
from schemachk.domain.kernels.recipes import argument_of
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.defect import Cause, Claim, Defect
from schemachk.rules.kernels.differences import assert_close, describe_difference, real_differences
from schemachk.rules.kernels.rule_sets import CALLS, CLAIMS
from schemachk.rules.kernels.scripts import CALL_KERNEL, expression, operator_expression

_NOT_WRITTEN_FIX = "resize `out` and copy the result into it, whatever its strides"
# The kind of `out_mismatch` in which `out` already had the right shape.
_NOT_RESIZED = "not resized"


@CALLS.rule("out-not-written", "error")
def out_not_written(trial: Trial[Returned]) -> Iterator[Defect]:
    """An out variant leaves its out argument as it was.

    A runtime that plans memory, such as ExecuTorch, reads that argument and ignores what is returned.

    Example:
        The kernel runs out = x * x, which only rebinds the name.
    """
    if not trial.operator.outs:
        return
    for found in trial.seen.reference("functional").differences:
        if not _is_left_unwritten(trial, found):
            continue
        defect = Defect(f"`{found.path}` is left as it was", _NOT_WRITTEN_FIX, _assert_written(found.path))
        if found.expects_zero:
            # A kernel that adds to `out` also leaves it unchanged here.
            defect = defect._replace(kind="zero", explained_by=(Cause(out_mismatch, _NOT_RESIZED),))
        yield defect


@CLAIMS.also(out_not_written)
def _without_functional_operator(trial: Trial[Returned]) -> Iterator[Claim]:
    """The right values are unknown, but some call must change an out argument that the operator returns."""
    operator = trial.operator
    if operator.functional:
        return
    for name in operator.declared_outs:
        is_returned = any(result.alias == operator.arguments[name].alias for result in operator.schema.returns)
        if is_returned and name in trial.seen.inputs:
            defect = Defect(f"no call writes to `{name}`", _NOT_WRITTEN_FIX, _assert_written(name), kind=name)
            yield Claim(defect, trial.seen.inputs[name].is_written)


@CALLS.rule("out-mismatch", "error")
def out_mismatch(trial: Trial[Returned]) -> Iterator[Defect]:
    """An out variant writes something other than what its functional overload returns.

    Compilers and exporters swap one for the other.

    Example:
        add_scaled.out ignores alpha, or adds to what out held before.
    """
    if not trial.operator.outs:
        return
    for found in real_differences(trial, "functional"):
        if _is_left_unwritten(trial, found):
            continue
        message = describe_difference(found, "the functional overload")
        fix = "compute both overloads with one function"
        script = _compare_with_functional(trial, found)
        out = trial.seen.inputs[found.path]
        if out.before.shape == out.after.shape:
            yield Defect(message, fix, script, kind=_NOT_RESIZED)
        else:
            # A tensor that is resized and then not written holds arbitrary values.
            yield Defect(message, fix, script, kind="resized", explained_by=(Cause(out_not_written),))


@CALLS.rule("inplace-mismatch", "error")
def inplace_mismatch(trial: Trial[Returned]) -> Iterator[Defect]:
    """An in-place operator writes something other than what its functional operator returns.

    Users and compilers assume that `name_` and `name` differ only in where the result goes.

    Example:
        whole(x) truncates, and whole_(x) rounds down.
    """
    if trial.operator.outs:
        return
    for found in real_differences(trial, "functional"):
        message = describe_difference(found, "the functional operator")
        yield Defect(message, "compute both operators with one function", _compare_with_functional(trial, found))


def _is_left_unwritten(trial: Trial[Returned], found: Difference) -> bool:
    """A kernel that draws random numbers must still write them."""
    return not trial.seen.inputs[found.path].is_written and found.noise in (None, "random")


def _assert_written(path: str) -> str:
    now, fresh = expression(path), expression(path, "inputs()")
    return f'{CALL_KERNEL}assert not torch.equal({now}.cpu(), {fresh}.cpu()), "{argument_of(path)} is unchanged"\n'


def _compare_with_functional(trial: Trial[Returned], found: Difference) -> str:
    assert trial.operator.functional is not None
    removals = "".join(f'del other_args["{name}"]\n' for name in trial.operator.outs)
    functional = operator_expression(trial.operator.functional.name)
    return f"{CALL_KERNEL}other_args = inputs()\n{removals}other = {functional}(**other_args)\n{assert_close(found)}"
