"""Checks that a kernel stays inside its tensors, and writes all that it returns."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.memory import Dependence, count_elements
from schemachk.domain.kernels.observations import Death, DeviceFault, Killed, Returned
from schemachk.domain.kernels.recipes import argument_of
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import ScalarInfo, TensorInfo
from schemachk.probe.kernels import steps
from schemachk.rules.kernels import variants
from schemachk.rules.kernels.defect import Cause, Claim, Defect
from schemachk.rules.kernels.memory_scripts import CALL_GUARDED, padded_calls
from schemachk.rules.kernels.rule_sets import CALLS, DEATHS, HABITS
from schemachk.rules.kernels.scripts import CALL_KERNEL, describe_path, expression

_BOUNDS_FIX = "stop at the end of each tensor, also in the last block or vector; or refuse this input"
_WRITE_FIX = "write every element, or start from zeros; if this input is not supported, raise"
_WITH_EACH_POISON = "call(around=255, fresh=255)\ncall(around=123, fresh=123)\n"
_INDEX_DTYPES = ("int32", "int64", "bool")


@CALLS.rule("out-of-bounds", "error")
def out_of_bounds(trial: Trial[Returned]) -> Iterator[Defect]:
    """The kernel reads or writes outside a tensor.

    What happens then depends on what lies next to the tensor in memory, so tests pass and production fails. Each call
    is run with known bytes around its arguments and around what the kernel allocates.

    Example:
        A loop that handles 8 elements at a time, given 50
    """
    memory = trial.seen.memory
    for path, is_before in memory.overruns:
        tensor = "a tensor that it allocates" if path is None else describe_path(path)
        message = f"the kernel writes {'before the start' if is_before else 'past the end'} of {tensor}"
        script = padded_calls(trial.device, _WITH_EACH_POISON)
        yield Defect(message, _BOUNDS_FIX, script, kind="write", is_fault=True)
    for found in memory.dependences:
        if not found.is_fresh:
            tensor = describe_path(found.argument) if found.argument else "its arguments"
            message = f"the kernel reads outside {tensor}: {_describe_change(found)} with what lies there"
            yield Defect(message, _BOUNDS_FIX, _compare_poisoned(trial, found), kind="read", is_fault=True)


@DEATHS.also(out_of_bounds)
def _dies_beside_other_memory(trial: Trial[Death]) -> Iterator[Defect]:
    if not isinstance(trial.seen, Killed | DeviceFault):
        return
    if trial.seen.step == steps.GUARDED:
        message = "the kernel goes past the end of an argument, and dies if no memory is mapped there"
        yield Defect(message, _BOUNDS_FIX, CALL_GUARDED, kind="guard", is_fault=True)
    elif trial.seen.step == steps.PADDED:
        cause = trial.seen.signal if isinstance(trial.seen, Killed) else trial.seen.error
        message = f"the kernel dies with {cause} when the memory around its tensors holds other bytes"
        script = padded_calls(trial.device, _WITH_EACH_POISON)
        yield Defect(message, _BOUNDS_FIX, script, kind="death", is_fault=True)


@CALLS.rule("uninitialised-result", "error")
def uninitialised_result(trial: Trial[Returned]) -> Iterator[Defect]:
    """A result is partly unwritten, or depends on what newly allocated memory held.

    New memory is often zero in a test, and rarely in production. A result that is never written at all is taken to be
    a workspace. But a call that writes nothing is reported, if other calls do write.

    Example:
        The kernel allocates with at::empty, and its loop leaves out the last column of an odd width.
    """
    for found in trial.seen.memory.dependences:
        size = _size(trial, found.path)
        if found.is_fresh and found.unwritten < size:
            if found.unwritten:
                message = f"{found.unwritten:,} of the {size:,} elements of {describe_path(found.path)} are not written"
            else:
                message = f"{_describe_change(found)} with what newly allocated memory holds"
            yield _uninitialised(trial, found, message, kind="part")


@HABITS.also(uninitialised_result)
def _writes_its_results(trial: Trial[Returned]) -> Iterator[Claim]:
    """A kernel that refuses a call with a line in a log returns its results as they were allocated."""
    unwritten = [found for found in trial.seen.memory.dependences if _is_unwritten(trial, found.path)]
    if did_work(trial):
        yield Claim(Defect("", "", "", kind="all"), is_shown=True)
    elif unwritten:
        message = f"the kernel returns without writing {describe_path(unwritten[0].path)}, which other calls write"
        yield Claim(_uninitialised(trial, unwritten[0], message, kind="all"), is_shown=False)


@HABITS.also(variants.out_not_written)
def _fills_its_outputs(trial: Trial[Returned]) -> Iterator[Claim]:
    """An argument that other calls fill completely is an output, whatever it is called."""
    inputs = trial.seen.inputs
    # Indices or a mask may well select a part of it.
    if any(inputs[path].before.dtype in _INDEX_DTYPES for path in inputs.keys() - trial.seen.coverage.keys()):
        return
    for path, (replaced, left) in trial.seen.coverage.items():
        size = _size(trial, path)
        is_wholly_left = left == size
        if replaced + left < size or (is_wholly_left and did_work(trial)):
            continue
        part = (
            f"`{path}` is left as it was"
            if is_wholly_left
            else f"{left:,} of the {size:,} elements of `{path}` are left as they were"
        )
        defect = Defect(
            f"{part}, though other calls fill it", _WRITE_FIX, _assert_filled(path), kind=f"fills {path}", is_fault=True
        )
        is_declared = argument_of(path) in trial.operator.declared_outs
        yield Claim(defect, is_shown=not left, must_be_usual=not (is_declared and is_wholly_left))


def did_work(trial: Trial[Returned]) -> bool:
    """Whether the call gave anything: a change to an argument, a number, a view, or elements that were written."""
    seen = trial.seen
    for path, (before, after, is_written) in seen.inputs.items():
        is_reshaped = before != after and argument_of(path) not in trial.operator.declared_outs
        if is_reshaped or (is_written and not _is_unwritten(trial, path)):
            return True
        if before.is_empty and not after.is_empty and not _is_unwritten(trial, path):
            return True
    if any(coverage.replaced for coverage in seen.coverage.values()):
        return True
    written = {
        tensor.after.storage for path, tensor in seen.inputs.items() if trial.operator.argument_at(path).is_write
    }
    for path, result in seen.results.items():
        if isinstance(result, ScalarInfo) and result.type != "None":
            return True
        is_own = isinstance(result, TensorInfo) and not result.is_empty and result.storage not in written - {None}
        if is_own and not _is_unwritten(trial, path):
            return True
    return False


def is_faulty(trial: Trial[Returned]) -> bool:
    """Whether the call went out of bounds, or left a part of a result to chance."""
    memory = trial.seen.memory
    return memory.is_out_of_bounds or any(not _is_unwritten(trial, found.path) for found in memory.dependences)


def _is_unwritten(trial: Trial[Returned], path: str) -> bool:
    return any(found.path == path and found.unwritten == _size(trial, path) for found in trial.seen.memory.dependences)


def _size(trial: Trial[Returned], path: str) -> int:
    tensor = trial.seen.inputs[path].after if path in trial.seen.inputs else trial.seen.results.get(path)
    return count_elements(tensor) if isinstance(tensor, TensorInfo) else 0


def _describe_change(found: Dependence) -> str:
    poisoned, clean = found.values
    return f"{describe_path(found.path)} changes from {clean} to {poisoned}"


def _uninitialised(trial: Trial[Returned], found: Dependence, message: str, kind: str) -> Defect:
    causes = tuple(map(Cause, (out_of_bounds, variants.out_not_written, variants.out_mismatch)))
    if kind == "all":
        causes += (Cause(uninitialised_result, "part"),)
    return Defect(message, _WRITE_FIX, _compare_poisoned(trial, found), kind, explained_by=causes, is_fault=True)


def _compare_poisoned(trial: Trial[Returned], found: Dependence) -> str:
    poison = f"around=0, fresh={found.byte}" if found.is_fresh else f"around={found.byte}, fresh=0"
    actual, expected = expression(found.path), expression(found.path, "other_args", "other")
    calls = f"args, result = call({poison})\nother_args, other = call(around=0, fresh=0)\n"
    return padded_calls(trial.device, f"{calls}torch.testing.assert_close({actual}, {expected}, equal_nan=True)\n")


def _assert_filled(path: str) -> str:
    mine, other = expression(path), expression(path, "other_args")
    return (
        f"{CALL_KERNEL}other_args = inputs()\nout = {other}\nout.copy_(~out if out.dtype == torch.bool else out + 3)\n"
        f"op(**other_args)\ntorch.testing.assert_close({mine}, out, equal_nan=True)\n"
    )
