"""What the probe saw when it ran one call. Each possible ending is a type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from schemachk.domain.kernels.memory import Coverage, MemoryUse
from schemachk.domain.kernels.recipes import ArgumentRecipes
from schemachk.domain.kernels.saved_calls import Compared, Encoded
from schemachk.domain.kernels.values import TensorInfo, ValueInfo

# What the call is compared with: contiguous copies of its inputs, a copy of a tensor that is passed twice, the
# functional operator, the CPU kernel, the same call on several threads, or the same call in a wider dtype.
Reference = Literal["contiguous", "separate", "functional", "cpu", "threads", "precision"]


class RaisedError(NamedTuple):
    """An exception from torch or from a kernel: the name of its class, and the first line of its message."""

    type: str
    message: str = ""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class NotTried(NamedTuple):
    """The call could not be set up, for instance because torch cannot make such a tensor on this device."""

    error: RaisedError


class Refused(NamedTuple):
    """The kernel raised an exception. `lines` are the source lines of a Python kernel that raised it."""

    error: RaisedError
    lines: Sequence[str] = ()
    # True if torch raised it while no Python kernel was running.
    is_from_dispatcher: bool = False


class InputTensor(NamedTuple):
    """A tensor argument before and after the call. `is_written` says whether its elements changed."""

    before: TensorInfo
    after: TensorInfo
    is_written: bool = False


class FakeReturned(NamedTuple):
    """The fake kernel returned. Both mappings are by path."""

    inputs: Mapping[str, TensorInfo]
    results: Mapping[str, ValueInfo]


class FakeRaised(NamedTuple):
    """`is_deliberate` means that it refused the call with a check, and did not fail by accident."""

    error: RaisedError
    is_deliberate: bool = False


class FakeOnly(NamedTuple):
    """Only the fake kernel was run."""

    fake: FakeReturned | FakeRaised | NotTried


class Difference(NamedTuple):
    """A tensor of the call differs from its reference. `actual` and `expected` are a printed element, shape or dtype.

    `noise` is set if the difference may be no defect: the kernel draws random numbers, the difference does not repeat,
    or rounding errors in the input change the result as much.
    """

    path: str
    reference_path: str
    aspect: Literal["value", "shape", "dtype"]
    actual: str
    expected: str
    tolerance: float = 0.0
    noise: Literal["random", "unrepeatable", "sensitive"] | None = None

    @property
    def involves_nan(self) -> bool:
        return "nan" in (self.actual, self.expected)

    @property
    def involves_empty_tensor(self) -> bool:
        return "[0]" in (self.actual, self.expected)

    @property
    def expects_zero(self) -> bool:
        return self.expected.lstrip("-") in ("0", "0+0j")


class ReferenceCall(NamedTuple):
    """A second call that should give the same values. Only one on another device has `results`."""

    differences: Sequence[Difference] = ()
    results: Mapping[str, ValueInfo] = {}
    # Whether the results that are plain integers are the same each time.
    is_repeatable: bool = False


class Returned(NamedTuple):
    """The kernel accepted the call and returned. `inputs` and `results` are by path."""

    inputs: Mapping[str, InputTensor]
    results: Mapping[str, ValueInfo]
    fake: FakeReturned | FakeRaised | NotTried
    references: Mapping[Reference, ReferenceCall] = {}
    memory: MemoryUse = MemoryUse()
    # By the path of a written argument.
    coverage: Mapping[str, Coverage] = {}
    # The CPU time of the kernel.
    seconds: float = 0.0

    def reference(self, name: Reference) -> ReferenceCall:
        """It is empty if that reference was not run, or raised."""
        return self.references.get(name, ReferenceCall())


class Updated(NamedTuple):
    """How a second call on arguments that were changed in place differs from a call on new copies of them."""

    differences: Sequence[Difference]


class Checksums(NamedTuple):
    """For the path of each output: a weighted sum of its elements, and the sum of their sizes."""

    sums: Mapping[str, Sequence[float]]


class AfterOtherCall(NamedTuple):
    """The output at `path` is not what it is in a new process, if the call with these arguments comes first."""

    path: str
    arguments: ArgumentRecipes
    seed: int


class LaunchFailed(NamedTuple):
    """The kernel returned, and left the error of a failed launch for the next operator."""

    error: RaisedError


class ResultsOnly(NamedTuple):
    """The results of a call that was made only to learn their shapes and dtypes."""

    results: Mapping[str, ValueInfo]


class Survived:
    """The process is still alive after a call that was made only to see whether it dies."""


class AutogradGraph(NamedTuple):
    """What the kernel itself records for autograd. `uses_function` means that it applies an autograd.Function."""

    uses_function: bool


class Slope(NamedTuple):
    """The slope of the results along a random direction in one input.

    `from_backward` is None if backward gives no gradient. `measured` are finite differences, the central one first.
    """

    from_backward: float | None
    measured: Sequence[float]
    is_repeatable: bool = True


class Gradients(NamedTuple):
    """For the path of each input: its slope, or the error that backward raised."""

    slopes: Mapping[str, Slope]
    errors: Mapping[str, RaisedError]


class Traced(NamedTuple):
    """A call under AOT dispatch. `difference` holds a printed traced value, then the eager value."""

    dynamic: bool
    backward: bool
    error: RaisedError | None = None
    difference: Sequence[str] | None = None
    tolerance: float = 1e-2


# In the endings below, `step` is the step of `probe/kernels/steps.py` that was running.


class Killed(NamedTuple):
    """A signal, such as SIGSEGV, killed the process."""

    step: str
    signal: str


class Exited(NamedTuple):
    """The kernel called `exit`."""

    step: str
    status: int


class Hung(NamedTuple):
    """The call did not return in time, so its process was killed."""

    step: str
    seconds: float


class OutOfMemory(NamedTuple):
    """The kernel went on allocating until it reached the limit of the process."""

    step: str
    error: RaisedError


class DeviceFault(NamedTuple):
    """An error, such as an illegal memory access, left the device unusable."""

    step: str
    error: RaisedError


class DeviceAssert(NamedTuple):
    """A device-side assert failed. That ends the process too, but it is how a GPU kernel refuses its input."""

    step: str
    error: RaisedError


Death: TypeAlias = Killed | Exited | Hung | OutOfMemory | DeviceFault
ProcessEnded: TypeAlias = Death | DeviceAssert
Observation: TypeAlias = (
    Returned
    | Refused
    | NotTried
    | ResultsOnly
    | Survived
    | AutogradGraph
    | Gradients
    | Traced
    | ProcessEnded
    | Compared
    | Encoded
    | FakeOnly
    | Updated
    | Checksums
    | AfterOtherCall
    | LaunchFailed
)
