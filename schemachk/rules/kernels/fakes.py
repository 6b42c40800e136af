"""Checks the fake kernel against the real one."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from schemachk.domain.kernels.observations import Death, FakeRaised, FakeReturned, Observation, RaisedError, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import TensorRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import DynamicSize, ListInfo, ScalarInfo, TensorInfo, tensors_among
from schemachk.probe.kernels import steps
from schemachk.results.finding import Severity
from schemachk.rules.kernels import torch_errors
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.outputs import TensorPair, ValuePair, strides_differ
from schemachk.rules.kernels.rule_sets import CALLS, DEATHS, FAKE_TENSORS, FAKE_VALUES
from schemachk.rules.kernels.scripts import (
    CALL_BOTH,
    CALL_FAKE,
    assert_equal,
    assert_same_strides,
    describe_path,
    describe_sizes,
    expression,
)

# The kind of `meta_error` in which the fake kernel refuses the call on purpose.
REFUSED_BY_FAKE = "refused"
_SHAPE_FIX = "compute the shape in the fake kernel as the real one does"
_MISSING_FIX = "register one with `torch.library.register_fake`"


@FAKE_TENSORS.rule("meta-shape", "error")
def meta_shape(pair: TensorPair) -> Iterator[Defect]:
    """The fake kernel gives a result another shape than the real kernel does.

    torch.compile and torch.export plan memory and later operators by the fake's shape. The compiled program then
    fails an assertion, or reads the wrong elements.

    Example:
        The kernel returns x + bias, which broadcasts. The fake returns torch.empty_like(x).
    """
    if wrong := _wrong_part_of_shape(pair):
        message = describe_mismatch(pair, "shape", describe_sizes(pair.real.shape), describe_sizes(pair.fake.shape))
        yield Defect(message, _SHAPE_FIX, _compare(pair, f"{{}}.{wrong}"))


@FAKE_VALUES.also(meta_shape)
def _list_length(pair: ValuePair) -> Iterator[Defect]:
    if isinstance(pair.real, ListInfo) and isinstance(pair.fake, ListInfo) and pair.real.length != pair.fake.length:
        message = describe_mismatch(pair, "length", pair.real.length, pair.fake.length)
        yield Defect(message, _SHAPE_FIX, _compare(pair, "len({})"))


@FAKE_TENSORS.rule("meta-dtype", "error")
def meta_dtype(pair: TensorPair) -> Iterator[Defect]:
    """The fake kernel gives a result another dtype than the real kernel does.

    Compiled code reads the real result's bytes as the fake's dtype.

    Example:
        The kernel returns x / 2, which is float32 for integers. The fake returns torch.empty_like(x).
    """
    if pair.real.dtype != pair.fake.dtype:
        message = describe_mismatch(pair, "dtype", pair.real.dtype, pair.fake.dtype)
        fix = "give the fake result the real one's dtype, or make the kernel refuse this dtype"
        yield Defect(message, fix, _compare(pair, "{}.dtype"))


@FAKE_TENSORS.rule("meta-stride", "error")
def meta_stride(pair: TensorPair) -> Iterator[Defect]:
    """The fake kernel gives a result other strides than the real kernel does.

    Inductor indexes the real result by the fake's strides. Axes of size 1 and empty tensors are not compared.

    Example:
        The kernel returns a contiguous tensor. The fake returns torch.empty_like(x), which keeps a transposition.
    """
    if strides_differ(pair.real, pair.fake) and not _wrong_part_of_shape(pair):
        message = describe_mismatch(pair, "stride", describe_sizes(pair.real.stride), describe_sizes(pair.fake.stride))
        fix = "make both kernels return the same layout, for instance a contiguous one"
        yield Defect(message, fix, CALL_BOTH + assert_same_strides(*real_and_fake(pair)))


@FAKE_TENSORS.rule("meta-device", "error")
def meta_device(pair: TensorPair) -> Iterator[Defect]:
    """The fake kernel puts a result on another device than the real kernel does.

    Compiled code hands the result to kernels of the wrong device.

    Example:
        The fake returns torch.empty(x.shape), which is on the CPU whatever the device of x.
    """
    if pair.real.device != pair.fake.device:
        message = describe_mismatch(pair, "device", pair.real.device, pair.fake.device)
        fix = "create each result on the input's device in both kernels, as `x.new_empty` does"
        yield Defect(message, fix, _compare(pair, "{}.device.type"))


@CALLS.rule("meta-missing", "error")
def meta_missing(trial: Trial[Returned]) -> Iterator[Defect]:
    """The operator has no fake or Meta kernel.

    A program that calls it cannot be compiled or exported. Each overload needs its own, unless it only writes to
    its arguments and returns nothing. It is a warning for a codec, which takes or returns a string of bytes, in a
    namespace with no fake kernel at all: such operators run in data loaders, and not in compiled graphs.

    Example:
        register_fake("mylib::shift") is there, and register_fake("mylib::shift.Tensor") is not.
    """
    fake = trial.seen.fake
    if isinstance(fake, FakeRaised) and is_missing(fake, trial.operator):
        defect = missing_fake(fake.error, trial.operator, CALL_FAKE)
        yield defect._replace(severity=_severity_of_missing(trial, tensors_among(trial.seen.results).values()))


@DEATHS.also(meta_missing)
def _kernel_dies_on_fake_tensors(trial: Trial[Death]) -> Iterator[Defect]:
    if trial.seen.step == steps.FAKE and not trial.operator.has_fake:
        message = "it has no fake or Meta kernel, and its kernel dies on fake tensors"
        yield Defect(message, _MISSING_FIX, CALL_FAKE, severity=_severity_of_missing(trial, ()))


def _severity_of_missing(trial: Trial[Observation], results: Collection[TensorInfo]) -> Severity | None:
    is_codec = _is_byte_string(trial.call.tensors().values()) or _is_byte_string(results)
    return "warning" if is_codec and not trial.operator.has_fakes_in_namespace else None


def _is_byte_string(tensors: Collection[TensorRecipe | TensorInfo]) -> bool:
    return len(tensors) == 1 and all(each.dtype == "uint8" and len(each.shape or ()) == 1 for each in tensors)


def is_missing(fake: FakeRaised, operator: OperatorUnderTest) -> bool:
    """With no fake kernel, torch runs a composite kernel on the fake tensors. If that fails, one is needed."""
    if torch_errors.is_declared_by_tag(fake.error, operator):
        return False
    return torch_errors.means_no_fake_kernel(fake.error) or not operator.has_fake


def missing_fake(error: RaisedError, operator: OperatorUnderTest, script: str) -> Defect:
    if not torch_errors.means_no_fake_kernel(error):
        message = f"it has no fake or Meta kernel, and on fake tensors its kernel raises {error}"
        return Defect(message, _MISSING_FIX, script)
    subject = "an operator that it calls" if torch_errors.names_another_operator(error, operator) else "it"
    return Defect(f"{subject} has no fake or Meta kernel", _MISSING_FIX, script)


_ERROR_FIX = (
    "accept in the fake all that the kernel accepts; for a size that depends on data, "
    "use `torch.library.get_ctx().new_dynamic_size()` with bounds that hold"
)


@CALLS.rule("meta-error", "error")
def meta_error(trial: Trial[Returned]) -> Iterator[Defect]:
    """The fake kernel raises on a valid input, or declares a range or a number that the real kernel contradicts.

    The call works eagerly and cannot be compiled, or the exported program fails its assertion on a size that
    depends on data. It is a warning where the fake returns a fixed number that is not the kernel's.

    Example:
        The kernel returns x[x > 0]. The fake declares new_dynamic_size(max=16).
    """
    fake = trial.seen.fake
    if isinstance(fake, FakeRaised) and fake_kernel_ran(trial):
        message = f"the fake kernel raises on an input that the real one accepts: {fake.error}"
        kind = REFUSED_BY_FAKE if fake.is_deliberate else fake.error.type
        yield Defect(message, _ERROR_FIX, CALL_BOTH, kind=kind)


@FAKE_VALUES.also(meta_error)
def _wrong_number(pair: ValuePair) -> Iterator[Defect]:
    real, fake = pair.real, pair.fake
    if not (isinstance(real, ScalarInfo) and isinstance(fake, ScalarInfo)):
        return
    if real.type != fake.type or not isinstance(real.value, int):
        return
    if isinstance(fake.value, DynamicSize):
        yield from _out_of_bounds(describe_path(pair.path), real.value, fake.value, *real_and_fake(pair))
    elif fake.value is not None and fake.value != real.value:
        message = describe_mismatch(pair, "value", real.value, fake.value)
        yield Defect(message, _ERROR_FIX, _compare(pair, "{}"), kind="value", severity="warning")


@FAKE_TENSORS.also(meta_error)
def _size_out_of_bounds(pair: TensorPair) -> Iterator[Defect]:
    for axis, (size, declared) in enumerate(zip(pair.real.shape or (), pair.fake.shape or (), strict=False)):
        if isinstance(size, int) and isinstance(declared, DynamicSize) and not _wrong_part_of_shape(pair):
            sizes = (f"{tensor}.shape[{axis}]" for tensor in real_and_fake(pair))
            yield from _out_of_bounds(f"size {axis} of {describe_path(pair.path)}", size, declared, *sizes)


def fake_kernel_ran(trial: Trial[Returned]) -> bool:
    """Whether a fake kernel exists and was called, even if it raised."""
    fake = trial.seen.fake
    if isinstance(fake, FakeRaised):
        return not is_missing(fake, trial.operator) and not torch_errors.is_declared_by_tag(fake.error, trial.operator)
    return isinstance(fake, FakeReturned)


def describe_mismatch(pair: TensorPair | ValuePair, aspect: str, real: object, fake: object) -> str:
    return f"the {aspect} of {describe_path(pair.path)} is {real}, and the fake's is {fake}"


def real_and_fake(pair: TensorPair | ValuePair) -> tuple[str, str]:
    """The expressions for the two values, in a script that begins with `CALL_BOTH`."""
    return expression(pair.path), expression(pair.path, result="fake")


def _compare(pair: TensorPair | ValuePair, template: str) -> str:
    """A script that asserts that `template` gives the same for both values."""
    real, fake = real_and_fake(pair)
    return CALL_BOTH + assert_equal(template.format(real), template.format(fake))


def _wrong_part_of_shape(pair: TensorPair) -> str | None:
    """`dim()` or `shape[AXIS]`, or None if the shapes agree. A size that depends on data agrees with any."""
    real, fake = pair.real.shape or (), pair.fake.shape or ()
    if len(real) != len(fake):
        return "dim()"
    for axis, size in enumerate(fake):
        if isinstance(size, int) and size != real[axis]:
            return f"shape[{axis}]"
    return None


def _out_of_bounds(subject: str, value: int, declared: DynamicSize, real: str, fake: str) -> Iterator[Defect]:
    """`real` and `fake` are the script's expressions for the number."""
    if declared.lowest is not None and value < declared.lowest:
        end, bound = "lower", declared.lowest
    elif declared.highest is not None and value > declared.highest:
        end, bound = "upper", declared.highest
    else:
        return
    message = f"{subject} can be {value}, past the fake's {end} bound of {bound}"
    check = f"bounds = mode.shape_env.bound_sympy({fake}.node.expr)\nassert {real} in bounds, ({real}, bounds)\n"
    yield Defect(message, _ERROR_FIX, CALL_BOTH + check, kind=end, is_combined=True)
