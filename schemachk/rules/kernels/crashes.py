"""Calls that crash or hang."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import indent

from schemachk.domain.kernels.observations import Death, DeviceFault, Exited, Hung, Killed, LaunchFailed, OutOfMemory
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.rule_sets import DEATHS, FAILED_LAUNCHES
from schemachk.rules.kernels.scripts import CALL_FAKE, THREADS

# How often a call is made to see whether it crashes.
REPEATS = 20
# The steps in which a death means that the kernel went out of bounds, or only that it needs aligned memory.
_MEMORY_STEPS = (steps.PADDED, steps.GUARDED, steps.UNALIGNED)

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
    steps.THREADS: (f"on {THREADS} threads, the kernel", f"torch.set_num_threads({THREADS})\n{_CALL_REPEATEDLY}"),
    steps.ON_HOST: ("given CPU tensors, the kernel", 'inputs()\nop(**inputs("cpu"))\n'),
    steps.AOT: ("AOT dispatch", _CALL_TRACED),
}


@DEATHS.rule("crash", "error")
def crash(trial: Trial[Death]) -> Iterator[Defect]:
    """A call kills the process, takes all its memory, or leaves the device unusable.

    A kernel may refuse any input, but only by raising. Each crash is replayed in a fresh process before it is reported.

    Example:
        The kernel reads bias->data_ptr(), and bias is None.
    """
    step = trial.seen.step
    is_killed_by_padding = step in _MEMORY_STEPS and isinstance(trial.seen, Killed | DeviceFault)
    if is_killed_by_padding or (step == steps.FAKE and not trial.operator.has_fake):
        return
    for defect in _crashes(trial):
        yield defect._replace(is_fault=True)


def _crashes(trial: Trial[Death]) -> Iterator[Defect]:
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

    Time spent running or blocked counts, so a deadlock does. Time spent waiting for a core or for a compiler does not.
    Each hang is replayed in a fresh process.

    Example:
        A loop that advances by hop, given hop=0
    """
    if isinstance(trial.seen, Hung):
        subject, script = _STEPS.get(trial.seen.step, (f"the {trial.device} kernel", _CALL_ONCE))
        seconds = f"{trial.seen.seconds:g}"
        fix = "refuse this input; if the kernel is only slow, raise `--timeout`"
        alarm = f"faulthandler.dump_traceback_later({seconds}, exit=True)\n"
        yield Defect(f"{subject} does not return in {seconds} seconds", fix, alarm + script)


@FAILED_LAUNCHES.rule("launch-unchecked", "error")
def launch_unchecked(trial: Trial[LaunchFailed]) -> Iterator[Defect]:
    """A CUDA launch fails, and the kernel returns as if it had run.

    The results are not written, and the error is raised by whichever operator runs next.

    Example:
        The kernel launches (numel + 255) / 256 blocks. For an empty tensor that is 0, which CUDA refuses.
    """
    fix = "return early if there is no work, and call `C10_CUDA_KERNEL_LAUNCH_CHECK()` after each launch"
    script = f'{_CALL_ONCE}torch.ones(1, device="{trial.device}")\n'
    yield Defect(f"the kernel leaves an error for the next operator: {trial.seen.error}", fix, script)
