import pytest

from schemachk.domain.kernels.observations import (
    DeviceAssert,
    DeviceFault,
    Exited,
    Hung,
    Killed,
    NotTried,
    OutOfMemory,
    RaisedError,
    Refused,
    Survived,
)
from schemachk.probe.kernels import steps
from schemachk.rules.kernels.scripts import operator_expression
from tests.rules.kernels.trials import messages, only_defect

ERROR = RaisedError("RuntimeError", "illegal access")


@pytest.mark.parametrize(
    ("seen", "rule", "message", "check"),
    [
        (Killed(steps.CALL, "SIGSEGV"), "crash", "the cuda kernel kills the process with SIGSEGV", "range(20)"),
        (Killed(steps.FAKE, "SIGABRT"), "crash", "the fake kernel kills the process with SIGABRT", "with mode:"),
        (Exited(steps.BACKWARD, 0), "crash", "backward ends the process with status 0", ".backward()\n    os._exit"),
        (OutOfMemory(steps.CALL, ERROR), "crash", "the cuda kernel allocates memory until there is none", "setrlimit"),
        (DeviceFault(steps.AOT, ERROR), "crash", f"AOT dispatch leaves the device unusable: {ERROR}", "synchronize"),
        (Hung(steps.CALL, 2.0), "hang", "the cuda kernel does not return in 2 seconds", "later(2, exit=True)\nwith"),
        (Hung(steps.AUTOGRAD, 0.5), "hang", "with gradients, the kernel does not return in 0.5 seconds", "backward()"),
    ],
)
def test_each_way_to_die(seen, rule, message, check):
    assert messages(seen, device="cuda") == [(rule, message)]
    assert check in only_defect(seen, device="cuda").script


@pytest.mark.parametrize("seen", [DeviceAssert(steps.CALL, ERROR), Refused(ERROR), NotTried(ERROR), Survived()])
def test_a_refusal_is_no_crash(seen):
    assert messages(seen) == []


def test_a_script_can_call_an_operator_that_is_named_like_a_keyword():
    assert operator_expression("lib::op.from") == "getattr(torch.ops.lib.op, 'from')"
