"""What can be checked of an operator whose device is absent: its fake kernel, on fake tensors of that device."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import FakeOnly, FakeRaised, FakeReturned
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import tensors_among
from schemachk.rules.kernels import aliasing, fakes, returns, torch_errors
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.outputs import KernelOutput
from schemachk.rules.kernels.rule_sets import FAKE_CALLS
from schemachk.rules.kernels.scripts import describe_path, expression

_CALL_FAKE = """\
mode = FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False)
args = inputs()
with mode:
    to_fake = lambda t: torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device="{device}")
    fake_args = {{name: tree_map_only(torch.Tensor, to_fake, value) for name, value in args.items()}}
{on_cpu}    fake = op(**fake_args)
"""


@FAKE_CALLS.also(fakes.meta_missing)
def _missing(trial: Trial[FakeOnly]) -> Iterator[Defect]:
    fake = trial.seen.fake
    if isinstance(fake, FakeRaised) and torch_errors.means_no_fake_kernel(fake.error):
        yield fakes.missing_fake(fake.error, trial.operator, _script(trial))


@FAKE_CALLS.also(fakes.meta_error)
def _raises(trial: Trial[FakeOnly]) -> Iterator[Defect]:
    """With no kernel to ask, only an example is known to be valid. But some errors are wrong on any input."""
    fake = trial.seen.fake
    if not isinstance(fake, FakeRaised) or fakes.is_missing(fake, trial.operator):
        return
    if torch_errors.means_absent_device(fake.error) or torch_errors.is_declared_by_tag(fake.error, trial.operator):
        return
    if trial.call in trial.operator.examples or torch_errors.means_wrong_fake(fake.error):
        fix = "take the arguments of the schema, accept all that the kernel accepts, and read no data"
        yield Defect(f"the fake kernel raises {fake.error}", fix, _script(trial), kind=fake.error.type)


@FAKE_CALLS.also(returns.return_type)
def _wrong_type(trial: Trial[FakeOnly]) -> Iterator[Defect]:
    if output := _output(trial):
        yield from returns.wrong_types(output)


@FAKE_CALLS.also(aliasing.undeclared_alias)
def _undeclared_alias(trial: Trial[FakeOnly]) -> Iterator[Defect]:
    if output := _output(trial):
        yield from aliasing.undeclared_aliases(output)


@FAKE_CALLS.also(fakes.meta_device)
def _on_another_device(trial: Trial[FakeOnly]) -> Iterator[Defect]:
    """A kernel may return a seed or a count on the CPU, but rarely everything. No kernel returns a meta tensor."""
    output = _output(trial)
    if output is None or all(tensor.device != trial.device for tensor in output.inputs.values()):
        return
    results = tensors_among(output.results)
    for path, tensor in results.items():
        if tensor.device == "meta" or all(other.device == "cpu" for other in results.values()):
            message = f"given {trial.device} tensors, the fake kernel puts {describe_path(path)} on {tensor.device}"
            fix = "create each result on the input's device, as `x.new_empty` does"
            check = f"assert {expression(path, result='fake')}.device.type == {trial.device!r}\n"
            yield Defect(message, fix, output.script + check, severity="warning" if tensor.device == "cpu" else None)


def _output(trial: Trial[FakeOnly]) -> KernelOutput | None:
    fake = trial.seen.fake
    if not isinstance(fake, FakeReturned):
        return None
    return KernelOutput(trial.operator, "fake kernel", fake.inputs, fake.results, _script(trial), "fake_args", "fake")


def _script(trial: Trial[FakeOnly]) -> str:
    kept = [path for path, tensor in trial.call.tensors().items() if tensor.stays_on_cpu]
    on_cpu = "".join(f"    {expression(path, 'fake_args')} = mode.from_tensor({expression(path)})\n" for path in kept)
    return _CALL_FAKE.format(device=trial.device, on_cpu=on_cpu)
