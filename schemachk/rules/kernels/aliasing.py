"""Checks what a call writes, and what memory its results share, against the schema's alias annotations."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from schemachk.domain.kernels.observations import Refused, Returned
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import tensors_among
from schemachk.rules.kernels.defect import Claim, Defect
from schemachk.rules.kernels.outputs import KernelOutput, fake_output, real_output
from schemachk.rules.kernels.rule_sets import ALL_CALLS, CALLS, CLAIMS, REFUSALS
from schemachk.rules.kernels.scripts import CALL_KERNEL, describe_path, describe_sizes, expression
from schemachk.rules.kernels.torch_errors import means_aliased_result
from schemachk.schema.types import Alias

# torch's tag for a composite operator whose schema is known to leave out its writes and aliases.
_EXEMPT_TAG = "maybe_aliasing_or_mutating"


@ALL_CALLS.rule("undeclared-mutation", "error")
def undeclared_mutation(trial: Trial[Returned]) -> Iterator[Defect]:
    """The kernel changes an argument that the schema does not mark as written.

    Compilers reorder, merge and drop calls that they assume to be pure, and autograd keeps the changed tensor for
    backward. A change of shape or strides counts too.

    Example:
        square(Tensor x) -> Tensor runs x.double().square_(), and double() does not copy a float64 tensor.
    """
    if _EXEMPT_TAG in trial.operator.tags:
        return
    inputs = trial.seen.inputs
    declared = {inputs[path].before.storage for path in inputs if trial.operator.argument_at(path).is_write} - {None}
    for path, (before, after, is_written) in inputs.items():
        if before.storage in declared:
            continue
        is_reshaped = (before.shape, before.stride) != (after.shape, after.stride)
        if not (is_written or is_reshaped) or trial.operator.argument_at(path).is_write:
            continue
        now, fresh = expression(path), expression(path, "inputs()")
        if is_reshaped:
            if before.shape != after.shape:
                aspect, old, new = "shape", before.shape, after.shape
            else:
                aspect, old, new = "stride", before.stride, after.stride
            action = f"changes the {aspect} of `{path}` from {describe_sizes(old)} to {describe_sizes(new)}"
            check = f"assert ({now}.shape, {now}.stride()) == ({fresh}.shape, {fresh}.stride())\n"
        else:
            action = f"writes to `{path}`"
            check = f"torch.testing.assert_close({now}.cpu(), {fresh}.cpu(), rtol=0, atol=0, equal_nan=True)\n"
        fix = "work on a copy, or declare the write with `Tensor(a!)` or `mutates_args`"
        yield Defect(f"the kernel {action}, which is not declared as written", fix, CALL_KERNEL + check)


_UNDECLARED_ALIAS_FIX = "return a copy, or declare the view with `Tensor(a)`"


@CALLS.rule("undeclared-alias", "error")
def undeclared_alias(trial: Trial[Returned]) -> Iterator[Defect]:
    """A result shares memory with an argument or another result, and the schema does not say so.

    Compiled code reuses or frees that memory while the other tensor still needs it. The fake kernel is checked
    for this too.

    Example:
        pack(Tensor x) -> Tensor returns x.contiguous(), which is x itself when x is contiguous.
    """
    if _EXEMPT_TAG in trial.operator.tags:
        return
    for output in (real_output(trial), fake_output(trial)):
        if output is not None:
            yield from undeclared_aliases(output)


def undeclared_aliases(output: KernelOutput) -> Iterator[Defect]:
    for path, other in _undeclared_sharing(output) if output.has_declared_types else ():
        subject = f"{describe_path(path)} of the {output.kernel}"
        message = f"{subject} shares memory with {describe_path(other)}, which the schema does not declare"
        check = f"assert not {_is_alias(output, path, other)}\n"
        yield Defect(message, _UNDECLARED_ALIAS_FIX, output.script + check, kind=output.kernel)


@REFUSALS.also(undeclared_alias)
def _rejected_by_custom_op(trial: Trial[Refused]) -> Iterator[Defect]:
    if means_aliased_result(trial.seen.error):
        message = "the kernel returns memory that an argument or another result has"
        yield Defect(message, _UNDECLARED_ALIAS_FIX, CALL_KERNEL)


def _undeclared_sharing(output: KernelOutput) -> Iterator[tuple[str, str]]:
    """The path of a result, and of an argument or an earlier result with the same storage."""
    unannotated = []
    for path, result in tensors_among(output.results).items():
        declared = output.operator.return_at(path)
        if declared is None or result.storage is None:
            continue
        if declared.alias is None:
            unannotated.append((path, result.storage))
        others = [other for other, argument in output.inputs.items() if argument.storage == result.storage]
        # If both have annotations that do not match, `false_alias` reports it.
        if not (declared.alias and any(output.operator.argument_at(other).alias for other in others)):
            yield from ((path, other) for other in others)
    for (earlier, earlier_storage), (later, later_storage) in combinations(unannotated, 2):
        if earlier_storage == later_storage:
            yield later, earlier


@CALLS.rule("false-alias", "error")
def false_alias(trial: Trial[Returned]) -> Iterator[Defect]:
    """The schema says that a result is an argument, or a view of one, and it is not.

    `Tensor(a!)` must always return that argument. `Tensor(a)` means only that it may share memory, so it is false
    if none of at least ten calls does.

    Example:
        crop.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!) returns a new tensor.
    """
    for claim in _declared_aliases(trial, written=True):
        if not claim.is_shown:
            yield claim.defect


@CLAIMS.also(false_alias)
def _declared_views(trial: Trial[Returned]) -> Iterator[Claim]:
    yield from _declared_aliases(trial, written=False)


def _declared_aliases(trial: Trial[Returned], written: bool) -> Iterator[Claim]:
    """A claim for each result that is annotated like `Tensor(a!)`, or like `Tensor(a)` if `written` is false."""
    operator = trial.operator
    for path, result in tensors_among(trial.seen.results).items():
        declared = operator.return_at(path)
        alias = declared.alias if declared else None
        if alias is None or alias.is_write != written or result.storage is None:
            continue
        output = real_output(trial)
        sources = {
            other: argument.storage
            for other, argument in output.inputs.items()
            if argument.storage is not None and _may_alias(alias, operator.argument_at(other).alias)
        }
        if not sources:
            continue
        subject, source = describe_path(path), describe_path(next(iter(sources)))
        if written:
            message = f"{subject} is not {source}, which `{declared}` says that it is"
        else:
            message = f"{subject} never shares memory with {source}, though `{declared}` says it may"
        fix = "return the argument or a view of it, or remove the alias annotation from the result"
        check = f"assert {' or '.join(_is_alias(output, path, other) for other in sources)}\n"
        yield Claim(Defect(message, fix, CALL_KERNEL + check, kind=str(alias)), result.storage in sources.values())


def _may_alias(result: Alias, argument: Alias | None) -> bool:
    return argument is not None and bool(result.before & argument.before or "*" in argument.after)


def _is_alias(output: KernelOutput, path: str, other: str) -> str:
    first, second = (expression(each, output.args_variable, output.result_variable) for each in (path, other))
    return f"torch._C._is_alias_of({first}, {second})"
