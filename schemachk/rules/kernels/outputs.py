"""The results of the real kernel and of the fake kernel, in the forms that rules compare."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from schemachk.domain.kernels.observations import FakeReturned, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import result_paths
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import ListInfo, TensorInfo, ValueInfo
from schemachk.rules.kernels.scripts import CALL_FAKE, CALL_KERNEL
from schemachk.schema.types import ListType, NamedType, OptionalType, Type


class ValuePair(NamedTuple):
    """The value at one path of the real result, and of the fake result."""

    path: str
    real: ValueInfo
    fake: ValueInfo


class TensorPair(NamedTuple):
    """The tensor at one path of the real result, and of the fake result."""

    path: str
    real: TensorInfo
    fake: TensorInfo


class KernelOutput(NamedTuple):
    """What the real or the fake kernel returned, for the rules that apply to both.

    `script` calls that kernel, and leaves its arguments and its result in the two variables.
    """

    operator: OperatorUnderTest
    kernel: str
    inputs: Mapping[str, TensorInfo]
    results: Mapping[str, ValueInfo]
    script: str
    args_variable: str
    result_variable: str

    @property
    def result_count(self) -> int:
        result = self.results[""]
        return result.length if isinstance(result, ListInfo) else 1

    @property
    def has_declared_count(self) -> bool:
        declared = len(self.operator.schema.returns)
        return declared <= 1 or self.result_count == declared

    @property
    def has_declared_types(self) -> bool:
        return self.has_declared_count and not self.mistyped_results()

    def mistyped_results(self) -> list[tuple[str, Type]]:
        """The path and the declared type of each result of another type. The number of results must be right."""
        returns = self.operator.schema.returns
        # A C++ kernel leaves one of several results undefined when it was not asked for, and that arrives as None.
        allows_none = self.operator.is_compiled and isinstance(self.results[""], ListInfo)
        return [
            (path, expected)
            for declared, start in zip(returns, result_paths(len(returns)), strict=True)
            for path, expected in self._mistyped(declared.type, start)
            if not (allows_none and self.results[path].type == "None")
        ]

    def _mistyped(self, declared: Type, path: str) -> Iterator[tuple[str, Type]]:
        value = self.results[path]
        match declared:
            case OptionalType(element) if value.type != "None":
                yield from self._mistyped(element, path)
            case ListType(element) if isinstance(value, ListInfo):
                for index in range(value.length):
                    yield from self._mistyped(element, f"{path}[{index}]")
            case ListType():
                yield path, declared
            case NamedType("Tensor") if not isinstance(value, TensorInfo):
                yield path, declared


def real_output(trial: Trial[Returned]) -> KernelOutput:
    inputs = {path: tensor.after for path, tensor in trial.seen.inputs.items()}
    return KernelOutput(trial.operator, "kernel", inputs, trial.seen.results, CALL_KERNEL, "args", "result")


def fake_output(trial: Trial[Returned]) -> KernelOutput | None:
    """None unless the fake kernel returned."""
    fake = trial.seen.fake
    if not isinstance(fake, FakeReturned):
        return None
    return KernelOutput(trial.operator, "fake kernel", fake.inputs, fake.results, CALL_FAKE, "fake_args", "fake")


def strides_differ(real: TensorInfo, other: TensorInfo) -> bool:
    """Strides do not matter in an empty tensor or on an axis of size 1, and are unknown where they depend on data."""
    if real.is_empty or real.shape is None or real.stride is None or other.stride is None:
        return False
    axes = zip(real.shape, real.stride, other.stride, strict=False)
    return any(size != 1 and isinstance(theirs, int) and mine != theirs for size, mine, theirs in axes)
