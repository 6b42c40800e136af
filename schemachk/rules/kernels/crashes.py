"""Calls that crash or hang."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from schemachk.domain.kernels.observations import Death, DeviceFault, Exited, Hung, Killed, OutOfMemory
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.rule_sets import DEATHS
from schemachk.rules.kernels.scripts import CALL_FAKE

# How often a call is made to see whether it crashes.
REPEATS = 20

_CALL_ONCE = "with contextlib.suppress(Exception):\n    op(**inputs())\n"
_CALL_REPEATEDLY = f"""\
for _ in range({REPEATS}):  # corrupt memory may not show at once
    with contextlib.suppress(Exception):  # a refusal is no defect
        op(**inputs())
"""
_CALL_BACKWARD = """\
args = tree_map_only(torch.Tensor, lambda t: t.requires_grad_(t.is_floating_point()).clone(), inputs())
sum(t.sum() for t in tree_leaves(op(**args)) if isinstance(t, torch.Tensor) and t.requires_grad).backward()
"""
_CALL_TRACED = (
    'torch.library.opcheck(op, (), inputs(), test_utils=["test_aot_dispatch_static", "test_aot_dispatch_dynamic"])\n'
)
_CHECK_MEMORY = f"""\
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
{_CALL_ONCE}assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1 << 20, "it took over 1 GB"
"""
# For each step that is not a plain call: what was running, and the script that runs it.
_STEPS = {
    steps.FAKE: ("the fake kernel", CALL_FAKE),
    steps.AUTOGRAD: ("with gradients, the kernel", _CALL_BACKWARD),
    steps.BACKWARD: ("backward", _CALL_BACKWARD),
    steps.AOT: ("AOT dispatch", _CALL_TRACED),
}


@DEATHS.rule("crash", "error")
def crash(trial: Trial[Death]) -> Iterator[Defect]:
    """A call kills the process, takes all its memory, or leaves the device unusable.

    A kernel may refuse any input, but only by raising. Each crash is replayed in a fresh process before it is reported.

    Example:
        The kernel reads bias->data_ptr(), and bias is None.
    """
    subject, script = _STEPS.get(trial.seen.step, (f"the {trial.device} kernel", _CALL_REPEATEDLY))
    fix = "check the arguments first, with `TORCH_CHECK` or an exception"
    match trial.seen:
        case Killed(signal=signal):
            yield Defect(f"{subject} kills the process with {signal}", fix, script)
        case Exited(status=status):
            # The script must fail even if the kernel exits with status 0, so it makes the call in a fork.
            forked = f"if os.fork() == 0:\n{indent(script, '    ')}    os._exit(77)\nassert os.wait()[1] == 77 << 8\n"
            yield Defect(f"{subject} ends the process with status {status}", fix, forked, kind="exit")
        case OutOfMemory():
            yield Defect(f"{subject} allocates memory until there is none", fix, _CHECK_MEMORY, kind="memory")
        case DeviceFault(error=error):
            script += f"torch.{trial.device}.synchronize()\n"
            yield Defect(f"{subject} leaves the device unusable: {error}", fix, script, kind="device")


@DEATHS.rule("hang", "error")
def hang(trial: Trial[Death]) -> Iterator[Defect]:
    """A call does not return within the time limit.

    The limit is on the wall clock, so a deadlock counts. Each hang is replayed in a fresh process.

    Example:
        A loop that advances by hop, given hop=0
    """
    if isinstance(trial.seen, Hung):
        subject, script = _STEPS.get(trial.seen.step, (f"the {trial.device} kernel", _CALL_ONCE))
        seconds = f"{trial.seen.seconds:g}"
        fix = "refuse this input; if the kernel is only slow, raise `--timeout`"
        alarm = f"faulthandler.dump_traceback_later({seconds}, exit=True)\n"
        yield Defect(f"{subject} does not return in {seconds} seconds", fix, alarm + script)
